#include "builder/formats.h"

#include <algorithm>
#include <optional>
#include <sstream>

#include "base/dtype.h"
#include "base/error.h"
#include "ir/build.h"
#include "ir/ops/sources.h"
#include "passes/rewrite.h"

namespace ingot::builder {
namespace {

constexpr int kPictureRank = 4;

struct Format {
  std::optional<DType> dtype;
  bool nhwc = false;
};

Format parse_format(const std::string& text) {
  Format format;
  std::istringstream words(text);
  for (std::string word; std::getline(words, word, ':');) {
    if (word == "nhwc" || word == "nchw") {
      format.nhwc = word == "nhwc";
    } else if (const std::optional<DType> dtype = parse_dtype(word)) {
      format.dtype = dtype;
    } else {
      fail(Code::bad_argument,
           "'{}' in the format '{}' is neither a type, such as fp16 or uint8, nor nhwc or nchw", word, text);
    }
  }
  return format;
}

// The format without a name gives its type to what holds floats, and its layout to what has four axes.
Format format_of(const Formats& formats, const std::string& name, int rank, bool holds_floats) {
  if (const auto own = formats.find(name); own != formats.end()) {
    const Format format = parse_format(own->second);
    if (format.nhwc && rank != kPictureRank) {
      fail(Code::bad_argument, "'{}' has {} axes, but nhwc is a layout of four", name, rank);
    }
    return format;
  }
  const Format general = formats.contains("") ? parse_format(formats.at("")) : Format();
  return {holds_floats ? general.dtype : std::nullopt, general.nhwc && rank == kPictureRank};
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

void convert_inputs(Graph& graph, const Formats& formats) {
  std::unordered_map<Value, Value> converted;
  for (int position = 0; position < graph.inputs.size(); ++position) {
    NamedValue& input = graph.inputs[position];
    const Format format = format_of(formats, input);
    const Value old = input.value;
    const Dims shape = format.nhwc ? permuted(old.shape(), channels_last(kPictureRank)) : old.shape();
    const Type type = {format.dtype.value_or(old.dtype()), shape};
    input.value = graph.emit(Input(position, type), {});
    const Value ordered =
        format.nhwc ? transpose(input.value, inverse(channels_last(kPictureRank))) : input.value;
    converted[old] = cast(ordered, old.dtype());
  }
  rewrite(graph, [&](const Node& node, const Values& /*inputs*/) {
    const auto found = converted.find(node.output());
    return found == converted.end() ? Values() : Values{found->second};
  });
}

}  // namespace

void apply_formats(Graph& graph, const Options& options) {
  check_names(options.input_formats, graph.inputs, "input");
  check_names(options.output_formats, graph.outputs, "output");
  if (!options.input_formats.empty()) convert_inputs(graph, options.input_formats);
  for (NamedValue& output : graph.outputs) {
    const Format format = format_of(options.output_formats, output);
    if (format.dtype) output.value = cast(output.value, *format.dtype);
    if (format.nhwc) output.value = transpose(output.value, channels_last(kPictureRank));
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

}  // namespace ingot::builder
