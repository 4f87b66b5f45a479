#include "api/state_runner.h"

#include <algorithm>

#include "api/engine_state.h"
#include "base/array.h"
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
      caches_(layouts_, resources_) {
  std::erase_if(layouts_, [](const StateLayout& layout) { return layout.cache.has_value(); });
  values_.resize(layouts_.size());
  for (const StateLayout& layout : layouts_) outputs_.insert(layout.output);
}

// The pool may hand the state's memory to another stream.
StateRunner::~StateRunner() {
  try {
    wait_for_last_run();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a GPU that is gone runs nothing.
  }
}

std::size_t StateRunner::index_of(const std::string& name) const {
  const auto found =
      std::ranges::find_if(layouts_, [&](const auto& state) { return state.input.name == name; });
  if (found != layouts_.end()) return found - layouts_.begin();
  fail(Code::bad_argument, "the engine has no state '{}'; a state has the name of its input, such as '{}'",
       name, EngineHandle::of(engine_).states.front().input.name);
}

void StateRunner::refuse_state(std::string_view name) const {
  if (std::ranges::none_of(EngineHandle::of(engine_).states, [&](const auto& state) {
        return state.input.name == name || state.output == name;
      }))
    return;
  fail(Code::bad_argument, "'{}' is a state, which the context keeps; read or set it as one", name);
}

StateRunner::Value StateRunner::allocate(DType dtype, Shape shape, Stream stream) const {
  return {lease_state(resources_, dtype, std::move(shape), stream), stream};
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
  for (auto& [name, view] : all) {
    if (view.location == Location::unspecified) view.location = Location::host;
  }
  Views places = into;
  if (!caches_.empty()) {
    const runtime::BorrowedStream stream(*resources_);
    inputs_ = all;
    const std::unique_ptr<StateRunner, void (*)(StateRunner*)> unbind(
        this, [](StateRunner* runner) { runner->inputs_.clear(); });
    bound(stream.get());
    device.synchronize(stream.get());
    for (const auto& [name, tensor] : feed_.inputs) all[name] = tensor;
    places.insert(feed_.outputs.begin(), feed_.outputs.end());
    bound_.clear();
  }
  for (std::size_t i = 0; i < layouts_.size(); ++i) {
    all[layouts_[i].input.name] = before[i].tensor;
    if (stays_in_place(i)) places[layouts_[i].output] = before[i].tensor;
  }

  std::map<std::string, Tensor> outputs = inner_->run(all, places, outputs_);
  caches_.advance(feed_);
  for (const auto& [name, view] : feed_.outputs) outputs.erase(name);
  // The stream of that run is not known here, so no later one counts as the same.
  for (std::size_t i = 0; i < layouts_.size(); ++i) {
    Tensor written = std::move(outputs.extract(layouts_[i].output).mapped());
    if (!places.contains(layouts_[i].output)) values_[i] = Value{std::move(written), nullptr, {}};
  }
  feed_ = {};
  return outputs;
}

// It has two owners in a run, unless a fork shares it. A first run tells whether its shape stays.
bool StateRunner::stays_in_place(std::size_t index) const {
  const StateLayout& layout = layouts_[index];
  return layout.is_updated_in_place && layout.length_axis() < 0 && values_[index] &&
         values_[index]->tensor.owner.use_count() == 2;
}

void StateRunner::bind(std::string_view name, const TensorView& tensor) {
  refuse_state(name);
  inner_->bind(name, tensor);
  if (std::ranges::count(engine_.inputs(), name, &TensorInfo::name) == 0 &&
      std::ranges::count(engine_.outputs(), name, &TensorInfo::name) > 0) {
    places_[std::string(name)] = tensor;
  } else {
    inputs_[std::string(name)] = tensor;
  }
}

void StateRunner::bind_output(std::string_view name, const TensorView& tensor) {
  refuse_state(name);
  inner_->bind_output(name, tensor);
  places_[std::string(name)] = tensor;
}

void StateRunner::unbind_all() {
  inner_->unbind_all();
  inputs_.clear();
  places_.clear();
  bound_.clear();
}

void StateRunner::bind_caches(const Caches::Feed& feed) {
  for (const auto& [name, tensor] : feed.inputs) inner_->bind(name, tensor);
  for (const auto& [name, tensor] : feed.outputs) inner_->bind_output(name, tensor);
}

Runner& StateRunner::bound(Stream stream) {
  bound_.clear();
  bound_ = current(inputs_);
  inner_->unbind_all();
  for (const auto& [name, tensor] : inputs_) inner_->bind(name, tensor);
  for (const auto& [name, tensor] : places_) inner_->bind_output(name, tensor);
  for (std::size_t i = 0; i < layouts_.size(); ++i) {
    inner_->bind(layouts_[i].input.name, bound_[i].tensor);
    if (stays_in_place(i)) inner_->bind_output(layouts_[i].output, bound_[i].tensor);
  }
  if (caches_.empty()) return *inner_;
  bind_caches(feed_ = caches_.feed(inputs_, stream,
                                   device.is_host() ? Caches::Bound::exact : Caches::Bound::rounded));
  if (device.is_host()) return *inner_;
  try {
    inner_->activation_bytes();
  } catch (const Error& error) {
    // The model may have a limit between the true length and the rounded one.
    if (error.code() != Code::bad_shape) throw;
    bind_caches(feed_ = caches_.feed(inputs_, stream, Caches::Bound::exact));
  }
  return *inner_;
}

Runner& StateRunner::bound() {
  if (caches_.empty()) return bound(nullptr);
  wait_for_last_run();
  const runtime::BorrowedStream stream(*resources_);
  bound(stream.get());
  device.synchronize(stream.get());
  feed_ = {};
  return *inner_;
}

void StateRunner::enqueue(Stream stream) {
  if (device.is_capturing(stream))
    fail(Code::unsupported, "a state moves with each run, so such a run cannot be captured in a CUDA graph");
  follow_last_run(stream);
  Runner& inner = bound(stream);
  // They are let go while this run still reads them, which is safe on their own stream alone.
  for (const Value& value : bound_) {
    const bool is_local = value.stream == stream && value.thread == std::this_thread::get_id();
    if (!is_local && !device.is_host())
      runtime::Resources::of(device).share_between_streams(value.tensor.data);
  }
  inner.enqueue(stream);
  caches_.advance(feed_);
  feed_ = {};

  std::vector<std::optional<Value>> next;
  next.reserve(layouts_.size());
  for (std::size_t i = 0; i < layouts_.size(); ++i)
    next.push_back(stays_in_place(i) ? values_[i] : Value{inner.take_output(layouts_[i].output), stream});
  if (!written_) written_ = device.create_event(false);
  written_->record(stream);
  is_in_flight_ = true;
  values_ = std::move(next);
  bound_.clear();
}

// The state stays as it is.
std::vector<StepInfo> StateRunner::profile(Stream stream) {
  follow_last_run(stream);
  const std::vector<std::optional<Value>> not_in_place = values_;
  return bound(stream).profile(stream);
}

void StateRunner::reset() {
  wait_for_last_run();
  std::ranges::fill(values_, std::nullopt);
  caches_.reset();
  bound_.clear();
}

std::map<std::string, Tensor> StateRunner::get(const std::vector<std::string>& names) {
  std::vector<bool> is_wanted(layouts_.size(), names.empty());
  for (const std::string& name : names) {
    if (!caches_.has(name)) is_wanted[index_of(name)] = true;
  }
  wait_for_last_run();
  const runtime::BorrowedStream stream(*resources_);
  std::map<std::string, Tensor> copies = caches_.get(names, stream.get());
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
    if (caches_.has(name)) {
      check_fits(caches_.info_of(name), given);
      continue;
    }
    const std::size_t index = index_of(name);
    check_fits(layouts_[index].input, given);
    const Value& value = next[index].emplace(allocate(given.dtype, given.shape, stream.get()));
    const auto copy = given.location == Location::device ? &Device::copy : &Device::upload;
    (device.*copy)(value.tensor.as<std::byte>(), given.as<std::byte>(), given.bytes(), stream.get());
  }
  caches_.set(values, stream.get());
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
  caches_.truncate(length, stream.get());
  device.synchronize(stream.get());
  values_ = std::move(next);
}

void StateRunner::select_rows(const std::vector<std::int64_t>& rows) {
  if (!engine_.has_state_rows()) {
    fail(Code::unsupported,
         "rows can have lengths of their own only if all states are caches, with a dynamic batch on the "
         "first axis");
  }
  if (caches_.has_selected(rows)) return;
  wait_for_last_run();
  const runtime::BorrowedStream stream(*resources_);
  caches_.select(rows, stream.get());
  device.synchronize(stream.get());
}

std::unique_ptr<Runner> StateRunner::fork() {
  wait_for_last_run();
  std::unique_ptr<Runner> other = make_runner(engine_, threads_);
  auto& forked = dynamic_cast<StateRunner&>(*other);
  forked.values_ = values_;
  forked.caches_ = caches_;
  return other;
}

Engine without_state(const Engine& engine) {
  return EngineHandle::of(engine).states.empty() ? engine : EngineHandle::wrap(state_of(engine), false);
}

std::map<std::string, Tensor> with_first_state(const Engine& engine, const Views& inputs) {
  std::map<std::string, Tensor> all;
  for (const auto& [name, view] : inputs) all[name] = {view, nullptr};
  for (const StateLayout& layout : EngineHandle::of(engine).states) {
    if (all.contains(layout.input.name)) continue;
    Shape shape = layout.first_shape(inputs);
    // A mask tells how long the past is.
    for (const std::string& name : layout.cache ? layout.cache->padded_inputs : std::vector<std::string>()) {
      const auto mask = inputs.find(name);
      if (mask != inputs.end() && !mask->second.shape.empty())
        shape[layout.cache->axis] =
            std::max<std::int64_t>(mask->second.shape.back() - growth_of(*layout.cache, inputs), 0);
    }
    all[layout.input.name] = zeros_on_host(layout.input.dtype, shape);
  }
  return all;
}

std::map<std::string, Tensor> as_inputs_of_plan(const Engine& engine, std::map<std::string, Tensor> inputs) {
  const auto as_tensor = [](const Array& array) {
    return Tensor({array.data, array.dtype, array.shape}, array.owner);
  };
  for (const StateLayout& layout : EngineHandle::of(engine).states) {
    if (!layout.cache) continue;
    const plan::Cache& cache = *layout.cache;
    const Tensor past = inputs.at(cache.input);
    check_fits(layout.input, past);
    const std::int64_t length = past.shape[cache.axis];
    Shape room = past.shape;
    room[cache.axis] += growth_of(cache, {inputs.begin(), inputs.end()});
    const Array stored = Array::zeros(layout.stored_type, room);
    copy_elements(Array::borrow(past.dtype, past.shape, past.data, nullptr),
                  stored.sliced(cache.axis, 0, length));
    inputs[cache.input] = as_tensor(stored);
    const std::int64_t rows = layout.input.shape[0] < 0 ? room[0] : 1;
    inputs[cache.lengths] = as_tensor(Array::from_integers(DType::i64, {rows}, std::span(&length, 1)));
    inputs[cache.bound] = Tensor::allocate(DType::u8, {length, 0});
  }
  return inputs;
}

}  // namespace ingot::api
