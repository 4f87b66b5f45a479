#include "trtexec/trtexec.h"

#include <algorithm>
#include <cstdio>

#include "trtexec/building.h"
#include "trtexec/log.h"
#include "trtexec/report.h"

namespace ingot::trtexec {
namespace {

void time_loading(const Engine& engine, const Flags& flags) {
  constexpr int kLoads = 20;
  const Bytes bytes = engine.to_bytes();
  std::vector<double> times;
  double sum = 0;
  for (int i = 0; i < kLoads; ++i)
    sum += times.emplace_back(1e3 * load(bytes, loading_options(flags)).load_report().total());
  inform("First deserialization time = {:g} milliseconds", times.front());
  inform("Average deserialization time = {:g} milliseconds", sum / kLoads);
  inform("Best deserialization time = {:g} milliseconds", std::ranges::min(times));
}

void execute(const Flags& flags) {
  inform("This is Ingot {}, which takes trtexec's flags. It is not NVIDIA's TensorRT.", version());
  check_report_flags(flags);
  Engine engine = get_engine(flags);
  inform("Selected Device: {}", engine.device());
  if (flags.has("timeDeserialize")) return time_loading(engine, flags);
  report_layers(engine, flags);
  if (flags.has("skipInference") || flags.has("buildOnly"))
    return inform("Skipped inference phase since --skipInference is added.");

  engine = within_budget(engine, flags);
  const Tensors inputs = inputs_for_run(engine, flags);
  inform("Starting inference");
  const bool profiles = flags.has("dumpProfile") || flags.has("exportProfile");
  if (!profiles || flags.has("separateProfileRun")) {
    report_queries(time_queries(engine, inputs, flags), flags);
  } else {
    warn("a profile replaces the performance summary; add --separateProfileRun for both");
  }
  report_outputs(engine, inputs, flags);
  if (profiles) report_steps(time_steps(engine, inputs, flags), flags);
}

}  // namespace

int run(const std::string& name, const std::vector<std::string>& arguments) {
  std::string command = name;
  for (const std::string& argument : arguments) command += " " + argument;
  // Scripts look for these lines, with the release whose flags these are.
  const auto announce = [&](const char* state) {
    fmt::print("&&&& {} TensorRT.trtexec [TensorRT v101600] [b72] # {}\n", state, command);
    return std::fflush(stdout) == 0;
  };
  announce("RUNNING");
  if (arguments.empty() ||
      std::ranges::count(arguments, "--help") + std::ranges::count(arguments, "-h") > 0) {
    fmt::print("{}", help());
    return 0;
  }
  try {
    execute(Flags(arguments));
    return announce("PASSED") ? 0 : 1;
  } catch (const std::exception& error) {
    log('E', error.what());
    announce("FAILED");
    return 1;
  }
}

}  // namespace ingot::trtexec
