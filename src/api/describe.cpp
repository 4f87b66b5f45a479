#include "api/describe.h"

#include <algorithm>

#include "api/states.h"
#include "base/error.h"
#include "ingot/text.h"
#include "runtime/byte_size.h"
#include "runtime/device.h"
#include "runtime/footprint.h"

namespace ingot::api {
namespace {

std::vector<StepInfo> describe_steps(const plan::Plan& plan, const Sizes& symbols) {
  std::vector<StepInfo> steps;
  for (const plan::Block& block : plan.blocks) {
    const Sizes slots = runtime::all_slots(block, symbols);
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

// The typical sizes, but those that the profile gives an input or a dimension.
Sizes symbols_at(const plan::Plan& plan, const Profile& profile) {
  const std::vector<plan::Port>& inputs = plan.blocks.front().inputs;
  Sizes symbols = runtime::typical_symbols(plan);
  for (const auto& [name, range] : profile) {
    const auto dimension = std::ranges::find(plan.symbols, name, &plan::SymbolInfo::name);
    if (find_port(inputs, name) < 0 && dimension != plan.symbols.end() && !range.opt.empty()) {
      // Three sizes are its min, opt and max.
      symbols[dimension - plan.symbols.begin()] = range.opt[range.opt.size() / 2];
      continue;
    }
    const plan::Port& port = inputs[port_index(inputs, name, "input")];
    runtime::check_rank(port, range.opt);
    runtime::bind_symbols(port, range.opt, symbols);
    if (const Sizes taken = runtime::shape_of(port, runtime::all_slots(plan.blocks.front(), symbols));
        taken != range.opt)
      fail(Code::bad_shape, "input '{}' is {}, and cannot be {}", name, bracketed(port.shape_text),
           bracketed(range.opt));
  }
  return symbols;
}

std::vector<TensorInfo> describe_ports_at(const plan::Plan& plan, const std::vector<plan::Port>& ports,
                                          const Sizes& symbols) {
  std::vector<TensorInfo> tensors = describe_ports(plan, ports);
  const Sizes slots = runtime::all_slots(plan.blocks.front(), symbols);
  for (std::size_t i = 0; i < ports.size(); ++i)
    tensors[i].typical_shape = runtime::shape_of(ports[i], slots);
  return tensors;
}

}  // namespace

std::string refusal_of(const plan::Plan& plan, Sizes symbols) try {
  const plan::Block& main = plan.blocks.front();
  Sizes slots = runtime::all_slots(main, symbols);
  std::vector<Sizes> shapes;
  for (const plan::Port& port : main.inputs) shapes.push_back(runtime::shape_of(port, slots));
  runtime::enter_block(main, shapes, symbols, slots);
  return "";
} catch (const Error& error) {
  if (error.code() != Code::bad_shape) throw;
  return error.what();
}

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
  const Peak peak = device.peak(*time.launch);
  info.seconds = time.seconds;
  info.peak_flops = peak.flops;
  info.peak_bandwidth = peak.memory_bytes;
  return info;
}

EngineInfo describe_file(const engine::EngineFile& file, const Profile& shapes) {
  const engine::Manifest& manifest = file.manifest();
  EngineInfo info = {manifest.producer, manifest.options.precision, file.size(), manifest.metadata,
                     manifest.options.calibration.ranges};
  info.profiles = manifest.options.profiles;
  info.input_formats = manifest.options.input_formats;
  info.output_formats = manifest.options.output_formats;
  info.state = manifest.options.state;
  info.weight_precision = manifest.options.weight_precision;
  for (const engine::StoredPlan& stored : manifest.plans) {
    PlanInfo& entry = info.plans.emplace_back(PlanInfo{stored.target, engine::is_current(stored)});
    if (!entry.is_current) continue;
    const plan::Plan plan = file.plan(stored);
    const Sizes symbols = symbols_at(plan, shapes);
    entry.refusal = refusal_of(plan, symbols);
    entry.steps = describe_steps(plan, symbols);
    entry.typical_memory = runtime::memory_need(plan, symbols);
    entry.largest_memory = runtime::memory_need(plan, runtime::largest_symbols(plan));
    info.inputs = describe_ports_at(plan, plan.blocks.front().inputs, symbols);
    info.outputs = describe_ports_at(plan, plan.blocks.front().outputs, symbols);
    std::erase_if(info.inputs,
                  [&](const TensorInfo& input) { return is_input_of_caches(&plan, input.name); });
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

std::string ingot::format_bytes(std::size_t bytes) { return runtime::format_byte_size(bytes); }
