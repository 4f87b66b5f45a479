#include "settings.h"

#include <algorithm>
#include <charconv>

#include "ingot/error.h"
#include "notation/calibration_cache.h"
#include "notation/notation.h"

namespace ingot::ort {
namespace {

// Each is taken out as it is read.
class Given {
 public:
  explicit Given(const OrtSessionOptions* session) {
    constexpr std::string_view kPrefix = "ep.ingotexecutionprovider.";
    const Owned<OrtKeyValuePairs> entries(get(api->GetSessionOptionsConfigEntries, session),
                                          api->ReleaseKeyValuePairs);
    const char* const* keys = nullptr;
    const char* const* values = nullptr;
    std::size_t count = 0;
    api->GetKeyValuePairs(entries.get(), &keys, &values, &count);
    for (std::size_t i = 0; i < count; ++i) {
      if (std::string_view(keys[i]).starts_with(kPrefix)) unread[keys[i] + kPrefix.size()] = values[i];
    }
  }

  std::string text(const std::string& key, const std::string& fallback = "") {
    const auto entry = unread.extract(key);
    return entry.empty() ? fallback : entry.mapped();
  }

  std::int64_t number(const std::string& key, std::int64_t fallback = 0) {
    const std::string given = text(key, std::to_string(fallback));
    std::int64_t value = 0;
    const auto [stop, error] = std::from_chars(given.data(), given.data() + given.size(), value);
    if (error != std::errc() || stop != given.data() + given.size() || value < 0)
      throw Error(Code::bad_argument, "the option " + key + " is '" + given + "', and not a count");
    return value;
  }

  bool flag(const std::string& key) {
    const std::string given = text(key, "0");
    if (given == "1" || given == "true" || given == "True") return true;
    if (given == "0" || given == "false" || given == "False") return false;
    throw Error(Code::bad_argument, "the option " + key + " is '" + given + "', and neither true nor false");
  }

  std::map<std::string, std::string> unread;
};

// A name that comes again begins another profile.
std::vector<notation::Named<Shape>> shapes_by_profile(const std::string& text) {
  std::vector<notation::Named<Shape>> profiles;
  std::map<std::string, std::size_t> seen;
  for (auto& entry : notation::parse_shapes(text)) {
    const std::size_t profile = seen[entry.first]++;
    if (profile == profiles.size()) profiles.emplace_back();
    profiles[profile].push_back(std::move(entry));
  }
  return profiles;
}

std::vector<Profile> read_profiles(Given& given) {
  std::vector<notation::Named<Shape>> bounds[] = {
      shapes_by_profile(given.text("trt_profile_min_shapes")),
      shapes_by_profile(given.text("shapes", given.text("trt_profile_opt_shapes"))),
      shapes_by_profile(given.text("trt_profile_max_shapes"))};
  std::vector<Profile> profiles(std::max({bounds[0].size(), bounds[1].size(), bounds[2].size()}));
  for (auto& bound : bounds) bound.resize(profiles.size());
  for (std::size_t i = 0; i < profiles.size(); ++i) {
    for (const auto& bound : bounds) {
      for (const auto& [name, shape] : bound[i]) {
        profiles[i][name] =
            notation::complete_range(notation::find(bounds[0][i], name), notation::find(bounds[1][i], name),
                                     notation::find(bounds[2][i], name));
      }
    }
  }
  return profiles;
}

void read_precision(Given& given, Options& options) {
  if (given.flag("trt_bf16_enable")) options.precision = "bf16";
  if (given.flag("trt_fp16_enable")) options.precision = "fp16";
  const bool wants_int8 = given.flag("trt_int8_enable");
  const bool is_native = given.flag("trt_int8_use_native_calibration_table");
  const std::string table = given.text("trt_int8_calibration_table_name");
  // Without a table, the model's own QuantizeLinear nodes say what is in 8 bits.
  if (wants_int8 && !table.empty()) {
    if (!is_native) {
      throw Error(
          Code::unsupported,
          "Ingot reads only TensorRT's own form of a calibration table; name calibration.cache, and set "
          "trt_int8_use_native_calibration_table");
    }
    const auto folder = given.unread.find("trt_engine_cache_path");
    options.precision = "int8";
    options.calibration.ranges = notation::read_calibration_cache(
        std::filesystem::path(folder == given.unread.end() ? "" : folder->second) / table);
  }
  options.precision = given.text("precision", options.precision);
}

void report_unread(const Given& given, const OrtLogger* logger) {
  // Ingot always does what these ask for.
  constexpr std::string_view kGranted[] = {"trt_engine_cache_enable", "trt_timing_cache_enable",
                                           "trt_cuda_graph_enable", "trt_context_memory_sharing_enable",
                                           "trt_max_partition_iterations"};
  for (const auto& [key, value] : given.unread) {
    if (std::ranges::find(kGranted, key) != std::end(kGranted)) continue;
    if (!key.starts_with("trt_") && !key.ends_with("user_compute_stream")) {
      throw Error(Code::bad_argument,
                  "'" + key +
                      "' is not an option; they are device, precision, memory_limit, effort, "
                      "threads, shapes, min_nodes, excluded, and the TensorRT provider's");
    }
    log(logger, ORT_LOGGING_LEVEL_WARNING,
        key + " has no effect" + (key.ends_with("cache_path") ? "; INGOT_CACHE_DIR names the cache" : ""));
  }
}

}  // namespace

Settings read_settings(const OrtSessionOptions* session, const OrtLogger* logger) {
  constexpr int kUsualLevel = 3;
  Given given(session);
  Settings settings;
  Options& options = settings.options;
  const std::int64_t gpu = given.number("device_id");
  options.device = given.text("device", gpu == 0 ? "auto" : "cuda:" + std::to_string(gpu));
  options.memory_limit = given.text("memory_limit");
  options.scratch_limit = given.number("trt_max_workspace_size");
  options.effort = given.number(
      "effort", notation::effort_for_level(given.number("trt_builder_optimization_level", kUsualLevel)));
  options.profiles = read_profiles(given);
  read_precision(given, options);
  options.log = [logger](Verbosity verbosity, std::string_view message) {
    log(logger, verbosity == Verbosity::note ? ORT_LOGGING_LEVEL_WARNING : ORT_LOGGING_LEVEL_INFO,
        std::string(message));
  };
  settings.threads = given.number("threads");
  settings.rules.min_nodes = given.number("min_nodes", given.number("trt_min_subgraph_size", 1));
  settings.rules.excluded =
      notation::split(given.text("excluded", given.text("trt_op_types_to_exclude")), ',');
  report_unread(given, logger);
  return settings;
}

}  // namespace ingot::ort
