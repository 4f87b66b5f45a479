#include "trtexec/building.h"

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "ingot/build.h"
#include "ingot/caffe.h"
#include "ingot/files.h"
#include "ingot/operator.h"
#include "notation/notation.h"
#include "trtexec/build_options.h"
#include "trtexec/log.h"

namespace ingot::trtexec {
namespace {

Outline outline_of(const Network& network) {
  Outline outline = {.nodes = network.nodes()};
  for (const std::string& name : network.inputs()) outline.inputs.push_back(network.info(name));
  for (const std::string& name : network.outputs()) outline.outputs.push_back(network.info(name));
  return outline;
}

// Scripts look for the file, and pass it on. One that is there may be TensorRT's own, and is left as it is.
void write_timing_cache(const std::string& path) {
  const std::string note = fmt::format("Ingot keeps its kernel timings in {}", cache_folder().string());
  inform("{}, and not in --timingCacheFile", note);
  if (std::error_code error; std::filesystem::exists(path, error)) return;
  if (!(std::ofstream(path) << note << std::endl)) warn("cannot write the timing cache '{}'", path);
}

template <class Model>
Engine build_engine(const Model& model, const Flags& flags) {
  Options options = loading_options(flags);
  add_build_options(options, flags, outline_of(Network(model)));
  const auto start = std::chrono::steady_clock::now();
  Engine engine = build(model, options);
  inform("Engine built in {:g} sec.",
         std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  if (flags.has("timingCacheFile")) write_timing_cache(flags.text("timingCacheFile"));
  if (flags.has("saveEngine")) engine.save(flags.text("saveEngine"));
  return engine;
}

// The flags that name files, with each file.
std::vector<std::pair<std::string, std::filesystem::path>> files_read(const Flags& flags) {
  std::vector<std::pair<std::string, std::filesystem::path>> files;
  for (const char* flag :
       {"onnx", "deploy", "model", "loadEngine", "calib", "plugins", "staticPlugins", "dynamicPlugins"}) {
    for (const std::string& path : flags.all(flag)) files.emplace_back(flag, path);
  }
  for (const auto& [input, path] : notation::parse_named(flags.list("loadInputs")))
    files.emplace_back("loadInputs", path);
  if (flags.has("onnx")) {
    for (const std::filesystem::path& path : weight_files_of(flags.text("onnx")))
      files.emplace_back("onnx", path);
  }
  return files;
}

void check_written_files(const Flags& flags) {
  std::vector<std::pair<std::string, std::filesystem::path>> taken = files_read(flags);
  for (const char* written :
       {"saveEngine", "exportTimes", "exportOutput", "exportProfile", "exportLayerInfo"}) {
    if (!flags.has(written)) continue;
    const std::filesystem::path path = flags.text(written);
    for (const auto& [flag, other] : taken) {
      if (std::error_code missing; path == other || std::filesystem::equivalent(path, other, missing))
        refuse("--{} would replace a file of --{}; give it another name", written, flag);
    }
    taken.emplace_back(written, path);
  }
}

void check_combinations(const Flags& flags) {
  const int sources = int{flags.has("onnx")} + int{flags.has("deploy")};
  if (sources == 0 && !flags.has("loadEngine"))
    refuse("Model missing or format not recognized: give --onnx, --deploy or --loadEngine");
  if (sources > 1) refuse("give either --onnx or --deploy");
  if (flags.has("loadEngine") && flags.has("saveEngine"))
    refuse("Incompatible load and save engine options selected");
  if (flags.has("onnx") && (flags.has("batch") || flags.has("maxBatch")))
    refuse("--batch and --maxBatch are not for ONNX models; use --shapes");
  if (flags.text("runtimePlatform", "SameAsBuild") != "SameAsBuild")
    refuse("--runtimePlatform={}: Ingot runs on Linux alone", flags.text("runtimePlatform"));
  if (flags.integer("useDLACore", -1, -1) >= 0) {
    if (!flags.has("allowGPUFallback"))
      refuse("Ingot has no DLA back end; add --allowGPUFallback to run on the GPU");
    warn("Ingot has no DLA back end, so every layer falls back to the GPU");
  } else if (flags.has("allowGPUFallback")) {
    warn("--allowGPUFallback has no effect without --useDLACore");
  }
}

}  // namespace

Options loading_options(const Flags& flags) {
  Options options;
  if (const char* chosen = std::getenv("INGOT_DEVICE"); chosen != nullptr && *chosen != '\0')
    options.device = chosen;
  if (flags.text("device") == "cpu") {
    options.device = "cpu";
  } else if (const int gpu = flags.integer("device", 0); gpu > 0) {
    options.device = fmt::format("cuda:{}", gpu);
  }
  options.log = [is_verbose = flags.has("verbose")](Verbosity verbosity, std::string_view message) {
    if (verbosity == Verbosity::note || is_verbose)
      log(verbosity == Verbosity::note ? 'W' : 'V', fmt::format("[TRT] {}", message));
  };
  return options;
}

Engine get_engine(const Flags& flags) {
  check_combinations(flags);
  check_written_files(flags);
  for (const char* flag : {"plugins", "staticPlugins", "dynamicPlugins"}) {
    for (const std::string& library : flags.all(flag)) load_operators(library);
  }
  if (flags.has("loadEngine")) {
    Engine engine = load(std::filesystem::path(flags.text("loadEngine")), loading_options(flags));
    inform("Engine deserialized in {:g} sec.", engine.load_report().total());
    return engine;
  }
  if (flags.has("onnx")) return build_engine(std::filesystem::path(flags.text("onnx")), flags);
  if (!flags.has("model")) warn("there is no --model, so the weights are random");
  return build_engine(caffe_to_onnx(std::filesystem::path(flags.text("deploy")), flags.text("model"),
                                    notation::split(flags.list("output"), ',')),
                      flags);
}

Engine within_budget(const Engine& engine, const Flags& flags) {
  const std::string text = flags.text("weightStreamingBudget", "-2");
  if (text == "-1" || text == "-2") return engine;
  const MemoryNeed need = engine.memory();
  const auto weights = static_cast<double>(need.weights);
  const double budget =
      text.ends_with('%')
          ? parse_real(text.substr(0, text.size() - 1), "weightStreamingBudget") / 100 * weights
          : parse_bytes(text, 1, "weightStreamingBudget");
  if (budget >= weights) return engine;

  // Weights stream from a file, which may lose its name once it is mapped.
  const std::filesystem::path file =
      std::filesystem::temp_directory_path() / fmt::format("trtexec-{}.engine", getpid());
  engine.save(file);
  const std::shared_ptr<void> remover(nullptr, [&](void*) { std::remove(file.c_str()); });
  // Ingot's limit is on all of an engine's memory, and must leave room for its largest weight.
  Options options = loading_options(flags);
  for (double room = std::max(budget, 1e6); room < weights; room *= 2) {
    options.memory_limit = fmt::format("{:.0f}", room + static_cast<double>(need.total() - need.weights));
    try {
      return load(file, options);
    } catch (const Error& error) {
      if (error.code() != Code::out_of_memory) throw;
    }
  }
  warn("the weights are too few to gain from streaming, and stay on the device");
  return engine;
}

}  // namespace ingot::trtexec
