#include "report/report.h"

#include <algorithm>

#include "api/describe.h"
#include "api/engine_state.h"
#include "api/load.h"
#include "base/error.h"
#include "builder/model.h"
#include "cli/sizes.h"
#include "cli/terminal.h"
#include "frontend/onnx/format/model.h"
#include "ingot/build.h"
#include "report/cpu_peaks.h"
#include "report/step_times.h"
#include "runtime/footprint.h"

namespace ingot::cli {
namespace {

// The targets of an engine's plans that this build can run, with the CPU last.
std::vector<std::string> current_targets(const engine::EngineFile& file) {
  std::vector<std::string> targets;
  for (const engine::StoredPlan& stored : file.manifest().plans) {
    if (engine::is_current(stored)) targets.push_back(stored.target);
  }
  if (std::erase(targets, "cpu") > 0) targets.emplace_back("cpu");
  return targets;
}

// As `load` does, but the page is of the plan that was asked for, even where its GPU is not here.
Engine open_for_report(Arguments arguments) {
  const std::string path = arguments.files.front();
  Options& options = arguments.options;
  const api::Source source = builder::open_source(path, options);
  std::optional<engine::EngineFile> file;
  if (source.is_engine()) file = source.as_engine();
  const std::vector<std::string> planned = file ? current_targets(*file) : std::vector<std::string>();
  if (options.device == "auto" && !planned.empty()) options.device = join(planned, ",");

  const std::vector<api::Target> targets = api::resolve_targets(options);
  if (std::ranges::any_of(targets, &api::Target::device)) return load_engine(path, arguments);
  if (!planned.empty() && file->manifest().plans.front().target == targets.front().name)
    return api::activate(std::move(*file), nullptr, options, {}, nullptr);
  return build(path, BuildMonitor(arguments).options());
}

void list_operators(const onnx::GraphProto& graph, Report& report) {
  for (const onnx::NodeProto& node : graph.nodes) {
    report.operators.emplace_back(node.label(), node.op_type);
    for (const onnx::AttributeProto& attribute : node.attributes) {
      if (attribute.graph) list_operators(*attribute.graph, report);
    }
  }
}

void add_peaks(Report& report, const Device& device, int threads) {
  if (!device.is_host()) {
    report.peak_method =
        "The peaks are derived from the GPU's highest clocks, its memory bus, and the units that each kernel "
        "uses. Each step is timed as a chain of copies of itself, so its data is warm in L2.";
    return;
  }
  try {
    add_cpu_peaks(report, threads);
    report.peak_method =
        "The peaks are measured here, on the same threads: Ingot's best rates for a large product in each "
        "precision, and for a plain pass over as much data as a step's tensors, or as all the weights. "
        "Winograd's convolutions need a quarter of the multiplications, so their peak is four times as high.";
  } catch (const Error& error) {
    if (error.code() != Code::out_of_memory) throw;
    report.notes.push_back(fmt::format("The CPU's peaks could not be measured: {}.", error.what()));
  }
}

Sizes symbols_for(const plan::Plan& plan, const Inputs& inputs) {
  Sizes symbols = runtime::typical_symbols(plan);
  for (const plan::Port& port : plan.blocks.front().inputs) {
    const auto given = inputs.find(port.name);
    if (given != inputs.end() && given->second.shape.size() == port.shape.size())
      runtime::bind_symbols(port, given->second.shape, symbols);
  }
  return symbols;
}

// Nothing if it cannot run on made-up inputs. Those that the user gave must run.
std::optional<StepTimes> try_timing(const Engine& engine, const Inputs& inputs, const Arguments& arguments,
                                    Report& report) {
  const auto state = api::state_of(engine);
  try {
    Benchmark benchmark(engine, views_of(inputs), arguments.threads);
    report.run = time_alone(benchmark, arguments);
  } catch (const Error& error) {
    if (error.code() != Code::bad_shape || !arguments.inputs.empty()) throw;
    const bool takes_sizes = broken_constraint(*state->plan, symbols_for(*state->plan, inputs)).empty();
    report.notes.push_back(fmt::format(
        "There are no times, since the model does not run on made-up inputs: {}. {}", error.what(),
        takes_sizes ? "Give real ones with --input." : "Give sizes that it takes with --shape."));
    return std::nullopt;
  }
  report.device = state->device->description();
  return time_steps(state->loaded, inputs, arguments.threads);
}

}  // namespace

Report make_report(const Arguments& arguments) {
  Engine engine = open_for_report(arguments);
  const auto whole = api::state_of(engine);
  Report report = {.file = std::filesystem::path(arguments.files.front()).filename(),
                   .producer = whole->file.manifest().producer,
                   .precision = whole->file.manifest().options.precision};
  list_operators(builder::stored_model(whole->file)->graph, report);

  Inputs inputs = read_inputs(engine, arguments);
  make_up_missing_inputs(engine, arguments.options.profiles, inputs);
  if (whole->variants) {
    engine = whole->variants->select(views_of(inputs))->engine;
    report.notes.emplace_back("The model is specialised on its inputs. This is the plan for those below.");
  }
  const auto state = api::state_of(engine);
  if (!state->plan) fail(Code::no_device, "this model has no plan until it runs, and its device is not here");
  const plan::Plan& plan = *state->plan;
  report.target = plan.target;

  std::optional<StepTimes> times;
  if (state->loaded) {
    times = try_timing(engine, inputs, arguments, report);
  } else {
    report.notes.push_back(fmt::format("There are no times, since this machine has no {} GPU.", plan.target));
  }
  if (!times) times = {{}, symbols_for(plan, inputs)};
  outline_plan(plan, times->symbols, times->steps, report);
  if (report.run) add_peaks(report, *state->device, arguments.threads);
  if (plan.blocks.front().stages.size() > 1) {
    report.notes.emplace_back(
        "The model takes sizes, branches or loops from its data, so the memory plan is an estimate.");
  }
  return report;
}

}  // namespace ingot::cli
