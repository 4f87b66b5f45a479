#include "trtexec/build_options.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "notation/calibration_cache.h"
#include "trtexec/log.h"
#include "trtexec/tensors.h"

namespace ingot::trtexec {
namespace {

// ---- Shapes

// The sizes that no flag gives are those of the same name in another input, or else 1.
void add_missing_shapes(Profile& profile, const std::vector<TensorInfo>& inputs, std::int64_t batch) {
  std::set<std::string> known;
  for (const TensorInfo& input : inputs) {
    if (profile.contains(input.name)) known.insert(input.axes.begin(), input.axes.end());
  }
  known.erase("?");
  for (const TensorInfo& input : inputs) {
    if (profile.contains(input.name)) continue;
    Shape shape = input.shape;
    bool is_open = false;
    bool is_shared = false;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] >= 0) continue;
      (known.contains(input.axes[axis]) ? is_shared : is_open) = true;
      shape[axis] = axis == 0 && batch > 0 ? batch : 1;
    }
    if (!is_open || is_shared) continue;
    profile[input.name] = shape;
    if (batch > 0) continue;
    warn(
        "Dynamic dimensions required for input: {}, but no shapes were provided. Automatically overriding "
        "shape to: {}",
        input.name, dimensions_of(shape));
  }
}

void add_profiles(Options& options, const Flags& flags, const std::vector<TensorInfo>& inputs) {
  const int batch = flags.has("deploy") ? flags.integer("maxBatch", flags.integer("batch", 1, 1), 1) : 0;
  const notation::Named<Shape> run = shapes_for(flags.list("shapes"), inputs);
  for (int number = 0; number < flags.profile_count(); ++number) {
    const auto lowest = shapes_for(flags.list("minShapes", number), inputs);
    const auto typical = shapes_for(flags.list("optShapes", number), inputs);
    const auto highest = shapes_for(flags.list("maxShapes", number), inputs);
    Profile& profile = options.profiles.emplace_back();
    for (const TensorInfo& input : inputs) {
      const Shape* min = notation::find(lowest, input.name);
      const Shape* opt = notation::find(typical, input.name);
      const Shape* max = notation::find(highest, input.name);
      if (min == nullptr && opt == nullptr && max == nullptr) opt = notation::find(run, input.name);
      if (min == nullptr && opt == nullptr && max == nullptr) continue;
      const ShapeRange range = notation::complete_range(min, opt, max);
      if (gives_elements(range.opt, input)) {
        options.metadata.emplace(elements_key(input.name), dimensions_of(range.opt));
      } else {
        profile[input.name] = range;
      }
    }
    add_missing_shapes(profile, inputs, batch);
  }
}

// ---- Formats

// Another form serves for timing, but a program or a file would be misread in it.
void keep_own_form(const Flags& flags, const std::string& given, const TensorInfo& tensor) {
  for (const char* flag : {"saveEngine", "loadInputs", "exportOutput", "dumpOutput"}) {
    if (flags.has(flag)) {
      refuse(
          "Ingot cannot take '{}' as {}, which --{} would rely on; give a float or uint8 type, as chw or hwc",
          tensor.name, given, flag);
    }
  }
  warn("Ingot cannot take '{}' as {}, and times it as the model has it", tensor.name, given);
}

// Ingot's words for "fp16:chw16+hwc".
std::string format_for(const Flags& flags, const std::string& given, const TensorInfo& tensor) {
  const std::size_t colon = given.find(':');
  std::string format;
  if (colon != std::string::npos) {
    const std::string type = given.substr(0, colon);
    const std::optional<DType> dtype = type == "fp8" ? DType::f8e4m3fn : parse_dtype(type);
    if (!dtype) refuse("'{}' is not a type", type);
    // TensorRT scales these, so a plain conversion would mean something else.
    const bool is_scaled = *dtype == DType::i8 || *dtype == DType::i4 || *dtype == DType::f8e4m3fn;
    if (*dtype != tensor.dtype && is_scaled) {
      keep_own_form(flags, type, tensor);
    } else if (*dtype != tensor.dtype &&
               (*dtype == DType::u8 || holds_floats(*dtype) == holds_floats(tensor.dtype))) {
      format = to_string(*dtype);
    }
  }
  const std::vector<std::string> layouts = notation::split(given.substr(colon + 1), '+');
  for (const std::string& layout : layouts) {
    const auto is_kind = [&](const char* kind) { return layout.starts_with(kind); };
    if (std::ranges::none_of(std::array{"chw", "hwc", "dhwc", "cdhw", "dla_"}, is_kind))
      refuse("'{}' is not a format", layout);
  }
  if (std::ranges::count(layouts, "chw") != 0) return format;
  if (std::ranges::count(layouts, "hwc") != 0 && tensor.shape.size() == 4)
    return format.empty() ? "nhwc" : format + ":nhwc";
  keep_own_form(flags, given.substr(colon + 1), tensor);
  return format;
}

std::map<std::string, std::string> formats_for(const Flags& flags, const char* flag,
                                               const std::vector<TensorInfo>& tensors) {
  const std::vector<std::string> given = notation::split(flags.list(flag), ',');
  if (given.size() > 1 && given.size() != tensors.size())
    refuse("--{} has {} formats, for {} tensors", flag, given.size(), tensors.size());
  std::map<std::string, std::string> formats;
  for (std::size_t i = 0; !given.empty() && i < tensors.size(); ++i) {
    const std::string format = format_for(flags, given[given.size() == 1 ? 0 : i], tensors[i]);
    if (!format.empty()) formats[tensors[i].name] = format;
  }
  return formats;
}

// trtexec's shapes are in the model's order, and Ingot's in that of the engine.
void put_channels_last(Options& options) {
  for (Profile& profile : options.profiles) {
    for (auto& [name, range] : profile) {
      const auto format = options.input_formats.find(name);
      if (format == options.input_formats.end() || !format->second.ends_with("nhwc")) continue;
      for (Shape* shape : {&range.min, &range.opt, &range.max}) *shape = channels_last(*shape);
      options.metadata[layout_key(name)] = "hwc";
    }
  }
}

// ---- Precision

// Scales from random input give the right speed and wrong answers. So they serve only where no answer is
// kept.
void add_int8(Options& options, const Flags& flags) {
  options.precision = "int8";
  if (flags.has("calib")) {
    options.calibration.ranges = notation::read_calibration_cache(flags.text("calib"));
    return;
  }
  if (flags.has("loadInputs")) {
    warn("there is no --calib, so INT8 is calibrated on the input of --loadInputs");
  } else if (flags.has("saveEngine") || flags.has("dumpOutput") || flags.has("exportOutput")) {
    warn("INT8 needs scales, so this engine is in FP16; give --calib, or use `ingot build --calibration`");
    options.precision = "fp16";
    return;
  } else {
    warn("there is no --calib, so INT8 is calibrated on random input, which serves for timing alone");
    options.calibration.max_error = INFINITY;
  }
  options.calibration.next = [&flags, metadata = options.metadata,
                              is_given = false](const std::vector<TensorInfo>& inputs) mutable {
    return std::exchange(is_given, true) ? std::nullopt : std::optional(make_inputs(inputs, flags, metadata));
  };
}

void add_precision(Options& options, const Flags& flags, const Outline& model) {
  options.precision = flags.has("noTF32") ? "" : "tf32";
  if (flags.has("stronglyTyped")) {
    if (flags.has("best")) refuse("--best cannot be used with --stronglyTyped");
    for (const char* flag : {"fp16", "bf16", "int8"}) {
      if (flags.has(flag)) warn("--{} has no effect with --stronglyTyped", flag);
    }
    return;
  }
  if (flags.has("bf16")) options.precision = "bf16";
  if (flags.has("fp16") || flags.has("best")) options.precision = "fp16";
  const bool is_quantised =
      std::ranges::any_of(model.nodes, [](const auto& node) { return node.op.ends_with("uantizeLinear"); });
  if ((flags.has("int8") || flags.has("best")) && !is_quantised) add_int8(options, flags);
}

void add_layer_precisions(Options& options, const Flags& flags, const std::vector<NetworkNode>& nodes) {
  const std::string constraints = flags.text("precisionConstraints", "none");
  if (constraints != "none" && constraints != "prefer" && constraints != "obey")
    refuse("--precisionConstraints is '{}', and not none, prefer or obey", constraints);
  std::set<std::string> kept;
  for (const char* flag : {"layerPrecisions", "layerOutputTypes"}) {
    if (flags.has(flag) && constraints == "none")
      warn("--{} has no effect without --precisionConstraints", flag);
    const notation::Named<std::string> types =
        notation::parse_named(constraints == "none" ? "" : flags.list(flag));
    for (const NetworkNode& node : nodes) {
      const std::string* type = notation::find(types, node.name);
      if (type != nullptr && type->starts_with("fp32")) kept.insert(node.name);
    }
  }
  options.keep_fp32.assign(kept.begin(), kept.end());
}

// ---- Memory

std::size_t scratch_limit_of(const Flags& flags) {
  constexpr double kMebibyte = 1 << 20;
  std::optional<double> bytes;
  if (flags.has("workspace")) bytes = parse_bytes(flags.text("workspace"), kMebibyte, "workspace");
  for (const auto& [pool, size] : notation::parse_named(flags.list("memPoolSize"))) {
    const double amount = parse_bytes(size, kMebibyte, "memPoolSize");
    if (pool == "workspace") {
      bytes = amount;
    } else if (pool.starts_with("dla") || pool.starts_with("tactic")) {
      warn("the pool {} has no effect in Ingot", pool);
    } else {
      refuse("--memPoolSize: there is no pool '{}'", pool);
    }
  }
  if (bytes) inform("Memory Pools: workspace: {:g} MiB", *bytes / kMebibyte);
  return bytes ? std::max<std::size_t>(static_cast<std::size_t>(*bytes), 1) : 0;
}

}  // namespace

void add_build_options(Options& options, const Flags& flags, const Outline& model) {
  constexpr int kUsualLevel = 3;
  options.effort = notation::effort_for_level(flags.integer("builderOptimizationLevel", kUsualLevel));
  options.scratch_limit = scratch_limit_of(flags);
  options.input_formats = formats_for(flags, "inputIOFormats", model.inputs);
  options.output_formats = formats_for(flags, "outputIOFormats", model.outputs);
  add_profiles(options, flags, model.inputs);
  put_channels_last(options);
  add_precision(options, flags, model);
  add_layer_precisions(options, flags, model.nodes);
}

}  // namespace ingot::trtexec
