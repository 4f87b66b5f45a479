#include "ingot/build.h"

#include "base/error.h"
#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/terminal.h"
#include "runtime/byte_size.h"
#include "runtime/stopwatch.h"

namespace ingot::cli {

void build_command(const Arguments& arguments) {
  const std::filesystem::path model = arguments.files.front();
  const std::filesystem::path output = arguments.output.empty()
                                           ? model.filename().replace_extension(".engine")
                                           : std::filesystem::path(arguments.output);
  check_output(output, arguments);

  const runtime::Stopwatch watch;
  build_file(model, output, BuildMonitor(arguments).options());
  const double seconds = watch.seconds();

  const EngineInfo info = inspect(output);
  hint_at_precision(info);
  std::vector<std::string> targets;
  for (const PlanInfo& plan : info.plans)
    targets.push_back(fmt::format("{} ({} steps)", plan.target, plan.steps.size()));
  fmt::print("{}: {} for {}, built in {}\n", output.string(), runtime::format_byte_size(info.file_bytes),
             targets.empty() ? "any device" : join(targets), format_seconds(seconds));
  if (!arguments.options.profiles.empty() || info.dimensions.empty()) return;
  std::vector<std::string> sizes;
  for (const DimensionInfo& dimension : info.dimensions) {
    sizes.push_back(fmt::format("{} = {}", dimension.name, dimension.opt.front()));
  }
  fmt::print(stderr, "note: any size runs; it is tuned for {}, which --shape changes\n", join(sizes));
}

}  // namespace ingot::cli
