#include "api/detour.h"

#include <algorithm>
#include <atomic>
#include <optional>

#include "api/engine_state.h"
#include "base/error.h"

namespace ingot::api {
namespace {

struct InputAxis {
  std::string input;
  std::size_t axis = 0;
};

// Each dynamic axis that has the name of an earlier one, with that one.
std::vector<std::pair<InputAxis, InputAxis>> namesakes_in(const std::vector<TensorInfo>& inputs) {
  std::map<std::string_view, InputAxis> firsts;
  std::vector<std::pair<InputAxis, InputAxis>> pairs;
  for (const TensorInfo& input : inputs) {
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (input.shape[axis] >= 0) continue;
      const auto [first, is_new] = firsts.try_emplace(input.axes[axis], input.name, axis);
      if (!is_new) pairs.emplace_back(InputAxis{input.name, axis}, first->second);
    }
  }
  return pairs;
}

class DetouringRunner final : public Runner {
 public:
  DetouringRunner(std::unique_ptr<Runner> planned, const Engine& engine, int threads)
      : Runner(planned->device),
        planned_(std::move(planned)),
        engine_(EngineHandle::weakly(engine)),
        namesakes_(namesakes_in(state_of(engine)->inputs)),
        threads_(threads) {
    if (!namesakes_.empty()) kept_ = engine;
    const auto whole = state_of(engine);  // With the inputs and outputs that are states.
    for (const TensorInfo& input : whole->inputs) inputs_[input.name];
    for (const TensorInfo& output : whole->outputs) outputs_[output.name];
    planned_inputs_ = inputs_.size();
  }

  std::map<std::string, Tensor> run(const Views& inputs, const Views& into, const Names& kept) override {
    forget_bindings();
    const auto view_of = [&](const std::string& name) {
      const auto found = inputs.find(name);
      return found == inputs.end() ? nullptr : &found->second;
    };
    const auto is_taken = [&](const auto& input) {
      return inputs_.contains(input.first) || has_default(input.first);
    };
    const bool replaces_default = inputs.size() > planned_inputs_ && std::ranges::all_of(inputs, is_taken);
    return by_way(replaces_default, has_unequal_namesakes(view_of),
                  [&](Runner& runner) { return runner.run(inputs, into, kept); });
  }

  void bind(std::string_view name, const TensorView& tensor) override {
    auto found = inputs_.find(name);
    if (found == inputs_.end() && outputs_.contains(name)) return bind_output(name, tensor);
    if (found == inputs_.end() && has_default(name))
      found = inputs_.emplace(name, Bound{.is_default = true}).first;
    if (found == inputs_.end() || !found->second.is_default) planned_->bind(name, tensor);
    found->second.set(tensor);
    if (variants_) variants_->bind(name, tensor);
  }
  void bind_output(std::string_view name, const TensorView& tensor) override {
    planned_->bind_output(name, tensor);
    outputs_.find(name)->second.set(tensor);
    if (variants_) variants_->bind_output(name, tensor);
  }
  void unbind_all() override {
    forget_bindings();
    planned_->unbind_all();
  }

  Shape output_shape(std::string_view name) override {
    return as_bound([&](Runner& runner) { return runner.output_shape(name); });
  }
  void enqueue(Stream stream) override {
    as_bound([&](Runner& runner) { runner.enqueue(stream); });
  }
  std::vector<StepInfo> profile(Stream stream) override {
    return as_bound([&](Runner& runner) { return runner.profile(stream); });
  }
  std::size_t activation_bytes() override {
    return as_bound([&](Runner& runner) { return runner.activation_bytes(); });
  }
  Tensor take_output(std::string_view name) override { return last_.load()->take_output(name); }
  void synchronize(Stream stream) override {
    planned_->synchronize(stream);
    if (variants_) variants_->synchronize(stream);
  }

  void set_activation_memory(void* memory, std::size_t bytes) override {
    planned_->set_activation_memory(memory, bytes);
    activation_memory_ = {memory, bytes};
    if (variants_) variants_->set_activation_memory(memory, bytes);
  }
  void set_seed(std::uint64_t seed) override {
    planned_->set_seed(seed);
    seed_ = seed;
    if (variants_) variants_->set_seed(seed);
  }
  void cancel() override { last_.load()->cancel(); }

 private:
  // It keeps its storage, so that binding allocates nothing.
  struct Bound {
    bool is_default = false;  // The plan has no such input.
    bool is_set = false;
    TensorView view;

    void set(const TensorView& tensor) {
      view = tensor;
      is_set = true;
    }
  };

  void forget_bindings() {
    if (inputs_.size() > planned_inputs_)
      std::erase_if(inputs_, [](const auto& input) { return input.second.is_default; });
    for (auto& [name, bound] : inputs_) bound.is_set = false;
    for (auto& [name, bound] : outputs_) bound.is_set = false;
    if (variants_) variants_->unbind_all();
  }

  bool has_default(std::string_view name) const {
    const std::shared_ptr<EngineHandle> engine = engine_.lock();
    return engine && engine->state.get()->detours->has_default(name);
  }

  template <class Find>
  bool has_unequal_namesakes(const Find& view_of) const {
    return std::ranges::any_of(namesakes_, [&](const auto& pair) {
      const TensorView* one = view_of(pair.first.input);
      const TensorView* other = view_of(pair.second.input);
      return one != nullptr && other != nullptr && pair.first.axis < one->shape.size() &&
             pair.second.axis < other->shape.size() &&
             one->shape[pair.first.axis] != other->shape[pair.second.axis];
    });
  }

  template <class Call>
  std::invoke_result_t<Call, Runner&> as_bound(const Call& call) {
    const auto view_of = [&](const std::string& name) {
      const Bound& bound = inputs_.find(name)->second;
      return bound.is_set ? &bound.view : nullptr;
    };
    return by_way(inputs_.size() > planned_inputs_, has_unequal_namesakes(view_of), call);
  }

  template <class Call>
  std::invoke_result_t<Call, Runner&> by_way(bool replaces_default, bool has_unequal_sizes,
                                             const Call& call) {
    if (replaces_default || has_unequal_sizes) {
      try {
        last_ = &variants();
        return call(*variants_);
      } catch (const Error& error) {
        // The graph does need them equal. The plan fails too, and names the two inputs.
        if (replaces_default || error.code() != Code::bad_shape) throw;
      }
    }
    last_.store(planned_.get(), std::memory_order_relaxed);
    return call(*planned_);
  }

  Runner& variants() {
    if (variants_) return *variants_;
    std::shared_ptr<EngineHandle> engine = engine_.lock();
    if (!engine) fail(Code::bad_argument, "an input with a default can be fed only while its engine lives");
    variants_ = make_dispatcher(EngineHandle::wrap(std::move(engine)), threads_);
    for (const auto& [name, bound] : inputs_) {
      if (bound.is_set) variants_->bind(name, bound.view);
    }
    for (const auto& [name, bound] : outputs_) {
      if (bound.is_set) variants_->bind_output(name, bound.view);
    }
    variants_->set_activation_memory(activation_memory_.first, activation_memory_.second);
    if (seed_) variants_->set_seed(*seed_);
    return *variants_;
  }

  std::unique_ptr<Runner> planned_;
  std::unique_ptr<Runner> variants_;  // Made for the first detour.
  std::atomic<Runner*> last_ = planned_.get();
  // An engine holds its file, which a context should not keep without cause.
  std::weak_ptr<EngineHandle> engine_;
  std::optional<Engine> kept_;
  std::vector<std::pair<InputAxis, InputAxis>> namesakes_;
  std::map<std::string, Bound, std::less<>> inputs_;
  std::map<std::string, Bound, std::less<>> outputs_;
  std::size_t planned_inputs_ = 0;
  std::pair<void*, std::size_t> activation_memory_;
  std::optional<std::uint64_t> seed_;
  int threads_;
};

}  // namespace

std::unique_ptr<Runner> with_detour(std::unique_ptr<Runner> planned, const Engine& engine, int threads) {
  return std::make_unique<DetouringRunner>(std::move(planned), engine, threads);
}

}  // namespace ingot::api
