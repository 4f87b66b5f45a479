#include "ingot/check.h"

#include <cmath>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/terminal.h"
#include "support/tensors.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

using ErrorByOutput = std::map<std::string, double>;

// Over the elements that are finite in `expected`.
double relative_distance(const TensorView& actual, const TensorView& expected) {
  if (actual.shape != expected.shape) return std::numeric_limits<double>::infinity();
  const Tensor got = converted(actual, DType::f64);
  const Tensor wanted = converted(expected, DType::f64);
  double difference = 0;
  double norm = 0;
  const double* own = got.as<double>();
  for (const double element : elements_of<double>(wanted)) {
    const double error = *own++ - element;
    if (!std::isfinite(element)) continue;
    difference += error * error;
    norm += element * element;
  }
  return std::sqrt(norm == 0 ? difference : difference / norm);
}

std::map<std::string, Tensor> seeded_run(const Engine& engine, const Inputs& inputs) {
  Context context = engine.create_context();
  context.set_seed(0);
  return context.run(views_of(inputs));
}

// An engine holds only the packed weights, so the model is built again without. Nothing for an engine's file.
ErrorByOutput errors_of_packing(const Engine& packed, const Inputs& inputs, Arguments arguments) {
  if (arguments.options.weight_precision.empty()) return {};
  arguments.options.weight_precision.clear();
  arguments.options.calibration = {};
  arguments.options.effort = 0;
  const BuildMonitor monitor(arguments);
  const Engine in_float = load(arguments.files.front(), monitor.options());
  if (!in_float.info().weight_precision.empty()) return {};

  const std::map<std::string, Tensor> expected = seeded_run(in_float, inputs);
  ErrorByOutput errors;
  for (const auto& [name, actual] : seeded_run(packed, inputs))
    errors[name] = relative_distance(actual, expected.at(name));
  return errors;
}

void print_errors(const CheckReport& report, const ErrorByOutput& of_packing) {
  std::vector<std::vector<std::string>> rows = {{"output", "relative error", ""}};
  if (!of_packing.empty()) rows[0].emplace_back("error from float weights");
  for (const OutputCheck& output : report.outputs) {
    rows.push_back({output.name, fmt::format("{:.2g}", output.error),
                    output.error > report.tolerance ? "differs" : "ok"});
    if (of_packing.empty()) continue;
    const auto found = of_packing.find(output.name);  // A state is no output of a run.
    rows.back().push_back(found != of_packing.end() ? fmt::format("{:.2g}", found->second) : "");
  }
  print_table(of_packing.empty() ? "lrl" : "lrlr", rows);
}

}  // namespace

void check_command(const Arguments& arguments) {
  const Engine engine = load_engine(arguments.files.front(), arguments);
  Inputs inputs = read_inputs(engine, arguments);
  const std::string advice = make_up_missing_inputs(engine, arguments.options.profiles, inputs);
  const CheckReport report =
      advising_on_sizes(advice, [&] { return check(engine, views_of(inputs), arguments.tolerance); });
  const ErrorByOutput of_packing = errors_of_packing(engine, inputs, arguments);

  print_errors(report, of_packing);
  if (!engine.info().weight_precision.empty() && of_packing.empty()) {
    fmt::print(stderr,
               "note: an engine has only its packed weights; to see what packing costs, check the model with "
               "--weight-precision\n");
  }
  if (!report.passed) {
    const std::string precision = engine.info().precision;
    const std::string remedy = precision.empty() || precision == "fp32"
                                   ? "unless the model is ill-conditioned there, please report this"
                                   : fmt::format("try --keep-fp32 '{}'", report.node);
    fail(Code::bad_engine, "the error is over {:g}: {}; {}", report.tolerance, report.finding, remedy);
  }
  if (!report.finding.empty()) fmt::print(stderr, "note: {}\n", printable(report.finding));
  for (const auto& [name, error] : of_packing) {
    if (arguments.tolerance == 0 || error <= arguments.tolerance) continue;
    fail(Code::bad_engine,
         "packing the weights moves '{}' by {:.2g}, which is over {:g}; use more bits, or --calibration",
         printable(name), error, arguments.tolerance);
  }
}

}  // namespace ingot::cli
