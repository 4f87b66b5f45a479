#include "api/variants.h"

#include <algorithm>
#include <optional>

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

class Dispatcher final : public Runner {
 public:
  Dispatcher(Engine engine, int threads)
      : Runner(*state_of(engine)->device), engine_(std::move(engine)), threads_(threads) {}

  std::map<std::string, Tensor> run(const Views& inputs, const Views& into, const Names& kept) override {
    unbind_all();
    std::map<std::string, Tensor> outputs = context_for(inputs, Location::host).run(inputs, into, kept);
    for (const TensorInfo& output : engine_.outputs()) {
      if (output.is_sequence) unstack(output.name, *variant_, outputs);
    }
    return outputs;
  }

  void bind(std::string_view name, const TensorView& tensor) override {
    const auto has = [&](const std::vector<TensorInfo>& ports) {
      return std::ranges::find(ports, name, &TensorInfo::name) != ports.end();
    };
    (has(engine_.outputs()) && !has(engine_.inputs()) ? outputs_ : inputs_)[std::string(name)] = tensor;
  }
  void bind_output(std::string_view name, const TensorView& tensor) override {
    outputs_[std::string(name)] = tensor;
  }
  void unbind_all() override {
    inputs_.clear();
    outputs_.clear();
    if (context_) context_->unbind_all();
  }

  Shape output_shape(std::string_view name) override { return bound().output_shape(name); }
  void enqueue(Stream stream) override {
    Runner& context = bound();
    if (device.is_capturing(stream)) {
      if (!capture_) capture_ = EngineHandle::of(engine_).live->captured.add_variant();
      captured_.emplace(variant_, context_);
    }
    context.enqueue(stream);
  }
  Tensor take_output(std::string_view name) override { return last().take_output(name); }
  void synchronize(Stream stream) override {
    context_ ? context_->synchronize(stream) : device.synchronize(stream);
  }
  std::vector<StepInfo> profile(Stream stream) override { return bound().profile(stream); }
  std::size_t activation_bytes() override { return bound().activation_bytes(); }

  void set_activation_memory(void* memory, std::size_t bytes) override {
    activation_memory_ = memory;
    activation_bytes_ = bytes;
  }
  void set_seed(std::uint64_t seed) override {
    seed_ = seed;
    if (context_) context_->set_seed((*seed_)++);
  }
  void cancel() override {
    const std::lock_guard lock(replacing_);
    if (context_) context_->cancel();
  }

 private:
  Runner& context_for(Views inputs, Location unspecified) {
    for (auto& [name, view] : inputs) {
      if (view.location == Location::unspecified) view.location = unspecified;
      if (device.is_host()) view.location = Location::host;
    }
    const std::shared_ptr<const EngineState> state = state_of(engine_);
    std::shared_ptr<const Variant> variant =
        (state->variants ? state->variants : state->detours)->select(inputs);
    if (variant != variant_) {
      const std::lock_guard lock(replacing_);
      const auto kept = captured_.find(variant);
      context_ = kept != captured_.end() ? kept->second : make_runner(variant->engine, threads_);
      context_->unbind_all();
      if (seed_) context_->set_seed((*seed_)++);
      variant_ = std::move(variant);
    }
    last().set_activation_memory(activation_memory_, activation_bytes_);
    return last();
  }

  // The context for the tensors that are bound, with those bound to it.
  Runner& bound() {
    Runner& context = context_for(inputs_, Location::device);
    for (const auto& [name, view] : inputs_) context.bind(name, view);
    for (const auto& [name, view] : outputs_) context.bind_output(name, view);
    return context;
  }

  // That of the last run.
  Runner& last() {
    if (!context_) fail(Code::bad_argument, "this context has not run yet");
    return *context_;
  }

  Engine engine_;
  int threads_;
  Views inputs_;
  Views outputs_;
  void* activation_memory_ = nullptr;
  std::size_t activation_bytes_ = 0;
  std::shared_ptr<const Variant> variant_;
  std::shared_ptr<Runner> context_;
  // The caller's captured graphs use their memory.
  std::map<std::shared_ptr<const Variant>, std::shared_ptr<Runner>> captured_;
  std::shared_ptr<const void> capture_;
  std::optional<std::uint64_t> seed_;  // For the next variant's context.
  TurnMutex replacing_;                // Against `cancel`, which another thread calls.
};

}  // namespace

std::unique_ptr<Runner> make_dispatcher(Engine engine, int threads) {
  return std::make_unique<Dispatcher>(std::move(engine), threads);
}

}  // namespace ingot::api
