#include "ingot/outline.h"

#include "api/describe.h"
#include "api/engine_state.h"
#include "base/error.h"
#include "builder/model.h"
#include "builder/outline/step_times.h"
#include "frontend/onnx/format/model.h"
#include "runtime/footprint.h"

namespace ingot {
namespace {

void list_operators(const onnx::GraphProto& graph, Outline& outline) {
  for (const onnx::NodeProto& node : graph.nodes) {
    outline.operators.emplace_back(node.label(), node.op_type);
    for (const onnx::AttributeProto& attribute : node.attributes) {
      if (attribute.graph) list_operators(*attribute.graph, outline);
    }
  }
}

Sizes symbols_for(const plan::Plan& plan, const api::Views& inputs) {
  Sizes symbols = runtime::typical_symbols(plan);
  for (const plan::Port& port : plan.blocks.front().inputs) {
    const auto given = inputs.find(port.name);
    if (given != inputs.end() && given->second.shape.size() == port.shape.size())
      runtime::bind_symbols(port, given->second.shape, symbols);
  }
  return symbols;
}

// With threads, it is timed.
Outline make_outline(const Engine& engine, api::Views inputs, std::optional<int> threads) {
  for (auto& [name, view] : inputs) view.location = Location::host;
  const auto whole = api::state_of(engine);
  Outline outline = {.is_specialized = whole->variants != nullptr};
  list_operators(builder::stored_model(whole->file)->graph, outline);

  const auto state = whole->variants ? api::state_of(whole->variants->select(inputs)->engine) : whole;
  if (!state->plan) fail(Code::no_device, "this model has no plan until it runs, and its device is not here");
  const plan::Plan& plan = *state->plan;
  builder::StepTimes times = {{}, symbols_for(plan, inputs)};
  outline.target = plan.target;
  outline.refusal = api::refusal_of(plan, times.symbols);
  outline.is_estimate = plan.blocks.front().stages.size() > 1;
  if (threads) {
    if (!state->loaded) fail(Code::no_device, "this engine is for {}, which is not here", plan.target);
    outline.device = state->device->description();
    times = builder::time_steps(state->loaded, inputs, *threads);
  }
  builder::outline_plan(plan, times.symbols, times.steps, outline);
  return outline;
}

}  // namespace

Outline outline(const Engine& engine, const api::Views& inputs) {
  return make_outline(engine, inputs, std::nullopt);
}

Outline timed_outline(const Engine& engine, const api::Views& inputs, int threads) {
  return make_outline(engine, inputs, threads);
}

}  // namespace ingot
