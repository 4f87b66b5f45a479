// Resampling on a regular grid. Coordinates and weights are vectors along one axis of the result.
#include <algorithm>
#include <cmath>

#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/taps.h"
#include "ir/ops/views.h"

namespace ingot::onnx {
namespace {

struct Settings {
  std::string_view mode;
  std::string_view coordinates = "asymmetric";
  std::string_view rounding;
  double cubic_a = -0.75;
  bool antialias = false;
  bool exclude_outside = false;
  double extrapolation = 0;

  bool crops() const { return coordinates == "tf_crop_and_resize"; }
};

struct Axis {
  int index = 0;
  Dim input;
  Dim output;
  Value scale;  // An f32 scalar, as are the bounds of the crop.
  std::optional<double> known_scale;
  Value crop_start;
  Value crop_end;
};

Value real_size(Graph& graph, const Dim& size) { return size_as(graph, size, DType::f32); }

// Looks through concatenation, so that a constant element is seen to be one.
Value element_of(Value vector, std::int64_t position) {
  if (producer<Concat>(vector) != nullptr) {
    std::int64_t start = 0;
    for (const Value part : vector.node->inputs) {
      if (!part.dim(0).is_constant()) break;
      if (position < start + part.dim(0).value()) return element_of(part, position - start);
      start += part.dim(0).value();
    }
  }
  return cast(pick(vector, 0, position), DType::f32);
}

void set_ratio(Graph& graph, Axis& axis, const Dim& numerator, const Dim& denominator) {
  axis.scale = real_size(graph, numerator) / real_size(graph, denominator);
  const Dim whole = floor_div(numerator, denominator);
  if (whole.is_constant() && whole * denominator == numerator) axis.scale = real_size(graph, whole);
  if (axis.scale.is_constant()) axis.known_scale = constant_array(axis.scale, "a scale").reals().front();
}

void apply_sizes(Call& call, std::vector<Axis>& axes, const Dims& sizes, std::string_view policy) {
  if (sizes.size() != axes.size())
    fail(Code::bad_shape, "it has {} sizes for {} axes", sizes.size(), axes.size());
  if (policy == "stretch" || axes.empty()) {
    for (std::size_t i = 0; i < axes.size(); ++i) {
      axes[i].output = sizes[i];
      set_ratio(call.graph(), axes[i], sizes[i], axes[i].input);
    }
    return;
  }
  Dim numerator = sizes[0];
  Dim denominator = axes[0].input;
  for (std::size_t i = 1; i < axes.size(); ++i) {
    const Dim is_smaller = is_less(sizes[i] * denominator, numerator * axes[i].input);
    const Dim wins = policy == "not_larger" ? is_smaller : 1 - is_smaller;
    numerator = select(wins, sizes[i], numerator);
    denominator = select(wins, axes[i].input, denominator);
  }
  for (Axis& axis : axes) {
    axis.output = floor_div(axis.input * numerator * 2 + denominator, denominator * 2);
    set_ratio(call.graph(), axis, numerator, denominator);
  }
}

// A scale of a few bits, such as 3 or 0.25, needs no rounding.
Value scaled_size(Graph& graph, const Axis& axis) {
  constexpr std::int64_t kParts = 64;
  constexpr double kMostParts = 4096;
  const double parts = axis.known_scale.value_or(kInfinity) * kParts;
  if (parts <= kMostParts && parts == std::floor(parts))
    return dim_scalar(graph, floor_div(axis.input * static_cast<std::int64_t>(parts), kParts));
  return cast_to_integer(real_size(graph, axis.input) * axis.scale, DType::i64);
}

void apply_scales(Call& call, std::vector<Axis>& axes, Value scales) {
  if (scales.rank() != 1) fail(Code::bad_shape, "its scales are {}, but must be a vector", scales.type());
  scales = expect_size(scales, 0, std::ssize(axes), "the scales");
  Values sizes;
  for (Axis& axis : axes) {
    axis.scale = element_of(scales, std::ssize(sizes));
    if (axis.scale.is_constant()) axis.known_scale = constant_array(axis.scale, "a scale").reals().front();
    if (!(axis.known_scale.value_or(1) > 0)) fail(Code::bad_model, "its scales must be positive");
    sizes.push_back(scaled_size(call.graph(), axis));
  }
  const Dims outputs = sizes_in(stack(sizes, 0));
  for (std::size_t i = 0; i < axes.size(); ++i) axes[i].output = outputs[i];
}

// Where each element of the result lies in the input.
Value source_coordinates(const Axis& axis, const Settings& settings) {
  Graph& graph = axis.scale.graph();
  const Value position = cast(positions(graph, axis.output), DType::f32);
  const Value last = real_size(graph, axis.input - 1);
  const Value steps = real_size(graph, max(axis.output - 1, 1));
  const Value is_single = equal(dim_scalar(graph, axis.output), 1);
  const std::string_view mode = settings.coordinates;
  if (mode == "asymmetric") return position / axis.scale;
  if (mode == "align_corners") return position * last / steps;
  if (mode == "tf_half_pixel_for_nn") return (position + 0.5) / axis.scale;
  if (settings.crops()) {
    return where(is_single, (axis.crop_start + axis.crop_end) * 0.5 * last,
                 axis.crop_start * last + position * (axis.crop_end - axis.crop_start) * last / steps);
  }
  const Value centred = (position + 0.5) / axis.scale - 0.5;
  if (mode == "pytorch_half_pixel") return where(is_single, 0, centred);
  if (mode == "half_pixel") return centred;
  const Value input = real_size(graph, axis.input);
  return centred + input * 0.5 * (1 - real_size(graph, axis.output) / (axis.scale * input));
}

Value nearest_index(const Axis& axis, const Settings& settings) {
  Graph& graph = axis.scale.graph();
  const double scale = axis.known_scale.value_or(0.5);
  const bool rounds_to_nearest = settings.rounding.starts_with("round");
  const bool repeats = settings.coordinates == "asymmetric"
                           ? settings.rounding == "floor" || settings.rounding.empty()
                           : settings.coordinates.ends_with("half_pixel") && rounds_to_nearest;
  if (repeats && scale >= 1 && scale == std::floor(scale)) return positions(graph, axis.output) / scale;

  const Value x = source_coordinates(axis, settings);
  const Value below = unary(ScalarOp::floor, x);
  const Value above = unary(ScalarOp::ceil, x);
  if (settings.rounding == "floor") return clamped_index(below, axis.input);
  if (settings.rounding == "ceil") return clamped_index(above, axis.input);
  // Before opset 11 there was no rule; this is ONNX Runtime's.
  if (!rounds_to_nearest) return clamped_index(select(less(axis.scale, 1), above, below), axis.input);
  const Value goes_up =
      settings.rounding == "round_prefer_ceil" ? greater_equal(x - below, 0.5) : greater(x - below, 0.5);
  return clamped_index(select(goes_up, above, below), axis.input);
}

Value filter_weight(Value distance, const Settings& settings) {
  const Value d = unary(ScalarOp::abs, distance);
  return settings.mode == "cubic" ? cubic_weight(d, settings.cubic_a) : maximum(1 - d, 0);
}

std::vector<Tap> taps_of(const Axis& axis, const Settings& settings) {
  const Value x = source_coordinates(axis, settings);
  if (settings.mode != "cubic") return linear_taps(x);
  std::vector<Tap> taps = cubic_taps(x, settings.cubic_a);
  if (!settings.exclude_outside) return taps;
  for (Tap& tap : taps) tap.weight = where(is_inside(tap.index, axis.input), tap.weight, 0);
  const Value total = taps[0].weight + taps[1].weight + taps[2].weight + taps[3].weight;
  for (Tap& tap : taps) tap.weight = tap.weight / total;
  return taps;
}

Value filtered(Value x, std::span<const Axis> axes, const Settings& settings) {
  Dims shape = x.shape();
  std::vector<AxisTaps> all_taps;
  for (const Axis& axis : axes) {
    shape[axis.index] = axis.output;
    std::vector<Tap> taps = taps_of(axis, settings);
    for (Tap& tap : taps) {
      tap = {align_at(clamped_index(tap.index, axis.input), axis.index, x.rank()),
             align_at(tap.weight, axis.index, x.rank())};
    }
    all_taps.push_back({axis.index, std::move(taps)});
  }
  return blend(x, same_axes(x.rank()), all_taps, shape);
}

// The tap's members are [taps, positions of the result].
Value blend_along(Value x, int axis, const Tap& tap) {
  if (axis > 0 && axis == x.rank() - 1) return move_axis(blend_along(move_axis(x, axis, 0), 0, tap), 0, axis);
  const std::span<const Dim> sizes = x.shape();
  const Dim outer = product(sizes.first(axis));
  const Value table = reshape(x, {outer, sizes[axis], product(sizes.subspan(axis + 1))});
  const std::vector<Tap> taps = {only_tap(unsqueeze(positions(x.graph(), outer), 1)),
                                 {unsqueeze(tap.index, 1), unsqueeze(tap.weight, 1)}};
  Dims shape = x.shape();
  shape[axis] = tap.index.dim(1);
  return reshape(blend_channels(table, taps, {outer, shape[axis]}), shape);
}

// When shrinking, the filter widens so that it covers every input element.
Value antialiased(Value x, const Axis& axis, const Settings& settings) {
  Graph& graph = x.graph();
  const int support = settings.mode == "cubic" ? 2 : 1;
  // The scale is at least output / input, less what rounding the output's size took away.
  const Dim reach = max(ceil_div(axis.input * 2 * support, max(axis.output * 2 - 1, 1)), support);
  const Value centre = unsqueeze(source_coordinates(axis, settings), 1);
  const Value offset = cast(positions(graph, reach * 2), DType::f32) - real_size(graph, reach - 1);
  const Value source = unary(ScalarOp::floor, centre) + offset;
  Value weight = filter_weight((source - centre) * minimum(axis.scale, 1), settings);
  if (settings.exclude_outside) weight = where(is_inside(source, axis.input), weight, 0);
  weight = weight / reduce(ScalarOp::reduce_sum, weight, {1});
  // What lies beyond the filter is not read, lest a NaN there reach the result.
  const Value index = where(equal(weight, 0), -1, clamped_index(source, axis.input));
  return blend_along(x, axis.index, {transpose(index, {1, 0}), transpose(weight, {1, 0})});
}

Value interpolate(Value x, std::span<const Axis> axes, const Settings& settings) {
  if (settings.mode == "nearest") {
    std::vector<AxisIndex> sources = same_axes(x.rank());
    Dims shape = x.shape();
    for (const Axis& axis : axes) {
      sources[axis.index] = align_at(nearest_index(axis, settings), axis.index, x.rank());
      shape[axis.index] = axis.output;
    }
    return gather(x, sources, shape);
  }
  Value y = x;
  // Up to four taps make one cheap region. Each other axis gets a pass of its own.
  if (settings.mode != "cubic" && !settings.antialias) {
    const std::size_t together = std::min<std::size_t>(axes.size(), 2);
    y = filtered(y, axes.last(together), settings);
    axes = axes.first(axes.size() - together);
  }
  for (const Axis& axis : axes)
    y = settings.antialias ? antialiased(y, axis, settings) : filtered(y, {&axis, 1}, settings);
  if (is_float(x.dtype())) return cast(y, x.dtype());
  // As in ONNX Runtime, only the filters that may overshoot round; the plain linear one truncates.
  if (settings.antialias || settings.mode == "cubic") y = unary(ScalarOp::round, y);
  return cast(clamp(y, static_cast<double>(lowest_integer(x.dtype())),
                    static_cast<double>(highest_integer(x.dtype()))),
              x.dtype());
}

Value resample(Value x, std::vector<Axis> axes, const Settings& settings) {
  if (!settings.crops()) {
    std::erase_if(axes, [](const Axis& axis) {
      return axis.output == axis.input && axis.known_scale.value_or(1) == 1;
    });
  }
  if (axes.empty()) return x;
  Value y = interpolate(x, axes, settings);
  for (std::size_t i = 0; settings.crops() && i < axes.size(); ++i) {
    const Value source = align_at(source_coordinates(axes[i], settings), axes[i].index, x.rank());
    const Value is_outside = less(source, 0) | greater(source, real_size(x.graph(), axes[i].input - 1));
    y = where(is_outside, settings.extrapolation, y);
  }
  return y;
}

std::vector<Axis> axes_of(Call& call, Value x) {
  std::vector<Axis> axes;
  for (const int index :
       call.has("axes") ? normalize_axes(call.integers("axes"), x.rank()) : axis_range(0, x.rank())) {
    axes.push_back({.index = index, .input = x.dim(index)});
  }
  return axes;
}

Results lower_upsample(Call& call) {
  const Value x = call.input_of_min_rank(0, 1);
  std::vector<double> scales = call.reals("scales");
  if (call.has("height_scale")) scales = {1, 1, call.real("height_scale"), call.real("width_scale")};
  std::vector<Axis> axes = axes_of(call, x);
  apply_scales(call, axes,
               scales.empty()
                   ? call.input(1)
                   : constant(call.graph(), Array::from_reals(DType::f32, {std::ssize(scales)}, scales)));
  return resample(x, axes, {.mode = call.choice("mode", {"nearest", "linear", "bilinear"})});
}

Results lower_resize(Call& call) {
  if (call.opset() < 11) return lower_upsample(call);
  const Value x = call.input_of_min_rank(0, 1);
  const Settings settings = {
      .mode = call.choice("mode", {"nearest", "linear", "cubic"}),
      .coordinates = call.choice("coordinate_transformation_mode",
                                 {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                                  "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
      .rounding = call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
      .cubic_a = call.real("cubic_coeff_a", -0.75),
      .antialias = call.flag("antialias"),
      .exclude_outside = call.flag("exclude_outside"),
      .extrapolation = call.real("extrapolation_value", 0)};
  const std::string_view policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  // An empty tensor stands for an input that is left out.
  const auto is_given = [&](int index) {
    const Value value = call.optional_input(index);
    return value && product(value.shape()) != 0;
  };

  std::vector<Axis> axes = axes_of(call, x);
  call.ignore_input(2);
  if (is_given(3)) {
    apply_sizes(call, axes, call.sizes(3), policy);
  } else {
    apply_scales(call, axes, call.input(2));
  }
  const bool has_crop = is_given(1);
  for (std::int64_t i = 0; settings.crops() && i < std::ssize(axes); ++i) {
    const Value bounds = has_crop ? reshape(call.input(1), {std::ssize(axes) * 2}) : Value();
    axes[i].crop_start = has_crop ? element_of(bounds, i) : scalar(call.graph(), DType::f32, 0);
    axes[i].crop_end =
        has_crop ? element_of(bounds, std::ssize(axes) + i) : scalar(call.graph(), DType::f32, 1);
  }
  return resample(x, axes, settings);
}

}  // namespace

Operators resize_operators() { return {{"Resize", lower_resize}, {"Upsample", lower_upsample}}; }

}  // namespace ingot::onnx
