#include "ingot/check.h"

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/terminal.h"
#include "support/text.h"

namespace ingot::cli {

void check_command(const Arguments& arguments) {
  const Engine engine = load_engine(arguments.files.front(), arguments);
  Inputs inputs = read_inputs(engine, arguments);
  make_up_missing_inputs(engine, arguments.options.profiles, inputs);
  const CheckReport report = check(engine, views_of(inputs), arguments.tolerance);

  std::vector<std::vector<std::string>> rows = {{"output", "relative error", ""}};
  for (const OutputCheck& output : report.outputs) {
    rows.push_back({output.name, fmt::format("{:.2g}", output.error),
                    output.error > report.tolerance ? "differs" : "ok"});
  }
  print_table("lrl", rows);
  if (!engine.info().weight_precision.empty()) {
    fmt::print(stderr,
               "note: the reference has the packed weights too; a build with --calibration tells what "
               "packing costs\n");
  }
  if (report.passed) {
    if (!report.finding.empty()) fmt::print(stderr, "note: {}\n", printable(report.finding));
    return;
  }
  const std::string precision = engine.info().precision;
  const std::string remedy = precision.empty() || precision == "fp32"
                                 ? "unless the model is ill-conditioned there, please report this"
                                 : fmt::format("try --keep-fp32 '{}'", report.node);
  fail(Code::bad_engine, "the error is over {:g}: {}; {}", report.tolerance, report.finding, remedy);
}

}  // namespace ingot::cli
