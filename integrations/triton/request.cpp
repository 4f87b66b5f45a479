#include "request.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace ingot::triton {

std::uint64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

Request::Request(TRITONBACKEND_Request* request, TRITONBACKEND_ModelInstance* instance,
                 const Signature& signature)
    : request_(request), instance_(instance), signature_(signature) {
  log_if_failed(TRITONBACKEND_ResponseNew(&response_, request));
}

Request::~Request() {
  if (response_ != nullptr)
    send(TRITONSERVER_ErrorNew(TRITONSERVER_ERROR_INTERNAL, "the request was not run"), {});
  log_if_failed(TRITONBACKEND_RequestRelease(request_, TRITONSERVER_REQUEST_RELEASE_ALL));
}

void Request::read(Place home) {
  if (response_ == nullptr) triton::fail(Code::internal, "the server made no response");
  if (get(TRITONBACKEND_RequestIsCancelled, request_))
    triton::fail(Code::cancelled, "the request was cancelled");
  for (const Port& port : signature_.inputs) inputs.push_back(read_input(port, home));
  outputs_.resize(signature_.outputs.size());
  for (std::uint32_t i = 0; i < get(TRITONBACKEND_RequestOutputCount, request_); ++i) {
    const char* name = nullptr;
    check(TRITONBACKEND_RequestOutputName(request_, i, &name));
    const auto port = std::ranges::find(signature_.outputs, name, &Port::name);
    outputs_.at(port - signature_.outputs.begin()).is_requested = true;
  }
}

Request::Input Request::read_input(const Port& port, Place home) const {
  TRITONBACKEND_Input* given = nullptr;
  check(TRITONBACKEND_RequestInput(request_, port.name.c_str(), &given));
  TRITONSERVER_DataType type{};
  const std::int64_t* sizes = nullptr;
  std::uint32_t rank = 0;
  std::uint32_t piece_count = 0;
  check(TRITONBACKEND_InputProperties(given, nullptr, &type, &sizes, &rank, nullptr, &piece_count));
  const DType dtype = port.tensor.dtype;
  if (type != element_type(dtype)->number)
    triton::fail(Code::bad_type, "input '{}' must be {}", port.name, element_type(dtype)->name);

  Input input{{sizes, sizes + rank}};
  if (port.tensor.shape.empty() && input.shape == Shape{1}) input.shape.clear();
  if (input.shape.size() != port.tensor.shape.size()) {
    triton::fail(Code::bad_shape, "input '{}' has the shape [{}], but the model takes [{}]", port.name,
                 fmt::join(input.shape, ", "), fmt::join(port.tensor.axes, ", "));
  }
  std::size_t total = 0;
  for (std::uint32_t i = 0; i < piece_count; ++i) {
    const void* data = nullptr;
    std::uint64_t bytes = 0;
    Place place = home;
    check(TRITONBACKEND_InputBuffer(given, i, &data, &bytes, &place.type, &place.id));
    input.pieces.push_back({static_cast<std::byte*>(const_cast<void*>(data)), bytes, place});
    total += bytes;
  }
  if (const std::size_t needed = TensorView(nullptr, dtype, input.shape).bytes(); total != needed) {
    triton::fail(Code::bad_shape, "input '{}' has {} bytes, but its shape [{}] takes {}", port.name, total,
                 fmt::join(input.shape, ", "), needed);
  }
  return input;
}

Request::SequenceStep Request::sequence_step() const {
  const std::uint32_t flags = get(TRITONBACKEND_RequestFlags, request_);
  SequenceStep step{"", (flags & TRITONSERVER_REQUEST_FLAG_SEQUENCE_START) != 0,
                    (flags & TRITONSERVER_REQUEST_FLAG_SEQUENCE_END) != 0};
  if (std::uint64_t number = 0; !succeeded(TRITONBACKEND_RequestCorrelationId(request_, &number))) {
    step.id = fmt::format("'{}'", get(TRITONBACKEND_RequestCorrelationIdString, request_));
  } else if (number != 0) {
    step.id = std::to_string(number);
  }
  return step;
}

const std::vector<Buffer>& Request::destinations(std::size_t index, const Shape& shape, Place home) {
  Output& output = outputs_[index];
  const Port& port = signature_.outputs[index];
  if (!output.buffers.empty()) {
    if (shape == output.shape) return output.buffers;
    triton::fail(Code::bad_shape, "the shape of output '{}' depends on the other rows of its batch",
                 port.name);
  }
  output.shape = shape;
  const TRITONSERVER_DataType type = element_type(port.tensor.dtype)->number;
  const Shape sizes = shape.empty() ? Shape{1} : shape;
  const auto add = [&](auto allocate, auto* tensor) {
    void* data = nullptr;
    Buffer buffer{nullptr, TensorView(nullptr, port.tensor.dtype, shape).bytes(), home};
    check(allocate(tensor, &data, buffer.bytes, &buffer.place.type, &buffer.place.id));
    buffer.data = static_cast<std::byte*>(data);
    output.buffers.push_back(buffer);
  };
  if (output.is_requested) {
    TRITONBACKEND_Output* tensor = nullptr;
    check(TRITONBACKEND_ResponseOutput(response_, &tensor, port.name.c_str(), type, sizes.data(),
                                       sizes.size()));
    add(TRITONBACKEND_OutputBuffer, tensor);
  }
  if (port.is_kept_by_server) {
    TRITONBACKEND_State* state = nullptr;
    check(TRITONBACKEND_StateNew(&state, request_, port.name.c_str(), type, sizes.data(), sizes.size()));
    add(TRITONBACKEND_StateBuffer, state);
    states_.push_back(state);
  }
  return output.buffers;
}

void Request::succeed(const RunTimes& times) {
  for (TRITONBACKEND_State* state : states_) check(TRITONBACKEND_StateUpdate(state));
  send(nullptr, times);
}

void Request::fail(const std::exception& failure) {
  if (response_ != nullptr) send(error_for(failure), {});
}

void Request::send(TRITONSERVER_Error* error, const RunTimes& times) {
  // First, so that a client that has its answer finds it counted.
  log_if_failed(TRITONBACKEND_ModelInstanceReportStatistics(
      instance_, request_, error == nullptr, times.start, times.compute_start, times.compute_end, now()));
  log_if_failed(TRITONBACKEND_ResponseSend(std::exchange(response_, nullptr),
                                           TRITONSERVER_RESPONSE_COMPLETE_FINAL, error));
  succeeded(error);
}

}  // namespace ingot::triton
