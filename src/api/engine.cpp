#include "ingot/engine.h"

#include <algorithm>

#include "api/describe.h"
#include "api/engine_state.h"
#include "base/error.h"
#include "engine/file_name.h"
#include "ingot/version.h"
#include "runtime/budget.h"
#include "runtime/footprint.h"

namespace ingot {

namespace {

template <class NameOf>
std::vector<TensorInfo> all_but(const std::vector<api::StateLayout>& states, std::vector<TensorInfo> tensors,
                                const NameOf& name_of) {
  std::erase_if(tensors, [&](const TensorInfo& tensor) {
    return std::ranges::count(states, tensor.name, name_of) != 0;
  });
  return tensors;
}

std::vector<TensorInfo> inputs_to_feed(const std::vector<api::StateLayout>& states,
                                       const api::EngineState& engine) {
  std::vector<TensorInfo> inputs =
      all_but(states, engine.inputs, [](const api::StateLayout& state) { return state.input.name; });
  if (!states.empty())
    std::erase_if(inputs, [&](const TensorInfo& input) {
      return api::is_input_of_caches(engine.plan.get(), input.name);
    });
  return inputs;
}

}  // namespace

std::shared_ptr<runtime::Resources> api::EngineState::resources() const {
  if (auto own = variants ? variants->own_resources() : loaded->own_resources()) return own;
  return {std::shared_ptr<void>(), &runtime::Resources::of(*device)};
}

api::EngineHandle::EngineHandle(const std::shared_ptr<const State>& first, bool keeps_state)
    : state_pairs(keeps_state ? first->file.manifest().options.state : decltype(state_pairs)()),
      states(keeps_state ? state_layouts(first->file.manifest().options, first->inputs, first->outputs,
                                         first->plan.get())
                         : decltype(states)()),
      inputs(inputs_to_feed(states, *first)),
      outputs(all_but(states, first->outputs, &StateLayout::output)),
      metadata(first->file.manifest().metadata),
      report(first->report),
      state(first),
      live(std::make_shared<LivePlan>(first->loaded)) {}

void api::EngineHandle::replace(
    const std::function<std::shared_ptr<const State>(const State&)>& successor_of) {
  const std::lock_guard lock(replacing);
  const std::shared_ptr<const State> now = state.get();
  if (now->loaded && now->loaded->shares_weights())
    fail(Code::unsupported,
         "an engine that shares its weights cannot be refitted; load it without share_weights");
  const std::shared_ptr<const State> next = successor_of(*now);
  const auto are_alike = [](const TensorInfo& a, const TensorInfo& b) {
    return a.name == b.name && a.dtype == b.dtype && a.shape == b.shape;
  };
  if (!std::ranges::equal(now->inputs, next->inputs, are_alike) ||
      !std::ranges::equal(now->outputs, next->outputs, are_alike))
    fail(Code::bad_argument, "with these weights the model has other inputs or outputs; build it instead");
  const CapturedPlans::Plans captured = live->captured.ready_for(next->loaded.get());
  state.set(next);
  live->latest.set(next->loaded);
  for (const auto& plan : captured) plan->take_weights_of(*next->loaded);
}

const std::vector<TensorInfo>& Engine::inputs() const { return handle_->inputs; }
const std::vector<TensorInfo>& Engine::outputs() const { return handle_->outputs; }
const std::map<std::string, std::string>& Engine::metadata() const { return handle_->metadata; }
const std::map<std::string, std::string>& Engine::state() const { return handle_->state_pairs; }
const LoadReport& Engine::load_report() const { return handle_->report; }

std::string Engine::device() const {
  const Device* device = api::state_of(*this)->device;
  return device != nullptr ? device->name() : "";
}

bool Engine::has_independent_rows() const {
  const auto now = api::state_of(*this);
  return now->plan && now->plan->row_symbol >= 0;
}

bool Engine::has_state_rows() const {
  return !handle_->states.empty() && std::ranges::all_of(handle_->states, [](const api::StateLayout& state) {
    return state.cache && state.input.shape[0] < 0;
  });
}

EngineInfo Engine::info() const { return api::describe_file(api::state_of(*this)->file); }

MemoryNeed Engine::memory(const std::map<std::string, Shape>& input_shapes) const {
  const auto now = api::state_of(*this);
  if (!now->plan)
    fail(Code::unsupported, "this model is specialised on its inputs, so only a run can tell its memory");
  const plan::Plan& plan = *now->plan;
  const plan::Block& main = plan.blocks.front();
  Sizes symbols = runtime::typical_symbols(plan);
  for (const auto& [name, shape] : input_shapes) {
    const plan::Port& port = main.inputs[api::port_index(main.inputs, name, "input")];
    runtime::check_rank(port, shape);
    runtime::bind_symbols(port, shape, symbols);
  }
  // Under a limit, the batch runs in slices.
  const auto bound = now->loaded ? now->loaded->resources().tightest_bound() : runtime::Resources::Bound();
  if (bound.limit != 0 && plan.row_symbol >= 0) {
    std::int64_t& rows = symbols[plan.row_symbol];
    rows = std::max<std::int64_t>(1, runtime::most_that_fit(rows, [&](std::int64_t count) {
                                    rows = count;
                                    const MemoryNeed need = runtime::memory_need(plan, symbols);
                                    return need.activations + need.scratch <= bound.room();
                                  }));
  }
  return runtime::memory_need(plan, symbols);
}

Bytes Engine::to_bytes() const {
  const Image image = api::state_of(*this)->file.held(Holding::memory).image();
  Bytes bytes(image.bytes.data(), image.bytes.size());
  bytes.owner = image.owner;
  return bytes;
}

void Engine::save(const std::filesystem::path& path) const {
  engine::check_name_for_engine(path);
  engine::FileSink sink(path);
  api::state_of(*this)->file.write_to(sink);
  sink.commit();
}

std::string version() {
  return fmt::format("{}.{}.{}", INGOT_VERSION_MAJOR, INGOT_VERSION_MINOR, INGOT_VERSION_PATCH);
}

}  // namespace ingot
