#include "instance.h"

#include <algorithm>
#include <array>
#include <deque>
#include <iterator>

namespace ingot::triton {
namespace {

std::string device_of(TRITONBACKEND_ModelInstance* instance) {
  switch (get(TRITONBACKEND_ModelInstanceKind, instance)) {
    case TRITONSERVER_INSTANCEGROUPKIND_CPU: return "cpu";
    case TRITONSERVER_INSTANCEGROUPKIND_GPU:
      return name_of_gpu(get(TRITONBACKEND_ModelInstanceDeviceId, instance));
    default: return "auto";
  }
}

std::int64_t rows_of(const Request& request) { return request.inputs.front().shape.at(0); }

bool is_wanted(Batch batch, std::size_t output) {
  return std::ranges::any_of(batch, [&](const Request* request) { return request->wants(output); });
}

// Empty if it depends on the inputs' values.
std::optional<Shape> shape_before_run(Context& context, const std::string& output) try {
  return context.output_shape(output);
} catch (const Error& error) {
  if (error.code() != Code::bad_argument) throw;
  return std::nullopt;
}

}  // namespace

Instance::Instance(TRITONBACKEND_ModelInstance* instance, Model& model)
    : instance_(instance),
      model_(model),
      signature_(model.signature()),
      engine_(model.engine_on(device_of(instance))),
      mover_(model.memory(), place_of(engine_)),
      context_(engine_.create_context(model.threads())),
      measurer_(engine_.create_context()),
      sequences_(model, engine_) {}

void Instance::execute(std::span<TRITONBACKEND_Request*> given) {
  std::deque<Request> requests;
  for (TRITONBACKEND_Request* request : given) requests.emplace_back(request, instance_, signature_);
  std::vector<Request*> joinable;
  for (Request& request : requests) {
    try {
      if (signature_.has_state) {
        answer_step(request);
        continue;
      }
      request.read(mover_.home());
      if (model_.is_batched() && signature_.has_independent_rows) {
        joinable.push_back(&request);
      } else {
        run_batch(std::array{&request});
      }
    } catch (const std::exception& failure) {
      request.fail(failure);
    }
  }
  for (const std::vector<Request*>& batch : form_batches(joinable, signature_, mover_.home())) answer(batch);
}

// A batch that fails runs again in halves, until the request that is at fault stands alone.
void Instance::answer(Batch batch) {
  try {
    return run_batch(batch);
  } catch (const std::exception& failure) {
    if (batch.size() == 1) return batch.front()->fail(failure);
  }
  std::vector<Request*> left;
  std::ranges::remove_copy_if(batch, std::back_inserter(left), &Request::is_answered);
  for (const Batch half : {Batch(left).first(left.size() / 2), Batch(left).subspan(left.size() / 2)}) {
    if (!half.empty()) answer(half);
  }
}

void Instance::answer_step(Request& request) {
  const Request::SequenceStep step = request.sequence_step();
  if (step.id.empty()) return request.succeed({.compute_start = now(), .compute_end = now()});
  try {
    Context& context = sequences_.context_for(step);
    request.read(mover_.home());
    run_batch(std::array{&request}, &context);
  } catch (const std::exception& failure) {
    request.fail(failure);
  }
  if (step.is_last) sequences_.end(step.id);
}

void Instance::run_batch(Batch batch, Context* sequence) {
  Run run{batch};
  std::exception_ptr failure;
  try {
    gather_inputs(run);
    if (batch.size() > 1) measure_requests(run);
    if (batch.size() == 1 && sequence == nullptr) place_outputs(run);
    run.times.compute_start = now();
    sequence == nullptr ? compute(run) : compute_step(run, *sequence);
    run.times.compute_end = now();
    for (std::size_t output = 0; output < signature_.outputs.size(); ++output) deliver(run, output);
  } catch (...) {
    failure = std::current_exception();
  }
  // However the run ends, no copy may outlast the buffers.
  context_.synchronize(kThreadStream);
  if (failure) std::rethrow_exception(failure);
  report(run);
  for (Request* request : batch) request->succeed(run.times);
}

void Instance::gather_inputs(Run& run) {
  for (std::size_t i = 0; i < signature_.inputs.size(); ++i) {
    const Port& port = signature_.inputs[i];
    const Buffer& buffer = run.held.emplace_back(joined_input(run.batch, i, port, mover_));
    run.inputs[port.tensor.name] = buffer.view(port.tensor.dtype, joined_shape(run.batch, i));
  }
}

// A request that runs alone gets its outputs without a copy, where their shapes are known beforehand.
void Instance::place_outputs(Run& run) {
  Request& request = *run.batch.front();
  for (const auto& [name, tensor] : run.inputs) measurer_.bind(name, tensor);
  for (std::size_t i = 0; i < signature_.outputs.size(); ++i) {
    const Port& port = signature_.outputs[i];
    // The server may keep a state in the memory that it is read from.
    if (!request.wants(i) || port.is_kept_by_server) continue;
    const std::optional<Shape> shape = shape_before_run(measurer_, port.tensor.name);
    if (!shape) continue;
    const Buffer& buffer = request.destinations(i, *shape, mover_.home()).front();
    // A client may name one region of shared memory for an input and for an output.
    const auto overlaps = [&](const Buffer& input) { return buffer.overlaps(input); };
    if (buffer.bytes > 0 && mover_.home().reaches(buffer.place) && std::ranges::none_of(run.held, overlaps))
      run.in_place[port.tensor.name] = buffer.view(port.tensor.dtype, *shape);
  }
}

// This also refuses a request whose shapes do not fit each other, which padding would hide.
void Instance::measure_requests(Run& run) {
  bool is_padded = false;
  for (std::size_t i = 0; i < signature_.inputs.size(); ++i) is_padded |= needs_padding(run.batch, i);
  if (!is_padded) return;
  for (const Request* request : run.batch) {
    for (std::size_t i = 0; i < signature_.inputs.size(); ++i) {
      const TensorInfo& input = signature_.inputs[i].tensor;
      TensorView own = run.inputs.at(input.name);
      own.shape = request->inputs[i].shape;
      measurer_.bind(input.name, own);
    }
    std::vector<Shape>& shapes = run.own_shapes.emplace_back();
    for (const Port& output : signature_.outputs)
      shapes.push_back(measurer_.output_shape(output.tensor.name));
  }
}

void Instance::compute(Run& run) {
  context_.unbind_all();
  for (const auto& [name, tensor] : run.inputs) context_.bind(name, tensor);
  for (const auto& [name, tensor] : run.in_place) context_.bind_output(name, tensor);
  context_.enqueue(kThreadStream);
  context_.synchronize(kThreadStream);
  for (const Port& port : signature_.outputs) {
    const std::string& name = port.tensor.name;
    const Tensor output = run.in_place.contains(name) ? Tensor() : context_.take_output(name);
    run.results.push_back(
        {{output.as<std::byte>(), output.bytes(), mover_.home(), output.owner}, output.shape});
  }
}

// Only a call that waits leaves the state as it was, when an index is out of range on a GPU.
void Instance::compute_step(Run& run, Context& sequence) {
  context_.synchronize(kThreadStream);
  const std::map<std::string, Tensor> outputs = sequence.run(run.inputs);
  for (const Port& port : signature_.outputs) {
    const Tensor& output = outputs.at(port.tensor.name);
    run.results.push_back({{output.as<std::byte>(), output.bytes(), Place(), output.owner}, output.shape});
  }
}

void Instance::deliver(Run& run, std::size_t output) {
  const TensorInfo& tensor = signature_.outputs[output].tensor;
  if (run.in_place.contains(tensor.name) || !is_wanted(run.batch, output)) return;
  auto& [whole, whole_shape] = run.results[output];
  const bool is_padded = !run.own_shapes.empty();
  if (run.batch.size() > 1) {
    if (whole_shape.at(0) != run.inputs.begin()->second.shape[0])
      fail(Code::bad_shape, "output '{}' has not one row for each row of the inputs", tensor.name);
    if (is_padded) whole = mover_.joined({whole}, Place());
  }
  std::int64_t first_row = 0;
  for (std::size_t i = 0; i < run.batch.size(); ++i) {
    Request& request = *run.batch[i];
    Shape shape = whole_shape;
    Buffer own = whole;
    if (run.batch.size() > 1) {
      const std::size_t row_bytes = whole.bytes / whole_shape[0];
      shape[0] = rows_of(request);
      own = whole.part(first_row * row_bytes, shape[0] * row_bytes);
    }
    if (request.wants(output)) {
      if (is_padded && run.own_shapes[i][output] != shape) {
        shape = run.own_shapes[i][output];
        own = run.held.emplace_back(unpadded(whole, whole_shape, first_row, shape, tensor.dtype, mover_));
      }
      for (const Buffer& destination : request.destinations(output, shape, mover_.home()))
        mover_.copy(own, destination);
    }
    if (run.batch.size() > 1) first_row += shape[0];
  }
}

void Instance::report(const Run& run) const {
  std::int64_t rows = 0;
  for (const Request* request : run.batch) rows += model_.is_batched() ? rows_of(*request) : 1;
  log_if_failed(TRITONBACKEND_ModelInstanceReportBatchStatistics(
      instance_, rows, run.times.start, run.times.compute_start, run.times.compute_end, now()));
}

}  // namespace ingot::triton
