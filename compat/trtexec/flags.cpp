#include "trtexec/flags.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <set>

#include "notation/notation.h"
#include "trtexec/log.h"

namespace ingot::trtexec {
namespace {

// Flags that share a line of the help. Those of a line with a `value` need one. Without flags, it is a
// heading.
struct Line {
  const char* names;
  const char* value;
  const char* meaning;
};

constexpr Line kLines[] = {
    {"", "", "Model"},
    {"onnx", "FILE", "An ONNX model"},
    {"deploy", "FILE", "A Caffe prototxt"},
    {"model", "FILE", "Its weights; by default they are made up"},
    {"output", "NAME,...", "Its output blobs; by default those that no layer reads"},
    {"loadEngine", "FILE", "An engine of Ingot's"},
    {"plugins staticPlugins dynamicPlugins", "FILE", "A library of custom operators; may be repeated"},
    {"", "", "Build"},
    {"saveEngine", "FILE", "Where the engine goes"},
    {"minShapes optShapes maxShapes", "NAME:1x3x8x8,...", "The sizes to tune for. Any others run too"},
    {"profile", "N", "The shapes that follow are those of profile N"},
    {"maxBatch", "N", "For Caffe, the batch size to tune for"},
    {"fp16 bf16 int8 best", "", "Allow a precision. To be saved, INT8 needs --calib or --loadInputs"},
    {"fp8 int4", "", "Allow a model's own quantised types, which Ingot always does"},
    {"noTF32", "", "Multiply FP32 in full precision"},
    {"stronglyTyped", "", "Keep the model's types"},
    {"calib", "FILE", "TensorRT's calibration cache"},
    {"precisionConstraints", "none|prefer|obey", "Whether the next line counts"},
    {"layerPrecisions layerOutputTypes", "NAME:fp32,...", "Nodes that stay in FP32"},
    {"inputIOFormats outputIOFormats", "TYPE:chw|hwc,...", "One for all tensors, or one for each"},
    {"workspace", "MIB", "A bound on the kernels' scratch memory"},
    {"memPoolSize", "workspace:SIZE", "The same, in MiB or with B, K, M, G, KiB, MiB or GiB"},
    {"builderOptimizationLevel", "0..5", "How long to search for kernels (3)"},
    {"timingCacheFile", "FILE", "Is made, but holds no timings: Ingot keeps those in its own cache"},
    {"refit", "", "Every engine can be refitted"},
    {"skipInference buildOnly", "", "Stop after building"},
    {"", "", "Run"},
    {"device", "N|cpu", "By default the first GPU, or else the CPU"},
    {"useDLACore", "N", "There is no DLA back end, so this needs the next flag"},
    {"allowGPUFallback", "", "Run on the GPU what was meant for the DLA"},
    {"shapes", "NAME:1x3x8x8,...", "The sizes to run at; also to tune for, if no others are given"},
    {"useProfile", "N", "Run at the sizes of this profile (0)"},
    {"batch", "N", "For Caffe, the batch size to run at"},
    {"loadInputs", "NAME:FILE,...", "Raw bytes; by default inputs are random"},
    {"iterations", "N", "The fewest runs (10)"},
    {"duration", "SECONDS", "The least time (3); -1 is for ever"},
    {"warmUp", "MS", "Time to run before measuring (200)"},
    {"sleepTime idleTime", "MS", "A pause before the first run, and between runs"},
    {"infStreams streams", "N", "Contexts that run at once (1)"},
    {"noDataTransfers includeDataTransfers", "", "Whether each run copies to the GPU and back (it does)"},
    {"useCudaGraph useSpinWait threads exposeDMA", "", "Ingot always runs in this way"},
    {"allowWeightStreaming", "", "Every engine can stream its weights"},
    {"weightStreamingBudget", "SIZE|N%", "Below the size of the weights, each run streams them"},
    {"timeDeserialize", "", "Time loading the engine, and stop"},
    {"", "", "Report"},
    {"avgRuns", "N", "Runs for each line of the trace (10)"},
    {"percentile", "P,...", "(90,95,99)"},
    {"dumpOutput dumpProfile dumpLayerInfo", "", "Print the outputs, each step's time, the steps"},
    {"exportTimes exportOutput exportProfile exportLayerInfo", "FILE", "Write JSON"},
    {"separateProfileRun", "", "Print the summary as well as the profile"},
    {"profilingVerbosity", "layer_names_only|detailed|none", "How much is said of each step"},
    {"verbose help", "", ""},
};

constexpr const char* kWithoutMeaning =
    "explicitBatch tacticSources minTiming avgTiming noBuilderCache noCompilationCache heuristic preview "
    "sparsity directIO nvtxMode versionCompatible vc hardwareCompatibilityLevel useManagedMemory "
    "maxAuxStreams "
    "allocationStrategy stripWeights stripAllWeights noCudaGraph noSpinWait errorOnTimingCacheMiss "
    "maxTactics "
    "tilingOptimizationLevel l2LimitForTiling runtimePlatform excludeLeanRuntime useRuntime leanDLLPath "
    "tempdir "
    "tempfileControls persistentCacheRatio calibProfile layerDeviceTypes setPluginsToSerialize "
    "ignoreParsedPluginLibs pluginInstanceNorm dumpRefit dumpOptimizationProfile monitorMemory";

bool is_among(const std::string& name, const char* names) {
  return std::ranges::count(notation::split(names, ' '), name) != 0;
}

}  // namespace

std::string help() {
  constexpr std::size_t kColumn = 34;
  std::string text = "Usage: trtexec --onnx=FILE | --deploy=FILE | --loadEngine=FILE [flags]\n";
  for (const Line& line : kLines) {
    std::string left;
    for (const std::string& name : notation::split(line.names, ' '))
      left += (left.empty() ? "  --" : ", --") + name;
    if (*line.value != '\0') left += fmt::format("={}", line.value);
    if (left.empty()) {
      text += fmt::format("\n=== {} ===\n", line.meaning);
    } else if (left.size() < kColumn) {
      text += fmt::format("{:{}}{}\n", left, kColumn, line.meaning);
    } else {
      text += fmt::format("{}\n{:{}}{}\n", left, "", kColumn, line.meaning);
    }
  }
  return text + "\nTensorRT's other flags are accepted with a warning, but for --uff and --safe.\n";
}

Flags::Flags(const std::vector<std::string>& arguments) {
  int profile = 0;
  std::set<int> profiles;
  for (const std::string& argument : arguments) {
    const std::size_t equals = std::min(argument.find('='), argument.size());
    const std::string name = argument.starts_with("--") ? argument.substr(2, equals - 2) : "";
    const std::string value = argument.substr(std::min(equals + 1, argument.size()));
    const Line* line =
        std::ranges::find_if(kLines, [&](const Line& own) { return is_among(name, own.names); });
    if (name.starts_with("uff"))
      refuse("--{}: Ingot does not read UFF; convert the model with tf2onnx", name);
    if (name == "safe") refuse("--safe: Ingot has no safety runtime");
    if (is_among(name, kWithoutMeaning)) {
      if (!has(name)) warn("--{} has no effect in Ingot", name);
    } else if (line == std::end(kLines)) {
      fmt::print("{}", help());
      refuse("Unknown option: {}", argument);
    } else if (*line->value != '\0' && value.empty()) {
      refuse("--{} needs a value: --{}={}", name, name, line->value);
    }
    flags_.push_back({name, value, profile});
    if (name == "profile") profiles.insert(profile = integer(name, 0));
    if (name.ends_with("Shapes")) profiles.insert(profile);
  }
  if (profiles.empty()) return;
  profile_count_ = static_cast<int>(profiles.size());
  if (*profiles.rbegin() >= profile_count_) refuse("the profiles must be numbered from 0, without a gap");
}

std::vector<std::string> Flags::all(std::string_view name) const {
  std::vector<std::string> values;
  for (const Flag& flag : flags_) {
    if (flag.name == name) values.push_back(flag.value);
  }
  return values;
}

std::string Flags::text(std::string_view name, const std::string& fallback) const {
  return has(name) ? all(name).back() : fallback;
}

double Flags::real(std::string_view name, double fallback, double least) const {
  constexpr double kMost = 1e9;
  if (!has(name)) return fallback;
  const double value = parse_real(text(name), name);
  if (value < least || value > kMost)
    refuse("--{} is {}, and must be from {} to {:.0f}", name, value, least, kMost);
  return value;
}

int Flags::integer(std::string_view name, int fallback, int least) const {
  const double value = real(name, fallback, least);
  if (value != std::floor(value)) refuse("--{} is {}, and must be whole", name, value);
  return static_cast<int>(value);
}

std::string Flags::list(std::string_view name, std::optional<int> profile) const {
  std::string joined;
  for (const Flag& flag : flags_) {
    if (flag.name == name && flag.profile == profile.value_or(flag.profile))
      joined += (joined.empty() ? "" : ",") + flag.value;
  }
  return joined;
}

double parse_real(const std::string& text, std::string_view flag) {
  double value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || stop != text.data() + text.size() || !std::isfinite(value))
    refuse("--{}: '{}' is not a number", flag, text);
  return value;
}

double parse_bytes(const std::string& text, double unit, std::string_view flag) {
  constexpr double kMost = 1e18;
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string suffix = text.substr(digits);
  for (char& letter : suffix) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (!suffix.empty()) {
    const std::size_t power = std::string_view("bkmgt").find(suffix.front());
    const std::string rest = suffix.substr(1);
    if (power == std::string::npos || !(rest.empty() || (power > 0 && (rest == "b" || rest == "ib"))))
      refuse("--{}: '{}' is not a size, such as 512M or 2GiB", flag, text);
    unit = std::pow(1024.0, static_cast<double>(power));
  }
  return std::min(parse_real(text.substr(0, digits), flag) * unit, kMost);
}

}  // namespace ingot::trtexec
