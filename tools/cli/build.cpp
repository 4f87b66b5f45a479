#include "ingot/build.h"

#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/terminal.h"
#include "ingot/files.h"
#include "support/stopwatch.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

void note_tuned_sizes(const EngineInfo& info, const Arguments& arguments) {
  if (info.dimensions.empty() || info.plans.empty()) return;
  std::vector<std::string> sizes;
  for (const DimensionInfo& dimension : info.dimensions) {
    sizes.push_back(fmt::format("{} = {}", printable(dimension.name), dimension.opt.front()));
  }
  if (const std::string& broken = info.plans.front().refusal; !broken.empty()) {
    fmt::print(stderr,
               "note: it is tuned for {}, which the model does not take: {}; give sizes that it takes with "
               "--shape\n",
               join(sizes), printable(broken));
  } else if (arguments.options.profiles.empty()) {
    fmt::print(stderr,
               "note: it is tuned for {}, which --shape changes; any size that the model takes runs\n",
               join(sizes));
  }
}

}  // namespace

void build_command(const Arguments& arguments) {
  const std::filesystem::path model = arguments.files.front();
  const std::filesystem::path output = arguments.output.empty()
                                           ? model.filename().replace_extension(".engine")
                                           : std::filesystem::path(arguments.output);
  check_output(output, arguments);

  const Stopwatch watch;
  build_file(model, output, BuildMonitor(arguments).options());
  const double seconds = watch.seconds();

  const EngineInfo info = inspect(output);
  hint_at_precision(info);
  std::vector<std::string> targets;
  for (const PlanInfo& plan : info.plans)
    targets.push_back(fmt::format("{} ({} steps)", plan.target, plan.steps.size()));
  fmt::print("{}: {} for {}, built in {}\n", output.string(), format_bytes(info.file_bytes),
             targets.empty() ? "any device" : join(targets), format_seconds(seconds));
  note_tuned_sizes(info, arguments);
}

}  // namespace ingot::cli
