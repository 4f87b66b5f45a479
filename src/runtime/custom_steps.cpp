#include "runtime/custom_steps.h"

#include <algorithm>

#include "base/array.h"
#include "base/custom_operators.h"

namespace ingot::runtime {

struct OperatorInstance {
  std::unique_ptr<CustomOperator> op;
  OperatorCall call;
  bool is_prepared = false;
  std::size_t scratch_bytes = 0;
  // The last is in use. A caller's captured graph may still use the others.
  std::vector<std::unique_ptr<Allocation>> scratch;
  bool was_captured = false;
};

namespace {

bool is_custom(const plan::Step& step) {
  return !step.variants.empty() && step.variants.front().kernel == plan::kCustomKernel;
}

// One launch of a custom operator.
class OperatorRun {
 public:
  OperatorRun(Resources& resources, const OperatorRecipe& recipe, const plan::Launch& launch,
              const Frame& frame)
      : resources_(resources), device_(resources.device), recipe_(recipe), launch_(launch), frame_(frame) {}

  void run() {
    std::shared_ptr<OperatorInstance>& instance = frame_.operators->by_launch[&launch_];
    if (!instance) instance = std::make_shared<OperatorInstance>(OperatorInstance{recipe_.create()});
    call_operator(recipe_.name, [&] {
      const bool on_gpu = !device_.is_host() && instance->op->has_cuda();
      prepare(*instance, on_gpu ? Location::device : Location::host);
      on_gpu || device_.is_host() ? run_in_place(*instance) : run_on_host(*instance);
    });
  }

 private:
  TensorView& tensor(OperatorCall& call, std::size_t index) const {
    return index < recipe_.input_count ? call.inputs[index] : call.outputs[index - recipe_.input_count];
  }

  void prepare(OperatorInstance& instance, Location location) const {
    OperatorCall& call = instance.call;
    call.inputs.resize(recipe_.input_count);
    call.outputs.resize(recipe_.dtypes.size() - recipe_.input_count);
    call.stream = frame_.stream;
    call.scratch = nullptr;
    auto slot = launch_.sizes.begin();
    for (std::size_t i = 0; i < recipe_.dtypes.size(); ++i) {
      TensorView& view = tensor(call, i);
      view.data = nullptr;
      view.dtype = recipe_.dtypes[i];
      view.location = location;
      view.shape.resize(recipe_.ranks[i]);
      for (std::int64_t& size : view.shape) {
        if (std::exchange(size, frame_.slots[*slot]) != frame_.slots[*slot]) instance.is_prepared = false;
        ++slot;
      }
    }
    if (!instance.is_prepared) instance.scratch_bytes = instance.op->prepare(call);
    instance.is_prepared = true;
  }

  std::byte* scratch_for(OperatorInstance& instance) const {
    if (instance.scratch_bytes == 0) return nullptr;
    instance.was_captured = instance.was_captured || device_.is_capturing(frame_.stream);
    if (instance.scratch.empty() || instance.scratch.back()->bytes() < instance.scratch_bytes) {
      if (!instance.was_captured) {
        device_.synchronize(frame_.stream);
        instance.scratch.clear();
      }
      instance.scratch.push_back(resources_.ledger.allocate(instance.scratch_bytes, Use::arenas));
    }
    return instance.scratch.back()->data();
  }

  void run_in_place(OperatorInstance& instance) const {
    OperatorCall& call = instance.call;
    for (std::size_t i = 0; i < launch_.addresses.size(); ++i)
      tensor(call, i).data = frame_.address(launch_.addresses[i]);
    call.scratch = scratch_for(instance);
    device_.is_host() ? instance.op->run_cpu(call) : instance.op->run_cuda(call);
  }

  void run_on_host(OperatorInstance& instance) const {
    if (device_.is_capturing(frame_.stream))
      fail(Code::unsupported, "it has no CUDA function, so the run cannot be captured in a CUDA graph");
    OperatorCall& call = instance.call;
    std::vector<Array> copies;
    for (std::size_t i = 0; i < launch_.addresses.size(); ++i) {
      TensorView& view = tensor(call, i);
      const Array& copy = copies.emplace_back(Array::allocate(view.dtype, view.shape));
      view.data = copy.data;
      if (i < recipe_.input_count)
        device_.download(copy.data, frame_.address(launch_.addresses[i]), copy.bytes(), frame_.stream);
    }
    const Array scratch = Array::allocate(DType::u8, {static_cast<std::int64_t>(instance.scratch_bytes)});
    call.scratch = scratch.data;
    instance.op->run_cpu(call);
    for (std::size_t i = recipe_.input_count; i < copies.size(); ++i)
      device_.upload(frame_.address(launch_.addresses[i]), copies[i].data, copies[i].bytes(), frame_.stream);
  }

  Resources& resources_;
  Device& device_;
  const OperatorRecipe& recipe_;
  const plan::Launch& launch_;
  const Frame& frame_;
};

// Cuts each stage at its custom steps. The back end sees the runs between them as stages of their own.
class MixedExecutable final : public Executable {
 public:
  MixedExecutable(Resources& resources, const plan::Plan& plan) : resources_(resources), cut_plan_(plan) {
    for (std::size_t block = 0; block < plan.blocks.size(); ++block) {
      std::vector<plan::Stage>& cut = cut_plan_.blocks[block].stages;
      cut.clear();
      auto& stages = segments_.emplace_back();
      for (const plan::Stage& stage : plan.blocks[block].stages) stages.push_back(cut_stage(stage, cut));
    }
    kernels_ = resources.device.load(cut_plan_);
  }

  void launch(std::uint32_t block, std::uint32_t stage, const Frame& frame) override {
    for (const Segment& segment : segments_[block][stage]) {
      if (segment.kernel_steps > 0) kernels_->launch(block, segment.stage, frame);
      if (segment.custom != nullptr) run_custom(segment, frame);
    }
  }

  void profile(std::uint32_t block, std::uint32_t stage, const Frame& frame,
               std::span<double> seconds) override {
    for (const Segment& segment : segments_[block][stage]) {
      kernels_->profile(block, segment.stage, frame, seconds.first(segment.kernel_steps));
      if (segment.custom == nullptr) break;
      const std::unique_ptr<Event> start = resources_.device.create_event(true);
      const std::unique_ptr<Event> end = resources_.device.create_event(true);
      start->record(frame.stream);
      run_custom(segment, frame);
      end->record(frame.stream);
      end->wait();
      seconds[segment.kernel_steps] = end->seconds_since(*start);
      seconds = seconds.subspan(segment.kernel_steps + 1);
    }
  }

 private:
  // Steps of the back end and then, except at the end of a stage, a custom one.
  struct Segment {
    std::uint32_t stage = 0;  // In `cut_plan_`.
    std::size_t kernel_steps = 0;
    const plan::Step* custom = nullptr;
    OperatorRecipe recipe;
  };

  static std::vector<Segment> cut_stage(const plan::Stage& stage, std::vector<plan::Stage>& cut) {
    std::vector<Segment> segments;
    for (auto first = stage.steps.begin();;) {
      const auto end = std::find_if(first, stage.steps.end(), is_custom);
      Segment& segment = segments.emplace_back(
          Segment{static_cast<std::uint32_t>(cut.size()), static_cast<std::size_t>(end - first)});
      cut.push_back({.slots_end = stage.slots_end, .steps = {first, end}});
      if (end == stage.steps.end()) return segments;
      segment.custom = &*end;
      segment.recipe = decode_recipe(end->variants.front().config);
      segment.recipe.check_registered();
      first = end + 1;
    }
  }

  void run_custom(const Segment& segment, const Frame& frame) {
    const plan::Launch* launch = frame.choose(*segment.custom);
    if (launch == nullptr) return;
    INGOT_ASSERT(frame.operators != nullptr);
    OperatorRun run(resources_, segment.recipe, *launch, frame);
    resources_.device.as_current([&run] { run.run(); });
  }

  Resources& resources_;
  plan::Plan cut_plan_;
  std::vector<std::vector<std::vector<Segment>>> segments_;  // By block and stage.
  std::unique_ptr<Executable> kernels_;
};

}  // namespace

std::unique_ptr<Executable> load_executable(Resources& resources, const plan::Plan& plan) {
  for (const plan::Block& block : plan.blocks) {
    for (const plan::Stage& stage : block.stages) {
      if (std::ranges::any_of(stage.steps, is_custom))
        return std::make_unique<MixedExecutable>(resources, plan);
    }
  }
  return resources.device.load(plan);
}

}  // namespace ingot::runtime
