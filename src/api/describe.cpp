#include "api/describe.h"

#include <algorithm>

#include "base/error.h"
#include "runtime/device.h"
#include "runtime/footprint.h"

namespace ingot::api {
namespace {

std::vector<StepInfo> describe_steps(const plan::Plan& plan) {
  std::vector<StepInfo> steps;
  for (const plan::Block& block : plan.blocks) {
    const Sizes slots = runtime::all_slots(block, runtime::typical_symbols(plan));
    for (const plan::Stage& stage : block.stages) {
      for (const plan::Step& step : stage.steps) {
        if (const plan::Launch* launch = Frame{slots}.choose(step)) {
          steps.push_back(describe_step(step, *launch, slots[step.flops], slots[step.bytes_moved]));
        }
      }
    }
  }
  return steps;
}

std::vector<DimensionInfo> describe_dimensions(const plan::Plan& plan) {
  std::vector<DimensionInfo> dimensions;
  for (std::int32_t id = 0; id < plan.symbols.size(); ++id) {
    const auto binds_it = [&](const plan::Port& port) {
      return std::find(port.binds.begin(), port.binds.end(), id) != port.binds.end();
    };
    const std::vector<plan::Port>& inputs = plan.blocks.front().inputs;
    if (std::none_of(inputs.begin(), inputs.end(), binds_it)) continue;
    const plan::SymbolInfo& symbol = plan.symbols[id];
    dimensions.push_back({symbol.name, symbol.min, symbol.opt, symbol.max});
  }
  return dimensions;
}

}  // namespace

std::vector<TensorInfo> describe_ports(const plan::Plan& plan, const std::vector<plan::Port>& ports) {
  const plan::Block& main = plan.blocks.front();
  const Sizes slots = runtime::all_slots(main, runtime::typical_symbols(plan));
  std::vector<TensorInfo> tensors;
  for (const plan::Port& port : ports) {
    TensorInfo tensor = {port.name, port.dtype, {}, port.shape_text, runtime::shape_of(port, slots)};
    for (const Slot size : port.shape) {
      tensor.shape.push_back(main.shape_program[size].op == ShapeOp::constant ? slots[size] : -1);
    }
    tensors.push_back(std::move(tensor));
  }
  return tensors;
}

StepInfo describe_step(const plan::Step& step, const plan::Launch& launch, std::int64_t flops,
                       std::int64_t bytes_moved) {
  return {step.name, launch.kernel, step.origins, flops, bytes_moved, step.precision, step.reason};
}

StepInfo describe_step(const runtime::StepTime& time, const Device& device) {
  StepInfo info = describe_step(*time.step, *time.launch, time.flops, time.bytes_moved);
  const Peak peak = device.peak(*time.step, *time.launch);
  info.seconds = time.seconds;
  info.peak_flops = peak.flops;
  info.peak_bandwidth = peak.memory_bytes;
  return info;
}

EngineInfo describe_file(const engine::EngineFile& file) {
  const engine::Manifest& manifest = file.manifest();
  EngineInfo info = {manifest.producer, manifest.options.precision, file.size(), manifest.metadata,
                     manifest.options.calibration.ranges};
  info.profiles = manifest.options.profiles;
  info.input_formats = manifest.options.input_formats;
  info.output_formats = manifest.options.output_formats;
  for (const engine::StoredPlan& stored : manifest.plans) {
    PlanInfo& entry = info.plans.emplace_back(PlanInfo{stored.target, engine::is_current(stored)});
    if (!entry.is_current) continue;
    const plan::Plan plan = file.plan(stored);
    entry.steps = describe_steps(plan);
    entry.typical_memory = runtime::memory_need(plan, runtime::typical_symbols(plan));
    entry.largest_memory = runtime::memory_need(plan, runtime::largest_symbols(plan));
    info.inputs = describe_ports(plan, plan.blocks.front().inputs);
    info.outputs = describe_ports(plan, plan.blocks.front().outputs);
    info.dimensions = describe_dimensions(plan);
  }
  return info;
}

int find_port(const std::vector<plan::Port>& ports, std::string_view name) {
  const auto found =
      std::find_if(ports.begin(), ports.end(), [&](const auto& port) { return port.name == name; });
  return found == ports.end() ? -1 : static_cast<int>(found - ports.begin());
}

std::size_t port_index(const std::vector<plan::Port>& ports, std::string_view name, const char* role) {
  if (const int index = find_port(ports, name); index >= 0) return index;
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const plan::Port& port : ports) names.push_back("'" + port.name + "'");
  fail(Code::bad_argument, "the model has no {} named '{}'; it has {}", role, name,
       names.empty() ? "none" : join(names));
}

}  // namespace ingot::api
