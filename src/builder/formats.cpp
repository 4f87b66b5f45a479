#include "builder/formats.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>

#include "base/dtype.h"
#include "base/error.h"
#include "base/numbers.h"
#include "ir/build.h"
#include "ir/ops/sources.h"
#include "passes/rewrite.h"

namespace ingot::builder {
namespace {

constexpr int kPictureRank = 4;

// The model's value is (the caller's * scale - mean) / deviation. Each list is empty, or has one number, or
// one for each of the model's channels.
struct Format {
  std::optional<DType> dtype;
  bool nhwc = false;
  bool bgr = false;
  std::vector<double> scale;
  std::vector<double> mean;
  std::vector<double> deviation;

  bool is_for_pictures() const {
    return nhwc || bgr || scale.size() > 1 || mean.size() > 1 || deviation.size() > 1;
  }
  bool changes_values() const { return !scale.empty() || !mean.empty() || !deviation.empty(); }
};

std::vector<double> parse_numbers(const std::string& text, const std::string& format) {
  if (const auto numbers = read_numbers(text)) return *numbers;
  fail(Code::bad_argument, "'{}' in the format '{}' is not a list of numbers, such as 1/255 or 0.5,0.4,0.3",
       text, format);
}

Format parse_format(const std::string& text) {
  Format format;
  std::istringstream words(text);
  for (std::string word; std::getline(words, word, ':');) {
    if (word == "nhwc" || word == "nchw") {
      format.nhwc = word == "nhwc";
    } else if (word == "bgr" || word == "rgb") {
      format.bgr = word == "bgr";
    } else if (word.starts_with("scale")) {
      format.scale = parse_numbers(word.substr(5), text);
    } else if (word.starts_with("mean")) {
      format.mean = parse_numbers(word.substr(4), text);
    } else if (word.starts_with("std")) {
      format.deviation = parse_numbers(word.substr(3), text);
      if (std::ranges::count(format.deviation, 0) > 0)
        fail(Code::bad_argument, "the format '{}' divides by a deviation of 0", text);
    } else if (const std::optional<DType> dtype = parse_dtype(word)) {
      format.dtype = dtype;
    } else {
      fail(Code::bad_argument,
           "'{}' in the format '{}' is neither a type, such as fp16 or uint8, nor nhwc, nchw, bgr, rgb, "
           "scaleN, meanN or stdN",
           word, text);
    }
  }
  return format;
}

// The format without a name applies to what holds floats; and if it is for pictures, more than its type
// applies only to what has four axes.
Format format_of(const Formats& formats, const std::string& name, int rank, bool holds_floats) {
  if (const auto own = formats.find(name); own != formats.end()) {
    Format format = parse_format(own->second);
    if (format.is_for_pictures() && rank != kPictureRank) {
      fail(Code::bad_argument, "'{}' has {} axes, but the format '{}' is for pictures, which have four", name,
           rank, own->second);
    }
    return format;
  }
  Format general = formats.contains("") ? parse_format(formats.at("")) : Format();
  if (general.is_for_pictures() && rank != kPictureRank)
    general = {general.changes_values() ? std::nullopt : general.dtype};
  return holds_floats ? general : Format{.nhwc = general.nhwc};
}

Format format_of(const Formats& formats, const NamedValue& tensor) {
  return format_of(formats, tensor.name, tensor.value.rank(), is_float(tensor.value.dtype()));
}

void check_names(const Formats& formats, const std::vector<NamedValue>& tensors, const char* role) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const NamedValue& tensor : tensors) names.push_back(tensor.name);
  for (const auto& [name, format] : formats) {
    if (name.empty() || std::find(names.begin(), names.end(), name) != names.end()) continue;
    fail(Code::bad_argument, "there is a format for '{}', but the model's {}s are {}", name, role,
         join(names));
  }
}

template <class T>
std::vector<T> permuted(const std::vector<T>& items, const AxisOrder& order) {
  std::vector<T> result;
  for (const int axis : order) result.push_back(items[axis]);
  return result;
}

Value per_channel(Value x, const std::vector<double>& numbers, double fallback) {
  if (numbers.size() <= 1) return scalar_like(x, numbers.empty() ? fallback : numbers.front());
  x.graph().require(is_equal(x.dim(1), std::ssize(numbers)), "a format has {} numbers for {} channels",
                    {std::ssize(numbers), x.dim(1)});
  return constant(x.graph(), Array::from_reals(x.dtype(), {std::ssize(numbers), 1, 1}, numbers));
}

Value swap_red_and_blue(Value x) {
  return slice(expect_size(x, 1, 3, "the channel axis of a BGR picture"), 1, 2, 3, -1);
}

// Floats round to the nearest integer that the type has.
Value convert(Value x, DType to) {
  if (!is_float(x.dtype()) || !is_integer(to)) return cast(x, to);
  const Value whole = unary(ScalarOp::round, cast(x, bit_width(to) > 16 ? DType::f64 : DType::f32));
  return cast(clamp(whole, static_cast<double>(lowest_integer(to)),
                    to == DType::u64 ? 0x1p64 : static_cast<double>(highest_integer(to))),
              to);
}

Value from_format(Value x, const Format& format, DType dtype) {
  if (format.nhwc) x = transpose(x, inverse(channels_last(kPictureRank)));
  if (format.bgr) x = swap_red_and_blue(x);
  if (!format.changes_values()) return convert(x, dtype);
  x = cast(x, DType::f32);
  const Value deviation = per_channel(x, format.deviation, 1);
  return convert(
      x * (per_channel(x, format.scale, 1) / deviation) - per_channel(x, format.mean, 0) / deviation, dtype);
}

Value to_format(Value x, const Format& format) {
  const DType dtype = format.dtype.value_or(x.dtype());
  if (format.changes_values()) {
    x = cast(x, DType::f32);
    x = (x * per_channel(x, format.deviation, 1) + per_channel(x, format.mean, 0)) /
        per_channel(x, format.scale, 1);
  }
  x = convert(x, dtype);
  if (format.bgr) x = swap_red_and_blue(x);
  return format.nhwc ? transpose(x, channels_last(kPictureRank)) : x;
}

void convert_inputs(Graph& graph, const Formats& formats) {
  std::unordered_map<Value, Value> converted;
  for (int position = 0; position < graph.inputs.size(); ++position) {
    NamedValue& input = graph.inputs[position];
    const Format format = format_of(formats, input);
    const Value old = input.value;
    const Dims shape = format.nhwc ? permuted(old.shape(), channels_last(kPictureRank)) : old.shape();
    const Type type = {format.dtype.value_or(old.dtype()), shape};
    input.value = graph.emit(Input(position, type), {});
    converted[old] = from_format(input.value, format, old.dtype());
  }
  rewrite(graph, [&](const Node& node, const Values& /*inputs*/) {
    const auto found = converted.find(node.output());
    return found == converted.end() ? Values() : Values{found->second};
  });
}

TensorInfo in_format(TensorInfo tensor, const Formats& formats) {
  const Format format =
      format_of(formats, tensor.name, static_cast<int>(tensor.shape.size()), is_float(tensor.dtype));
  tensor.dtype = format.dtype.value_or(tensor.dtype);
  if (!format.nhwc) return tensor;
  const AxisOrder order = channels_last(kPictureRank);
  tensor.shape = permuted(tensor.shape, order);
  tensor.axes = permuted(tensor.axes, order);
  tensor.typical_shape = permuted(tensor.typical_shape, order);
  return tensor;
}

}  // namespace

void check_formats(const Formats& formats) {
  for (const auto& [name, text] : formats) parse_format(text);
}

void apply_formats(Graph& graph, const Options& options) {
  check_names(options.input_formats, graph.inputs, "input");
  check_names(options.output_formats, graph.outputs, "output");
  if (!options.input_formats.empty()) convert_inputs(graph, options.input_formats);
  for (NamedValue& output : graph.outputs) {
    output.value = to_format(output.value, format_of(options.output_formats, output));
  }
}

std::vector<SizeHint> in_model_order(const std::string& input, std::vector<SizeHint> hints,
                                     const Options& options) {
  if (!format_of(options.input_formats, input, static_cast<int>(hints.size()), false).nhwc) return hints;
  return permuted(hints, inverse(channels_last(kPictureRank)));
}

Array in_model_order(const std::string& input, const Array& tensor, const Options& options) {
  if (!format_of(options.input_formats, input, tensor.rank(), false).nhwc) return tensor;
  return tensor.transposed(inverse(channels_last(kPictureRank)));
}

InputSteps input_steps(const TensorInfo& input, const Formats& formats) {
  const Format format = format_of(formats, input.name, static_cast<int>(input.shape.size()), true);
  return {!format.scale.empty(), !format.mean.empty() || !format.deviation.empty(), format.bgr};
}

std::vector<TensorInfo> described(const std::vector<onnx::Declaration>& declarations,
                                  const Formats& formats) {
  std::vector<TensorInfo> tensors;
  for (const onnx::Declaration& declared : declarations) {
    TensorInfo tensor = {declared.name,  declared.dtype,       declared.shape,      declared.axes,
                         declared.shape, declared.is_sequence, declared.is_optional};
    std::ranges::replace(tensor.typical_shape, -1, 1);
    tensors.push_back(in_format(std::move(tensor), formats));
  }
  return tensors;
}

}  // namespace ingot::builder
