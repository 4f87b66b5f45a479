#include "api/state_runner.h"

#include <algorithm>

#include "api/engine_state.h"
#include "base/error.h"
#include "base/math.h"

namespace ingot::api {
namespace {

Tensor zeros_on_host(DType dtype, Shape shape) {
  Tensor zeros = Tensor::allocate(dtype, std::move(shape));
  std::fill_n(zeros.as<std::byte>(), zeros.bytes(), std::byte{0});
  return zeros;
}

void check_fits(const TensorInfo& state, const TensorView& value) {
  if (value.dtype != state.dtype)
    fail(Code::bad_type, "the state '{}' is {}, but {} was given", state.name, state.dtype, value.dtype);
  const auto fits = [](std::int64_t wanted, std::int64_t size) { return wanted < 0 || wanted == size; };
  if (!std::ranges::equal(state.shape, value.shape, fits)) {
    fail(Code::bad_shape, "the state '{}' has shape {}, but {} was given", state.name, bracketed(state.axes),
         bracketed(value.shape));
  }
  if (value.data == nullptr && value.bytes() != 0)
    fail(Code::bad_argument, "the state '{}' was given a null address", state.name);
}

}  // namespace

StateRunner::StateRunner(Engine engine, int threads, std::unique_ptr<Runner> inner)
    : Runner(inner->device),
      engine_(std::move(engine)),
      threads_(threads),
      layouts_(EngineHandle::of(engine_).states),
      resources_(state_of(engine_)->resources()),
      inner_(std::move(inner)),
      values_(layouts_.size()) {
  for (const StateLayout& layout : layouts_) outputs_.insert(layout.output);
}

std::size_t StateRunner::index_of(const std::string& name) const {
  const auto found =
      std::ranges::find_if(layouts_, [&](const auto& state) { return state.input.name == name; });
  if (found != layouts_.end()) return found - layouts_.begin();
  fail(Code::bad_argument, "the engine has no state '{}'; a state has the name of its input, such as '{}'",
       name, layouts_.front().input.name);
}

void StateRunner::refuse_state(std::string_view name) const {
  if (std::ranges::none_of(
          layouts_, [&](const auto& state) { return state.input.name == name || state.output == name; }))
    return;
  fail(Code::bad_argument, "'{}' is a state, which the context keeps; read or set it as one", name);
}

StateRunner::Value StateRunner::allocate(DType dtype, Shape shape, Stream stream) const {
  struct Held {
    std::shared_ptr<runtime::Resources> resources;
    runtime::Lease lease;
  };
  TensorView view(nullptr, dtype, std::move(shape), device.is_host() ? Location::host : Location::device);
  const auto held =
      std::make_shared<Held>(Held{resources_, resources_->pool.lease_tensor(view.bytes(), stream)});
  view.data = held->lease.data();
  return {{std::move(view), held}, stream};
}

StateRunner::Value StateRunner::zeros(const StateLayout& layout, const Views& inputs, Stream stream) const {
  Value value = allocate(layout.input.dtype, layout.first_shape(inputs), stream);
  const Tensor source = zeros_on_host(value.tensor.dtype, value.tensor.shape);
  device.upload(value.tensor.as<std::byte>(), source.as<std::byte>(), source.bytes(), stream);
  return value;
}

std::vector<StateRunner::Value> StateRunner::current(const Views& inputs) {
  std::vector<Value> values;
  values.reserve(layouts_.size());
  std::optional<runtime::BorrowedStream> stream;
  for (std::size_t i = 0; i < layouts_.size(); ++i) {
    if (!values_[i] && !stream) stream.emplace(*resources_);
    values.push_back(values_[i] ? *values_[i] : zeros(layouts_[i], inputs, stream->get()));
  }
  if (stream) device.synchronize(stream->get());
  return values;
}

void StateRunner::follow_last_run(Stream stream) {
  if (is_in_flight_) written_->hold(stream);
}

void StateRunner::wait_for_last_run() {
  if (std::exchange(is_in_flight_, false)) written_->wait();
}

std::map<std::string, Tensor> StateRunner::run(const Views& inputs, const Views& into,
                                               const Names& /*kept*/) {
  for (const Views* views : {&inputs, &into}) {
    for (const auto& [name, view] : *views) refuse_state(name);
  }
  unbind_all();
  wait_for_last_run();
  const std::vector<Value> before = current(inputs);
  Views all = inputs;
  for (std::size_t i = 0; i < layouts_.size(); ++i) all[layouts_[i].input.name] = before[i].tensor;

  std::map<std::string, Tensor> outputs = inner_->run(all, into, outputs_);
  // The stream of that run is not known here, so no later one counts as the same.
  for (std::size_t i = 0; i < layouts_.size(); ++i)
    values_[i] = Value{std::move(outputs.extract(layouts_[i].output).mapped()), nullptr, {}};
  return outputs;
}

void StateRunner::bind(std::string_view name, const TensorView& tensor) {
  refuse_state(name);
  inner_->bind(name, tensor);
  inputs_[std::string(name)] = tensor;
}

void StateRunner::bind_output(std::string_view name, const TensorView& tensor) {
  refuse_state(name);
  inner_->bind_output(name, tensor);
}

void StateRunner::unbind_all() {
  inner_->unbind_all();
  inputs_.clear();
  bound_.clear();
}

Runner& StateRunner::bound() {
  bound_ = current(inputs_);
  for (std::size_t i = 0; i < layouts_.size(); ++i) inner_->bind(layouts_[i].input.name, bound_[i].tensor);
  return *inner_;
}

void StateRunner::enqueue(Stream stream) {
  if (device.is_capturing(stream))
    fail(Code::unsupported, "a state moves with each run, so such a run cannot be captured in a CUDA graph");
  Runner& inner = bound();
  // They are let go while this run still reads them, which is safe on their own stream alone.
  for (const Value& value : bound_) {
    const bool is_local = value.stream == stream && value.thread == std::this_thread::get_id();
    if (!is_local && !device.is_host())
      runtime::Resources::of(device).share_between_streams(value.tensor.data);
  }
  follow_last_run(stream);
  inner.enqueue(stream);

  std::vector<std::optional<Value>> next;
  next.reserve(layouts_.size());
  for (const StateLayout& layout : layouts_)
    next.emplace_back(Value{inner.take_output(layout.output), stream});
  if (!written_) written_ = device.create_event(false);
  written_->record(stream);
  is_in_flight_ = true;
  values_ = std::move(next);
  bound_.clear();
}

// The state stays as it is.
std::vector<StepInfo> StateRunner::profile(Stream stream) {
  follow_last_run(stream);
  return bound().profile(stream);
}

void StateRunner::reset() {
  wait_for_last_run();
  std::ranges::fill(values_, std::nullopt);
  bound_.clear();
}

std::map<std::string, Tensor> StateRunner::get(const std::vector<std::string>& names) {
  std::vector<bool> is_wanted(layouts_.size(), names.empty());
  for (const std::string& name : names) is_wanted[index_of(name)] = true;
  wait_for_last_run();
  const runtime::BorrowedStream stream(*resources_);
  std::map<std::string, Tensor> copies;
  for (std::size_t i = 0; i < layouts_.size(); ++i) {
    if (!is_wanted[i] || !values_[i]) continue;
    const Tensor& value = values_[i]->tensor;
    const Tensor& copy = copies[layouts_[i].input.name] = Tensor::allocate(value.dtype, value.shape);
    device.download(copy.as<std::byte>(), value.as<std::byte>(), value.bytes(), stream.get());
  }
  // A state from a run that met a fault must not pass for a good one.
  if (!copies.empty() && written_) inner_->synchronize(stream.get());
  return copies;
}

void StateRunner::set(const Views& values) {
  wait_for_last_run();
  const runtime::BorrowedStream stream(*resources_);
  std::vector<std::optional<Value>> next = values_;
  for (const auto& [name, given] : values) {
    const std::size_t index = index_of(name);
    check_fits(layouts_[index].input, given);
    const Value& value = next[index].emplace(allocate(given.dtype, given.shape, stream.get()));
    const auto copy = given.location == Location::device ? &Device::copy : &Device::upload;
    (device.*copy)(value.tensor.as<std::byte>(), given.as<std::byte>(), given.bytes(), stream.get());
  }
  device.synchronize(stream.get());
  values_ = std::move(next);
}

StateRunner::Value StateRunner::cut(const Value& whole, int axis, std::int64_t length, Stream stream) const {
  const Tensor& from = whole.tensor;
  Shape shape = from.shape;
  shape[axis] = length;
  Value part = allocate(from.dtype, shape, stream);
  const std::int64_t rows = part.tensor.bytes() == 0 ? 0 : product(std::span(shape).first(axis));
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::size_t bytes = part.tensor.bytes() / rows;
    device.copy(part.tensor.as<std::byte>() + row * bytes, from.as<std::byte>() + row * (from.bytes() / rows),
                bytes, stream);
  }
  return part;
}

void StateRunner::truncate(std::int64_t length) {
  for (std::size_t i = 0; i < layouts_.size(); ++i) {
    const std::string& name = layouts_[i].input.name;
    const int axis = layouts_[i].length_axis();
    if (axis < 0) {
      fail(Code::bad_argument,
           "the state '{}' has no one axis that grows, so it cannot be cut back; fork the context beforehand",
           name);
    }
    const std::int64_t now = values_[i] ? values_[i]->tensor.shape[axis] : 0;
    if (length < 0 || length > now)
      fail(Code::bad_argument, "the state '{}' has length {}, so it cannot be cut back to {}", name, now,
           length);
  }
  wait_for_last_run();
  const runtime::BorrowedStream stream(*resources_);
  std::vector<std::optional<Value>> next = values_;
  for (std::size_t i = 0; i < layouts_.size(); ++i) {
    if (values_[i]) next[i] = cut(*values_[i], layouts_[i].length_axis(), length, stream.get());
  }
  device.synchronize(stream.get());
  values_ = std::move(next);
}

std::unique_ptr<Runner> StateRunner::fork() {
  wait_for_last_run();
  std::unique_ptr<Runner> other = make_runner(engine_, threads_);
  dynamic_cast<StateRunner&>(*other).values_ = values_;
  return other;
}

Engine without_state(const Engine& engine) {
  return EngineHandle::of(engine).states.empty() ? engine : EngineHandle::wrap(state_of(engine), false);
}

std::map<std::string, Tensor> with_first_state(const Engine& engine, const Views& inputs) {
  std::map<std::string, Tensor> all;
  for (const auto& [name, view] : inputs) all[name] = {view, nullptr};
  for (const StateLayout& layout : EngineHandle::of(engine).states) {
    if (!all.contains(layout.input.name))
      all[layout.input.name] = zeros_on_host(layout.input.dtype, layout.first_shape(inputs));
  }
  return all;
}

}  // namespace ingot::api
