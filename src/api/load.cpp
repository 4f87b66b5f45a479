#include "api/load.h"

#include <algorithm>
#include <cstring>

#include "api/describe.h"
#include "api/engine_state.h"
#include "api/resident_file.h"
#include "base/error.h"
#include "engine/checksum.h"
#include "runtime/stopwatch.h"

namespace ingot::api {
namespace {

// The device's own architecture is preferred to an older one that it can also run.
const engine::StoredPlan* plan_for(const engine::EngineFile& file, const Device& device) {
  const engine::StoredPlan* best = nullptr;
  for (const engine::StoredPlan& plan : file.manifest().plans) {
    if (!engine::is_current(plan) || !device.can_run(plan.target)) continue;
    if (plan.code_release > device.newest_code_release()) continue;
    if (best == nullptr || plan.target == device.target()) best = &plan;
  }
  return best;
}

std::string mismatch(const engine::EngineFile& file, const Device& device) {
  std::vector<std::string> targets;
  for (const engine::StoredPlan& plan : file.manifest().plans) {
    if (device.can_run(plan.target) && engine::is_current(plan)) {
      return fmt::format("{} was compiled with CUDA {}, and this driver is for CUDA {}", file.name(),
                         plan.code_release, device.newest_code_release());
    }
    if (device.can_run(plan.target)) {
      return fmt::format("{} was planned by another build of Ingot ({})", file.name(),
                         file.manifest().producer);
    }
    targets.push_back(plan.target);
  }
  return fmt::format("{} was planned for {}, and not for {}", file.name(), join(targets), device.target());
}

// The CPU reads weights in place, so they must stay, and be aligned.
engine::EngineFile with_lasting_image(const engine::EngineFile& file, Holding how) {
  if (!file.has_image()) return file.held(how);
  const Image& image = file.image();
  if (image.owner && reinterpret_cast<std::uintptr_t>(image.bytes.data()) % plan::kAlignment == 0)
    return file;
  engine::MemorySink copy(image.bytes.size());
  copy.write(image.bytes);
  return {copy.image(), file.name()};
}

// The file in the form that the device takes its weights from.
engine::EngineFile ready_for(const engine::EngineFile& file, Device& device, const Options& options) {
  const bool is_limited = room_on(device, options) != 0;
  // The CPU reads weights in place, unless a limit counts them. A GPU under a limit may stream them from the
  // host.
  const bool needs_image = device.is_host() != is_limited;
  if (options.map_files && !file.has_image()) return file.held(Holding::mapped);
  return needs_image || (device.is_host() && file.has_image()) ? with_lasting_image(file, Holding::memory)
                                                               : file;
}

class StoredWeights final : public runtime::WeightFile {
 public:
  // `stored` is of the file's manifest.
  StoredWeights(engine::EngineFile file, const engine::StoredPlan& stored, bool sparing)
      : file_(std::move(file)), extents_(stored.weights), sparing_(sparing) {}

  std::size_t offset_of(std::size_t weight) const override { return extents_[weight].offset; }
  void read(std::size_t weight, std::byte* to) const override {
    file_.read(extents_[weight].offset, {to, extents_[weight].bytes});
  }
  void read_all(const ByteSource::Visitor& visit) const override {
    file_.read_chunks(extents_, sparing_, visit);
  }

 private:
  engine::EngineFile file_;
  const std::vector<engine::Extent>& extents_;
  bool sparing_;
};

runtime::HostWeights weights_in(const engine::EngineFile& file, const engine::StoredPlan& stored,
                                bool sparing) {
  if (file.has_image()) return {file.weights(stored, sparing), file.image()};
  return {.file = std::make_shared<StoredWeights>(file, stored, sparing)};
}

// Whether the loaded weights can stand in for the file's, so that it need not be kept.
bool can_let_go(const engine::EngineFile& file, const engine::StoredPlan& stored,
                const runtime::LoadedPlan& loaded) {
  if (loaded.streams_weights()) return false;
  if (!loaded.device().is_host()) return !file.has_image() || !file.image().is_file;
  // No limit counts the rest, so it must be small.
  return !file.has_image() && bytes_beside_weights(file, stored) <= kHugePageBytes;
}

std::string summary(const LoadReport& report) {
  return fmt::format(
      "loaded in {:.1f} ms: driver {:.1f}, read {:.1f}, build {:.1f}, verify {:.1f}, upload {:.1f}, code "
      "{:.1f}",
      report.total() * 1e3, report.driver * 1e3, report.map * 1e3, report.build * 1e3, report.verify * 1e3,
      report.upload * 1e3, report.code * 1e3);
}

bool is_engine(const Source& source, const Compiler* compiler) {
  return compiler == nullptr || source.is_engine();
}

Objection objection_of(const Compiler& compiler) {
  return [&compiler](const Device& gpu) { return compiler.gpu_objection(gpu); };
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
  // The engine lies in Ingot's own cache, where nothing writes to it, so sharing needs no promise.
  Options held = options;
  held.map_files = options.map_files || options.share_weights;
  return activate(std::move(built.file), device, held, std::move(report), &compiler);
}

// Ultralytics writes the length of a JSON object, that object, and then the engine. Zero for any other file.
std::size_t start_of_wrapped_engine(const File& file) {
  std::uint32_t length = 0;
  std::array<std::byte, engine::kMagic.size()> start = {};
  if (file.size() < start.size()) return 0;
  file.read(0, start);
  std::memcpy(&length, start.data(), sizeof length);
  const std::size_t offset = sizeof length + length;
  if (start[sizeof length] != std::byte{'{'} || offset + start.size() > file.size()) return 0;
  file.read(offset, start);
  return engine::starts_like_engine(start) ? offset : 0;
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
  engine::EngineFile file = source.as_engine();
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
    return compiler != nullptr ? compiler->gpu_objection(gpu) : mismatch(file, gpu);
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

Engine activate_unplanned(const engine::EngineFile& file, Device* device, const Options& options,
                          LoadReport report, const Compiler& compiler) {
  const Holding how = holding_for({{.device = device}}, options);
  const auto state = std::make_shared<EngineState>(EngineState{with_lasting_image(file, how)});
  state->memory_limit = options.memory_limit;
  state->report = std::move(report);
  if (device == nullptr) return EngineHandle::wrap(state);
  state->device = device;
  state->variants = compiler.variants(state->file, *device, options, allowance_on(*device, options).part);
  state->inputs = state->variants->inputs();
  state->outputs = state->variants->outputs();
  return EngineHandle::wrap(state);
}

void put_on(Device& device, EngineState& state, runtime::Allowance allowance, const Options& options,
            LoadReport& report) {
  runtime::Stopwatch watch;
  if (options.share_weights && !options.map_files) fail(Code::bad_argument, "share_weights needs map_files");
  // What Ingot built, or the caller shares, is kept whole: it can then be saved whatever befalls the device.
  const bool is_lasting = state.file.has_image() && state.file.image().owner;
  const engine::EngineFile file = ready_for(state.file, device, options);
  report.map += watch.lap();

  const engine::StoredPlan* stored = plan_for(file, device);
  INGOT_ASSERT(stored != nullptr);
  plan::Plan plan = file.plan(*stored);
  const bool is_limited = room_on(device, options) != 0;
  runtime::HostWeights weights = weights_in(file, *stored, is_limited && device.is_host());
  for (std::size_t i = 0; options.share_weights && !is_limited && i < weights.addresses.size(); ++i)
    weights.checksums.push_back(engine::checksum({weights.addresses[i], plan.weight_bytes[i]}));
  report.verify = watch.lap();

  state.device = &device;
  state.loaded = std::make_shared<runtime::LoadedPlan>(runtime::Resources::of(device), std::move(plan),
                                                       std::move(weights), std::move(allowance));
  state.plan = {state.loaded, &state.loaded->plan()};
  report.upload = state.loaded->costs().upload;
  report.code = state.loaded->costs().code;

  if (file.has_image() && (!device.is_host() || is_limited)) file.image().drop_pages(file.image().bytes);
  const bool lets_go = !is_lasting && can_let_go(file, *stored, *state.loaded);
  state.file = lets_go ? resident_file(file, *stored, state.loaded) : file;
  if (state.loaded->streams_weights())
    log(options, Verbosity::note,
        "the memory limit has no room for all the weights, so each run streams them");
  log(options, Verbosity::detail, summary(report));
}

}  // namespace

Source::Source(const std::filesystem::path& path) : file(std::make_shared<File>(path)), path(path) {
  if (const std::size_t start = start_of_wrapped_engine(*file); start > 0) {
    const Array copy = Array::allocate(DType::u8, {static_cast<std::int64_t>(file->size() - start)});
    std::exchange(file, nullptr)->read(start, {copy.data, copy.bytes()});
    in_memory = {{copy.data, copy.bytes()}, copy.owner};
  }
}

Source::Source(const Bytes& bytes)
    : in_memory{{static_cast<const std::byte*>(bytes.data), bytes.size}, bytes.owner},
      stands_for(bytes.path) {}

bool Source::is_engine() const {
  if (!file) return engine::starts_like_engine(in_memory.bytes);
  std::vector<std::byte> start(std::min(file->size(), engine::kMagic.size()));
  file->read(0, start);
  return engine::starts_like_engine(start);
}

engine::EngineFile Source::as_engine() const {
  return file ? engine::EngineFile(file, name()) : engine::EngineFile(in_memory, name());
}

runtime::Allowance allowance_on(Device& device, const Options& options) {
  const std::size_t limit = own_limit(device, options);
  return {limit == 0 ? nullptr : runtime::Resources::of(device).make_part(limit)};
}

std::vector<std::string> unheeded_options(const Options& given, const engine::EngineFile& file) {
  const Options& built = file.manifest().options;
  std::vector<std::string> names;
  const auto compare = [&](const char* name, const auto& wanted, const auto& stored) {
    if (!wanted.empty() && wanted != stored) names.emplace_back(name);
  };
  compare("precision", given.precision, built.precision.empty() ? "fp32" : built.precision);
  compare("weight precision", given.weight_precision, built.weight_precision);
  compare("input formats", given.input_formats, built.input_formats);
  compare("output formats", given.output_formats, built.output_formats);
  compare("nodes in FP32", given.keep_fp32, built.keep_fp32);
  const bool wants_any_state = given.state.contains("") && !built.state.empty();
  if (!wants_any_state) compare("state", given.state, built.state);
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
                const Compiler* compiler, std::optional<runtime::Allowance> allowance) {
  if (file.manifest().plans.empty()) {
    INGOT_ASSERT(compiler != nullptr);
    return activate_unplanned(file, device, options, std::move(report), *compiler);
  }
  if (device == nullptr && !engine::is_current(file.manifest().plans.front())) {
    INGOT_ASSERT(compiler != nullptr);
    file = compiler->replan(file, planned_targets(file), options).file;
  }
  const auto state = std::make_shared<EngineState>(EngineState{std::move(file)});
  state->memory_limit = options.memory_limit;
  if (device == nullptr) {
    state->file = with_lasting_image(state->file, holding_for({}, options));
    state->plan = std::make_shared<plan::Plan>(state->file.plan(state->file.manifest().plans.front()));
  } else {
    put_on(*device, *state, allowance ? *std::move(allowance) : allowance_on(*device, options), options,
           report);
    // A variant would not know the caches' form.
    if (compiler != nullptr && state->plan->caches.empty())
      state->detours = compiler->variants(state->file, *device, options, state->loaded->own_resources());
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
          ? source.as_engine()
          : compiler->compile(source, resolve_targets(options, objection_of(*compiler)), options).file;
  // A model has just been built for its shapes.
  const bool takes_shapes = source.is_engine() && !options.profiles.empty();
  if (source.is_engine()) note_unheeded(options, file);
  EngineInfo info = describe_file(file, takes_shapes ? options.profiles.front() : Profile());
  if (compiler != nullptr && std::ranges::none_of(info.plans, &PlanInfo::is_current))
    compiler->declare_ports(file, info);
  return info;
}

}  // namespace ingot::api
