#include "api/load.h"

#include <algorithm>

#include "api/describe.h"
#include "api/engine_state.h"
#include "base/error.h"
#include "runtime/stopwatch.h"

namespace ingot::api {
namespace {

// The device's own architecture is preferred to an older one that it can also run.
const engine::StoredPlan* plan_for(const engine::EngineFile& file, const Device& device) {
  const engine::StoredPlan* best = nullptr;
  for (const engine::StoredPlan& plan : file.manifest().plans) {
    if (!engine::is_current(plan) || !device.can_run(plan.target)) continue;
    if (best == nullptr || plan.target == device.target()) best = &plan;
  }
  return best;
}

std::string mismatch(const engine::EngineFile& file, const Device& device) {
  std::vector<std::string> targets;
  for (const engine::StoredPlan& plan : file.manifest().plans) {
    if (device.can_run(plan.target)) {
      return fmt::format("{} was planned by another build of Ingot ({})", file.name(),
                         file.manifest().producer);
    }
    targets.push_back(plan.target);
  }
  return fmt::format("{} was planned for {}, and not for {}", file.name(), join(targets), device.target());
}

// The CPU reads weights in place, so they must stay, and be aligned.
engine::EngineFile with_lasting_image(engine::EngineFile file) {
  const Image& image = file.image();
  if (image.owner && reinterpret_cast<std::uintptr_t>(image.bytes.data()) % plan::kAlignment == 0)
    return file;
  engine::MemorySink copy(image.bytes.size());
  copy.write(image.bytes);
  return {copy.image(), file.name()};
}

std::string summary(const LoadReport& report) {
  return fmt::format(
      "loaded in {:.1f} ms: driver {:.1f}, map {:.1f}, build {:.1f}, verify {:.1f}, upload {:.1f}, code "
      "{:.1f}",
      report.total() * 1e3, report.driver * 1e3, report.map * 1e3, report.build * 1e3, report.verify * 1e3,
      report.upload * 1e3, report.code * 1e3);
}

bool is_engine(const Source& source, const Compiler* compiler) {
  return compiler == nullptr || engine::starts_like_engine(source.image.bytes);
}

Objection objection_of(const Compiler& compiler) {
  return [&compiler](const Device&) { return compiler.gpu_objection(); };
}

Engine load_model(const Source& source, const Options& options, const Compiler& compiler) {
  runtime::Stopwatch watch;
  LoadReport report;
  const std::vector<Target> targets = resolve_targets(options, objection_of(compiler));
  Device* device = first_present(targets).device;
  report.driver = watch.lap();
  Compiler::Result built = compiler.compile(source, targets, options);
  report.build = watch.lap();
  report.cache_miss = std::move(built.cache_miss);
  return activate(std::move(built.file), device, options, std::move(report), &compiler);
}

void note_unheeded(const Options& given, const engine::EngineFile& file) {
  const std::vector<std::string> names = unheeded_options(given, file);
  if (names.empty()) return;
  log(given, Verbosity::note,
      fmt::format("{} is an engine, and keeps the {} that it was built with", file.name(),
                  join(names, " and ")));
}

Engine load_engine(const Source& source, const Options& options, const Compiler* compiler) {
  runtime::Stopwatch watch;
  LoadReport report;
  engine::EngineFile file(source.image, source.name());
  report.map = watch.lap();
  note_unheeded(options, file);
  const bool is_planned = !file.manifest().plans.empty();
  if (!is_planned && compiler == nullptr) {
    fail(Code::bad_engine,
         "{} is specialised on its inputs as it runs, and libingot_runtime cannot compile; link libingot",
         file.name());
  }
  const std::vector<Target> targets = resolve_targets(options, [&](const Device& gpu) -> std::string {
    if (plan_for(file, gpu) != nullptr) return {};
    return compiler != nullptr ? compiler->gpu_objection() : mismatch(file, gpu);
  });
  const Target& target = first_present(targets);
  report.driver = watch.lap();

  if (is_planned && plan_for(file, *target.device) == nullptr) {
    const std::string cause = mismatch(file, *target.device);
    if (compiler == nullptr) {
      fail(Code::bad_engine,
           "{}, and libingot_runtime cannot compile; run `ingot build` on this engine with `--device {}`, or "
           "link libingot",
           cause, target.name);
    }
    Compiler::Result rebuilt = compiler->replan(file, {target}, options);
    if (!rebuilt.cache_miss.empty()) {
      log(options, Verbosity::note, cause + ", so it was planned again from the model inside it");
      report.cache_miss = cause;
    }
    file = std::move(rebuilt.file);
    report.build = watch.lap();
  }
  return activate(std::move(file), target.device, options, std::move(report), compiler);
}

Engine activate_unplanned(engine::EngineFile file, Device* device, const Options& options, LoadReport report,
                          const Compiler& compiler) {
  const auto state = std::make_shared<EngineState>(EngineState{with_lasting_image(std::move(file))});
  state->memory_limit = options.memory_limit;
  state->report = std::move(report);
  if (device == nullptr) return EngineHandle::wrap(state);
  state->device = device;
  state->variants = compiler.variants(state->file, *device, options);
  state->inputs = state->variants->inputs();
  state->outputs = state->variants->outputs();
  return EngineHandle::wrap(state);
}

}  // namespace

Source::Source(const std::filesystem::path& path) : image(map_file(path)), path(path) {}

Source::Source(const Bytes& bytes)
    : image{{static_cast<const std::byte*>(bytes.data), bytes.size}, bytes.owner}, stands_for(bytes.path) {}

std::vector<std::string> unheeded_options(const Options& given, const engine::EngineFile& file) {
  const Options& built = file.manifest().options;
  std::vector<std::string> names;
  const auto compare = [&](const char* name, const auto& wanted, const auto& stored) {
    if (!wanted.empty() && wanted != stored) names.emplace_back(name);
  };
  compare("precision", given.precision, built.precision.empty() ? "fp32" : built.precision);
  compare("input formats", given.input_formats, built.input_formats);
  compare("output formats", given.output_formats, built.output_formats);
  compare("nodes in FP32", given.keep_fp32, built.keep_fp32);
  return names;
}

std::vector<Target> planned_targets(const engine::EngineFile& file) {
  std::vector<Target> targets;
  for (const engine::StoredPlan& plan : file.manifest().plans) {
    targets.push_back(plan.target == "cpu" ? resolve_targets({.device = "cpu"}).front()
                                           : Target{plan.target});
  }
  return targets;
}

Engine activate(engine::EngineFile file, Device* device, const Options& options, LoadReport report,
                const Compiler* compiler) {
  if (file.manifest().plans.empty()) {
    INGOT_ASSERT(compiler != nullptr);
    return activate_unplanned(std::move(file), device, options, std::move(report), *compiler);
  }
  if (device == nullptr && !engine::is_current(file.manifest().plans.front())) {
    INGOT_ASSERT(compiler != nullptr);
    file = compiler->replan(file, planned_targets(file), options).file;
  }
  runtime::Stopwatch watch;
  if (device != nullptr && device->is_host()) file = with_lasting_image(std::move(file));
  report.map += watch.lap();

  const auto state = std::make_shared<EngineState>(EngineState{std::move(file)});
  state->memory_limit = options.memory_limit;
  if (device == nullptr) {
    state->plan = std::make_shared<plan::Plan>(state->file.plan(state->file.manifest().plans.front()));
  } else {
    const engine::StoredPlan* stored = plan_for(state->file, *device);
    INGOT_ASSERT(stored != nullptr);
    state->device = device;
    plan::Plan plan = state->file.plan(*stored);
    const bool is_limited = room_on(*device, options) != 0;
    runtime::HostWeights weights = {state->file.weights(*stored, is_limited && device->is_host()),
                                    state->file.image()};
    report.verify = watch.lap();
    state->loaded = std::make_shared<runtime::LoadedPlan>(runtime::Resources::of(*device), std::move(plan),
                                                          std::move(weights), own_limit(*device, options));
    state->plan = {state->loaded, &state->loaded->plan()};
    report.upload = state->loaded->costs().upload;
    report.code = state->loaded->costs().code;
    if (!device->is_host() || is_limited) state->file.image().drop_pages(state->file.image().bytes);
    if (state->loaded->streams_weights()) {
      log(options, Verbosity::note,
          "the memory limit has no room for all the weights, so each run streams them");
    }
    log(options, Verbosity::detail, summary(report));
  }
  if (!state->file.image().owner) {
    state->info = describe_file(state->file);
    state->file.forget_image();
  }
  state->inputs = describe_ports(*state->plan, state->plan->blocks.front().inputs);
  state->outputs = describe_ports(*state->plan, state->plan->blocks.front().outputs);
  state->report = std::move(report);
  return EngineHandle::wrap(state);
}

Engine load(const Source& source, const Options& options, const Compiler* compiler) {
  return is_engine(source, compiler) ? load_engine(source, options, compiler)
                                     : load_model(source, options, *compiler);
}

EngineInfo inspect(const Source& source, const Options& options, const Compiler* compiler) {
  const engine::EngineFile file =
      is_engine(source, compiler)
          ? engine::EngineFile(source.image, source.name())
          : compiler->compile(source, resolve_targets(options, objection_of(*compiler)), options).file;
  EngineInfo info = describe_file(file);
  if (compiler != nullptr && std::ranges::none_of(info.plans, &PlanInfo::is_current))
    compiler->declare_ports(file, info);
  return info;
}

}  // namespace ingot::api
