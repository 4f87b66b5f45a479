#include "api/variants.h"

#include <algorithm>

#include "api/engine_state.h"
#include "base/error.h"

namespace ingot::api {
namespace {

// Replaces the parts of a sequence with its elements.
void unstack(const std::string& sequence, const Variant& variant, std::map<std::string, Tensor>& outputs) {
  std::vector<Tensor> elements;
  for (std::size_t number = 0;; ++number) {
    const auto part = outputs.extract(element_name(sequence, number));
    if (part.empty()) break;
    const Tensor& tensor = part.mapped();
    if (!variant.stacked_parts.contains(part.key())) {
      elements.push_back(tensor);
      continue;
    }
    for (std::int64_t i = 0; i < tensor.shape.front(); ++i) {
      Tensor& element = elements.emplace_back(tensor);
      element.shape.erase(element.shape.begin());
      element.data = element.as<std::byte>() + i * element.bytes();
    }
  }
  for (std::size_t i = 0; i < elements.size(); ++i)
    outputs[element_name(sequence, i)] = std::move(elements[i]);
}

}  // namespace

Context& Dispatcher::context_for(Views inputs, Location unspecified) {
  const bool is_host = state_of(engine_)->device->is_host();
  for (auto& [name, view] : inputs) {
    if (view.location == Location::unspecified) view.location = unspecified;
    if (is_host) view.location = Location::host;
  }
  std::shared_ptr<const Variant> variant = state_of(engine_)->variants->select(inputs);
  if (variant != variant_) {
    const std::lock_guard lock(replacing_);
    context_ = variant->engine.create_context(threads_);
    if (seed_) context_->set_seed((*seed_)++);
    variant_ = std::move(variant);
  }
  last().set_activation_memory(activation_memory_, activation_bytes_);
  return last();
}

std::map<std::string, Tensor> Dispatcher::run(const Views& inputs, const Views& into) {
  unbind_all();
  std::map<std::string, Tensor> outputs = context_for(inputs, Location::host).run(inputs, into);
  for (const TensorInfo& output : engine_.outputs()) {
    if (output.is_sequence) unstack(output.name, *variant_, outputs);
  }
  return outputs;
}

void Dispatcher::bind(std::string_view name, const TensorView& tensor) {
  const auto has = [&](const std::vector<TensorInfo>& ports) {
    return std::ranges::find(ports, name, &TensorInfo::name) != ports.end();
  };
  (has(engine_.outputs()) && !has(engine_.inputs()) ? outputs_ : inputs_)[std::string(name)] = tensor;
}

void Dispatcher::unbind_all() {
  inputs_.clear();
  outputs_.clear();
  if (context_) context_->unbind_all();
}

void Dispatcher::set_activation_memory(void* memory, std::size_t bytes) {
  activation_memory_ = memory;
  activation_bytes_ = bytes;
}

void Dispatcher::set_seed(std::uint64_t seed) {
  seed_ = seed;
  if (context_) context_->set_seed((*seed_)++);
}

void Dispatcher::cancel() {
  const std::lock_guard lock(replacing_);
  if (context_) context_->cancel();
}

Context& Dispatcher::bound() {
  Context& context = context_for(inputs_, Location::device);
  for (const auto& [name, view] : inputs_) context.bind(name, view);
  for (const auto& [name, view] : outputs_) context.bind_output(name, view);
  return context;
}

Context& Dispatcher::last() {
  if (!context_) fail(Code::bad_argument, "this context has not run yet");
  return *context_;
}

}  // namespace ingot::api
