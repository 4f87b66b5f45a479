#include "builder/compilation.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "api/describe.h"
#include "api/states.h"
#include "base/error.h"
#include "builder/cache.h"
#include "builder/calibration/calibrate.h"
#include "builder/formats.h"
#include "builder/rows.h"
#include "builder/weights/packing.h"
#include "builder/weights/recipes.h"
#include "builder/weights/tensor_writer.h"
#include "cpu/compile/backend.h"
#include "cuda/backend.h"
#include "engine/plan_codec.h"
#include "engine/writer.h"
#include "runtime/budget.h"
#include "runtime/footprint.h"
#include "runtime/resources.h"

namespace ingot::builder {

std::string objection_to_compiling(const std::string& target, const Device* gpu) {
  if (std::string reason; !cuda::compiler_available(&reason, target)) return reason;
  const int release = cuda::compiler_release(target).first;
  if (gpu == nullptr || release <= gpu->newest_code_release()) return {};
  return fmt::format(
      "NVRTC {0} makes code that this driver for CUDA {1} cannot load; `pip install "
      "nvidia-cuda-nvrtc-cu{1}`, or "
      "update the driver",
      release, gpu->newest_code_release());
}

namespace {

// The most that tuning may use, or 0 for no bound.
std::size_t make_room_to_tune(const api::Target& target, const Options& options) {
  const std::size_t room = target.device == nullptr ? 0 : api::room_on(*target.device, options);
  if (room == 0) return 0;
  runtime::Resources::of(*target.device).trim();
  return std::max(room, runtime::kHeadroom + 1) - runtime::kHeadroom;
}

std::unique_ptr<Backend> make_backend(const api::Target& target, const Options& options,
                                      const plan::Plan* earlier, const std::function<void()>& drop_pages) {
  const DType precision = parse_precision(options.precision);
  if (target.device != nullptr && target.device->is_host())
    return cpu::make_backend(precision, options.keep_fp32, drop_pages);
  if (const std::string reason = objection_to_compiling(target.name, target.device); !reason.empty()) {
    fail(Code::no_device, "cannot compile for {}: {}", target.name, reason);
  }
  if (const std::string advice = cuda::compiler_advice(target.name); !advice.empty())
    api::log(options, code_type(options.precision) ? Verbosity::note : Verbosity::detail, advice);
  return cuda::make_backend({.target = target.name,
                             .tuning_device = target.ordinal,
                             .precision = precision,
                             .effort = options.effort,
                             .memory_limit = make_room_to_tune(target, options),
                             .cache_folder = kernel_cache_folder(),
                             .progress = options.progress,
                             .tf32 = options.precision == "tf32",
                             .earlier = earlier});
}

std::optional<plan::Plan> plan_in(const engine::EngineFile* file, const api::Target& target) {
  if (file == nullptr) return std::nullopt;
  for (const engine::StoredPlan& stored : file->manifest().plans) {
    if (stored.target == target.name && engine::is_current(stored)) return file->plan(stored);
  }
  return std::nullopt;
}

std::optional<Quantization> quantization_of(const Options& options) {
  const std::optional<DType> type = code_type(options.precision);
  if (!type) return std::nullopt;
  return Quantization{*type, options.calibration.ranges,
                      objection_to_layers(options.keep_fp32, options.calibration.float_layers)};
}

bool is_quantized(const plan::Plan& plan) {
  for (const plan::Block& block : plan.blocks) {
    for (const plan::Stage& stage : block.stages) {
      if (std::ranges::any_of(stage.steps, &plan::Step::is_quantized)) return true;
    }
  }
  return false;
}

bool takes_typical_sizes(const plan::Plan& plan) {
  const plan::Block& main = plan.blocks.front();
  return runtime::passes_checks(main, main.stages.front(),
                                runtime::all_slots(main, runtime::typical_symbols(plan)));
}

// The process's limit is checked by the load, but on the host it bounds the build too.
void check_room(const CompiledPlan& compiled, Device& device, const Options& options) {
  const std::size_t limit =
      device.is_host() ? api::room_on(device, options) : api::own_limit(device, options);
  if (limit == 0) return;
  runtime::SmallestLimits smallest = runtime::smallest_limits(compiled.plan, device.is_host());
  if (device.is_host()) {
    for (const Value weight : compiled.weights)
      smallest.to_build = std::max(smallest.to_build, runtime::kHeadroom + bytes_to_pack(weight));
  }
  const std::size_t others =
      limit == api::own_limit(device, options) ? 0 : runtime::Resources::of(device).tightest_bound().held;
  runtime::check_limit(smallest, limit + others, others);
}

// Now, and not when the engine is first loaded.
void check_states(const plan::Plan& plan, const Options& options) {
  if (options.state.empty()) return;
  const plan::Block& main = plan.blocks.front();
  api::state_layouts(options, api::describe_ports(plan, main.inputs), api::describe_ports(plan, main.outputs),
                     &plan);
}

// INGOT_DUMP_IR names the pass after which to print the graph, or is 1 for all of them.
void dump_if_asked(std::string_view pass, const Graph& graph) {
  const char* wanted = std::getenv("INGOT_DUMP_IR");
  if (wanted == nullptr || (pass != wanted && std::string_view(wanted) != "1")) return;
  fmt::print(stderr, "---- after {}\n{}\n", pass, to_string(graph));
}

}  // namespace

Compilation::Compilation(SourceModel model, const std::vector<api::Target>& targets, const Options& options,
                         const engine::EngineFile* earlier)
    : options_(options), needs_file_(api::is_limited_on_host(targets, options)) {
  if (options.effort < 0 || options.effort > 3) {
    fail(Code::bad_argument, "the effort is {}, but must be from 0 to 3", options.effort);
  }
  parse_precision(options.precision);
  const auto state =
      options.state.empty()
          ? options.state
          : api::paired_states(options.state, described(onnx::declared_inputs(model.proto()), {}),
                               described(onnx::declared_outputs(model.proto()), {}));
  try {
    if (earlier == nullptr) calibrate(model, targets, options_);
    if (earlier != nullptr) model = with_packed_weights(model, options);
    options_.state = state;
    parts_.drop_pages = model.page_dropper();
    for (const api::Target& target : targets) {
      if (options.progress) options.progress("reading the model", 0, 1);
      const std::optional<plan::Plan> tuned = plan_in(earlier, target);
      add_plan(model.import(options_), target, tuned ? &*tuned : nullptr);
    }
  } catch (const onnx::NeedsInputs& reason) {
    if (options.calibration.next) fail(Code::unsupported, "{}, so it cannot be calibrated", reason.what());
    if (!options.weight_precision.empty())
      fail(Code::unsupported, "{}, so its weights cannot be packed", reason.what());
    api::log(options, Verbosity::note,
             fmt::format("{}; so the engine is specialised on its inputs as it runs, which needs libingot",
                         reason.what()));
  }
  options_.state = state;
  for (const CompiledPlan& compiled : plans_) check_states(compiled.plan, options_);
  parts_ = model.parts();
  metadata_ = options_.metadata;
  metadata_.merge(model.metadata());
}

Compilation::Compilation(std::unique_ptr<Graph> graph, const api::Target& target, const Options& options)
    : options_(options), needs_file_(api::is_limited_on_host({target}, options)) {
  options_.state.clear();
  add_plan(std::move(graph), target);
}

void Compilation::add_plan(std::unique_ptr<Graph> graph, const api::Target& target,
                           const plan::Plan* earlier) {
  dump_if_asked("import", *graph);
  for (const std::string& name : options_.calibration.float_layers) {
    if (!graph->has_origin(name))
      fail(Code::bad_argument,
           "the model has no node '{}' to leave in float; `ingot inspect` lists each step's nodes", name);
  }
  const int row_symbol = independent_rows(*graph);
  const std::unique_ptr<Backend> backend = make_backend(target, options_, earlier, parts_.drop_pages);
  backend->scratch_limit = options_.scratch_limit;
  const auto note_copies = [&](std::string_view reason) {
    api::log(options_, Verbosity::note, fmt::format("each run will copy the caches: {}", reason));
  };
  plans_.push_back(compile(*graph, *backend,
                           {.precision = parse_precision(options_.precision),
                            .keep_f32 = options_.keep_fp32,
                            .quantization = quantization_of(options_),
                            .progress = options_.progress,
                            .after_pass = dump_if_asked,
                            .states = options_.state,
                            .on_copied_caches = note_copies}));
  plan::Plan& plan = plans_.back().plan;
  plan.row_symbol = row_symbol;
  if (code_type(options_.precision) && !is_quantized(plan)) {
    api::log(options_, Verbosity::note,
             fmt::format("no layer runs in {} on {}; `ingot inspect` gives each one's reason",
                         options_.precision, target.name));
  }
  if (plan.was_timed && options_.effort > 0 && !takes_typical_sizes(plan)) {
    api::log(options_, Verbosity::note,
             "no kernel was timed, since the model refuses the sizes to tune for; give ones that it takes "
             "with --shape");
  }
  if (target.device != nullptr) check_room(plans_.back(), *target.device, options_);
  graphs_.push_back(std::move(graph));
}

void Compilation::write(engine::Sink& sink) const {
  engine::EngineWriter writer(sink);
  TensorWriter tensors(writer, parts_.drop_pages, needs_file_);
  engine::Manifest manifest = {.producer = version(), .options = options_, .metadata = metadata_};

  std::map<std::string, engine::Recipe> recipes;
  for (const CompiledPlan& compiled : plans_) {
    const engine::StoredPlan& stored = manifest.plans.emplace_back(
        engine::StoredPlan{compiled.plan.target, std::string(engine::compiler_id()),
                           writer.append(engine::encode_plan(compiled.plan)),
                           tensors.append_all(compiled, options_.progress), compiled.plan.code_release});
    const std::set<std::string> shared = quantized_and_shared(compiled.weights);
    for (std::size_t i = 0; i < stored.weights.size(); ++i) {
      for (engine::Recipe& recipe : recipes_in(compiled.weights[i], parse_precision(options_.precision))) {
        if (size_of(recipe.dtype) == 1 && shared.contains(recipe.initializer)) continue;
        recipe.offset = stored.weights[i].offset;
        const auto [best, is_new] = recipes.try_emplace(recipe.initializer, recipe);
        if (size_of(recipe.dtype) > size_of(best->second.dtype)) best->second = std::move(recipe);
      }
    }
  }

  // What no weight gives back is stored as it is, after the weights, where a load never touches it.
  for (const auto& [name, array] : parts_.initializers) {
    const auto packed = recipes.find(name);
    manifest.recipes.push_back(packed != recipes.end() ? packed->second
                                                       : engine::Recipe{name, tensors.append(array).offset,
                                                                        array.dtype, array.shape});
  }
  manifest.source = writer.append(parts_.onnx);
  writer.finish(std::move(manifest));
}

Image Compilation::to_image() const {
  if (needs_file_) {
    engine::FileSink sink(std::filesystem::temp_directory_path() / "ingot.engine");
    write(sink);
    return sink.map();
  }
  std::size_t bytes = parts_.onnx.size();
  for (const auto& [name, array] : parts_.initializers) bytes += array.bytes();
  engine::MemorySink sink(2 * bytes * plans_.size());
  write(sink);
  return sink.image();
}

}  // namespace ingot::builder
