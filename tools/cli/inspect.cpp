#include <algorithm>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/json.h"
#include "cli/outputs.h"
#include "cli/terminal.h"
#include "ingot/files.h"
#include "report/report.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

void print_section(std::string_view title, std::string_view alignment, const Rows& rows) {
  if (rows.empty()) return;
  fmt::print("\n{}\n", printable(title));
  print_table(alignment, rows);
}

void print_tensors(std::string_view title, const std::vector<TensorInfo>& tensors) {
  Rows rows;
  for (const TensorInfo& tensor : tensors)
    rows.push_back(
        {tensor.name, to_string(tensor.dtype) + bracketed(tensor.axes),
         tensor.typical_shape == tensor.shape ? "" : "typically " + bracketed(tensor.typical_shape)});
  print_section(title, "lll", rows);
}

void print_quantization(const PlanInfo& plan) {
  Rows layers;
  double all = 0;
  double in_float = 0;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const StepInfo& step = plan.steps[i];
    if (step.reason.empty()) continue;
    layers.push_back({std::to_string(i), first_few(step.nodes), step.precision, step.reason});
    all += static_cast<double>(step.flops);
    if (step.precision != "int8" && step.precision != "fp8") in_float += static_cast<double>(step.flops);
  }
  print_section(fmt::format("Layers on {}, with {:.0f}% of their arithmetic in float", plan.target,
                            100 * in_float / std::max(all, 1.0)),
                "rlll", layers);
}

void print_plan(const PlanInfo& plan) {
  if (!plan.is_current) {
    fmt::print(
        "\nThe plan for {} is from another build of Ingot, and will be made again when it is loaded.\n",
        printable(plan.target));
    return;
  }
  if (!plan.refusal.empty())
    fmt::print("\nThe model does not take the typical shapes: {}\n", printable(plan.refusal));
  Rows memory = {{"shapes", "weights", "code", "activations", "scratch", "total"}};
  for (const auto& [shapes, need] :
       {std::pair("typical", plan.typical_memory), {"largest", plan.largest_memory}}) {
    memory.push_back({shapes, format_bytes(need.weights), format_bytes(need.code),
                      format_bytes(need.activations), format_bytes(need.scratch),
                      format_bytes(need.total())});
  }
  print_section("Memory on " + plan.target, "lrrrrr", memory);

  Rows steps;
  for (const StepInfo& step : plan.steps) {
    steps.push_back(
        {std::to_string(steps.size()), step.name, step.precision, step.kernel, first_few(step.nodes)});
  }
  print_section("Steps on " + plan.target, "rllll", steps);
  print_quantization(plan);
}

void print_partition(const Partition& partition) {
  Rows refused;
  for (const NodeInfo& node : partition.nodes()) {
    if (!node.refusal.empty()) refused.push_back({node.name, node.operator_name, node.refusal});
  }
  const std::size_t count = partition.nodes().size();
  fmt::print("Ingot takes {} of the model's {} nodes, so it runs only within a framework\n",
             count - refused.size(), count);
  print_section("Left to the framework", "lll", refused);

  Rows parts = {{"part", "runs on", "nodes", "inputs", "outputs"}};
  for (const PartInfo& part : partition.parts()) {
    parts.push_back({std::to_string(parts.size() - 1), part.is_taken ? "Ingot" : "the framework",
                     std::to_string(part.nodes.size()), first_few(part.inputs), first_few(part.outputs)});
  }
  print_section("Parts", "rlrll", parts);
}

void print_engine(const EngineInfo& info) {
  fmt::print("An engine of {}, built by Ingot {} in {}\n", format_bytes(info.file_bytes),
             printable(info.producer),
             info.precision.empty() ? "the model's own precision" : printable(info.precision));
  print_tensors("Inputs", info.inputs);
  print_tensors("Outputs", info.outputs);

  Rows dimensions;
  for (const DimensionInfo& size : info.dimensions) {
    for (std::size_t i = 0; i < size.opt.size(); ++i) {
      dimensions.push_back(
          {size.name, fmt::format("tuned for {}, from {} to {}", size.opt[i], size.min[i], size.max[i])});
    }
  }
  print_section("Dynamic dimensions", "ll", dimensions);

  Rows state;
  for (const auto& [output, input] : info.state) state.push_back({output, "comes back as", input});
  print_section("State", "lll", state);
  Rows metadata;
  for (const auto& [key, value] : info.metadata) {
    const std::size_t shown = std::min<std::size_t>(value.find('\n'), 100);
    metadata.push_back({key, value.size() > shown ? value.substr(0, shown) + "..." : value});
  }
  print_section("Metadata", "ll", metadata);
  for (const PlanInfo& plan : info.plans) print_plan(plan);
}

// For a model that cannot be built. False if none of its nodes is the cause.
bool show_partition(const Arguments& arguments) {
  if (!arguments.options.weights.empty()) return false;
  const Partition partition(arguments.files.front(), {.profiles = arguments.options.profiles});
  if (std::ranges::all_of(partition.nodes(), &std::string::empty, &NodeInfo::refusal)) return false;
  if (arguments.json) {
    fmt::print("{}\n", to_json(partition));
  } else {
    print_partition(partition);
  }
  return true;
}

void write_page(const Arguments& arguments) {
  const std::filesystem::path path = *arguments.html;
  check_output(path, arguments);
  OutputFile sink(path);  // First, so that a bad path costs no build.
  const std::filesystem::path model = arguments.files.front();
  const Engine engine = load_as_planned(model, BuildMonitor(arguments).options());
  Inputs inputs = read_inputs(engine, arguments);
  make_up_missing_inputs(engine, arguments.options.profiles, inputs);
  const Report report = make_report(
      engine, {.file = model.filename(),
               .inputs = views_of(inputs),
               .are_inputs_made_up = arguments.inputs.empty(),
               .threads = arguments.threads,
               .time_run = [&](Benchmark& benchmark) { return time_alone(benchmark, arguments); }});
  const std::string page = to_html(to_json(report));
  sink.write({page.data(), page.size()});
  sink.commit();
  fmt::print("{}: the plan for {}, {}\n", path.string(), report.outline.target,
             report.run ? "at " + format_seconds(report.run->median) + " a run" : "without times");
}

}  // namespace

void inspect_command(const Arguments& arguments) {
  if (arguments.html) return write_page(arguments);
  try {
    const EngineInfo info = inspect(arguments.files.front(), BuildMonitor(arguments).options());
    if (!arguments.options.profiles.empty() && std::ranges::none_of(info.plans, &PlanInfo::is_current))
      fmt::print(stderr, "note: it has no plan until it is loaded or runs, so --shape has no effect\n");
    if (arguments.json) {
      fmt::print("{}\n", to_json(info));
    } else {
      print_engine(info);
    }
  } catch (const Error& error) {
    if (error.code() != Code::unsupported || !show_partition(arguments)) throw;
  }
}

}  // namespace ingot::cli
