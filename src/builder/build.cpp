// The entry points of libingot. Those of libingot_runtime are in deploy/load.cpp.
#include "ingot/build.h"

#include <algorithm>

#include "api/load.h"
#include "base/error.h"
#include "builder/cache.h"
#include "builder/compilation.h"
#include "builder/compiler.h"
#include "builder/formats.h"
#include "builder/variants.h"
#include "engine/file_name.h"
#include "runtime/stopwatch.h"

namespace ingot {
namespace {

using builder::Compilation;
using builder::SourceModel;

// The caller's options, with those that shape the model as the engine was built. Its weights may have been
// narrowed for good, so they cannot be chosen again.
Options as_built(const engine::EngineFile& file, const Options& given) {
  Options options = file.manifest().options;
  options.device = given.device;
  options.memory_limit = given.memory_limit;
  options.progress = given.progress;
  options.log = given.log;
  options.map_files = given.map_files;
  options.share_weights = given.share_weights;
  return options;
}

// For a build from an engine, which may be tuned anew but keeps its arithmetic.
Options as_retuned(const engine::EngineFile& file, const Options& given) {
  Options options = as_built(file, given);
  Options unchangeable = given;
  unchangeable.state.clear();
  std::vector<std::string> fixed = api::unheeded_options(unchangeable, file);
  const Calibration& calibration = given.calibration;
  if (calibration.next || calibration.max_error != 0 || !calibration.ranges.empty() ||
      !calibration.float_layers.empty()) {
    fixed.emplace_back("calibration");
  }
  if (!fixed.empty()) {
    fail(Code::bad_argument,
         "{} is an engine, and keeps the {} that it was built with; to choose again, build from the model",
         file.name(), join(fixed, " and "));
  }
  if (!given.state.empty()) options.state = given.state;
  if (!given.profiles.empty()) options.profiles = given.profiles;
  if (given.effort != Options().effort) options.effort = given.effort;
  if (given.scratch_limit != 0) options.scratch_limit = given.scratch_limit;
  for (const auto& [key, value] : given.metadata) options.metadata[key] = value;
  return options;
}

class CachingCompiler final : public api::Compiler {
 public:
  std::string gpu_objection(const Device& gpu) const override {
    return builder::objection_to_compiling(gpu.target(), &gpu);
  }

  Result compile(const api::Source& source, const std::vector<api::Target>& targets,
                 const Options& options) const override {
    const Holding how = api::holding_for(targets, options);
    SourceModel model = SourceModel::outline(source, how);
    const SourceModel outline = model;
    return builder::build_or_load(outline.proto(), outline.content_hash(), targets, options, [&] {
      model.read_data(source, how);
      return Compilation(model, targets, options);
    });
  }

  Result replan(const engine::EngineFile& file, const std::vector<api::Target>& targets,
                const Options& given) const override {
    const Options options = as_built(file, given);
    return builder::build_or_load(*builder::stored_model(file), file.fingerprint(), targets, options, [&] {
      return Compilation(SourceModel(file, api::holding_for(targets, options)), targets, options);
    });
  }

  void declare_ports(const engine::EngineFile& file, EngineInfo& info) const override {
    const auto model = builder::stored_model(file);
    const Options& options = file.manifest().options;
    info.inputs = builder::described(onnx::declared_inputs(*model), options.input_formats);
    info.outputs = builder::described(onnx::declared_outputs(*model), options.output_formats);
  }

  std::unique_ptr<api::Variants> variants(const engine::EngineFile& file, Device& device,
                                          const Options& given,
                                          std::shared_ptr<runtime::Resources> part) const override {
    return builder::variants_of(file, device, as_built(file, given), std::move(part));
  }
};

const CachingCompiler kCompiler;

// Compiles a model, or the one inside an engine, and hands the result to `use`.
void compile_anew(const api::Source& source, const Options& given,
                  const std::function<void(const Compilation&, const std::vector<api::Target>&)>& use) {
  std::optional<engine::EngineFile> file;
  if (source.is_engine()) file = source.as_engine();
  const Options options = file ? as_retuned(*file, given) : given;
  const auto targets =
      api::resolve_targets(options, [](const Device& gpu) { return kCompiler.gpu_objection(gpu); });
  const Holding how = api::holding_for(targets, options);
  const SourceModel model = file ? SourceModel(*file, how) : SourceModel(source, how);
  use(Compilation(model, targets, options), targets);
  if (std::any_of(targets.begin(), targets.end(),
                  [](const api::Target& target) { return target.name != "cpu"; })) {
    builder::bound_cache(options);  // It has gained kernels.
  }
}

Engine build_and_load(const api::Source& source, const Options& options) {
  const runtime::Stopwatch watch;
  Image image;
  Device* device = nullptr;
  compile_anew(source, options, [&](const Compilation& compilation, const std::vector<api::Target>& targets) {
    image = compilation.to_image();
    for (const api::Target& target : targets) device = device != nullptr ? device : target.device;
  });
  return api::activate({image, "the engine"}, device, options, {.build = watch.seconds()}, &kCompiler);
}

}  // namespace

const api::Compiler& builder::compiler() { return kCompiler; }

Engine build(const std::filesystem::path& model, const Options& options) try {
  return build_and_load(builder::open_source(model, options), options);
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

Engine build(const Bytes& model, const Options& options) try {
  return build_and_load(api::Source(model), options);
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

void build_file(const std::filesystem::path& model, const std::filesystem::path& engine,
                const Options& options) try {
  const api::Source source = builder::open_source(model, options);
  engine::check_name_for_engine(engine);
  engine::FileSink sink(engine);  // First, so that a bad path costs no build.
  compile_anew(source, options,
               [&](const Compilation& compilation, const auto&) { compilation.write(sink); });
  sink.commit();
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

Engine load(const std::filesystem::path& path, const Options& options) try {
  return api::load(builder::open_source(path, options), options, &kCompiler);
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

Engine load(const Bytes& bytes, const Options& options) try {
  return api::load(api::Source(bytes), options, &kCompiler);
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

EngineInfo inspect(const std::filesystem::path& path, const Options& options) try {
  return api::inspect(builder::open_source(path, options), options, &kCompiler);
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

}  // namespace ingot
