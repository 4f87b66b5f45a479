#include "ingot/build.h"

#include "base/error.h"
#include "base/file.h"
#include "base/printable.h"
#include "cli/commands.h"
#include "cli/outputs.h"
#include "cli/sizes.h"
#include "cli/terminal.h"
#include "engine/reader.h"
#include "runtime/byte_size.h"
#include "runtime/footprint.h"
#include "runtime/stopwatch.h"

namespace ingot::cli {
namespace {

void note_tuned_sizes(const std::filesystem::path& path, const EngineInfo& info, const Arguments& arguments) {
  if (info.dimensions.empty() || info.plans.empty()) return;
  std::vector<std::string> sizes;
  for (const DimensionInfo& dimension : info.dimensions) {
    sizes.push_back(fmt::format("{} = {}", printable(dimension.name), dimension.opt.front()));
  }
  const engine::EngineFile file(map_file(path), path.string());
  const plan::Plan plan = file.plan(file.manifest().plans.front());
  if (const std::string broken = broken_constraint(plan, runtime::typical_symbols(plan)); !broken.empty()) {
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
  note_tuned_sizes(output, info, arguments);
}

}  // namespace ingot::cli
