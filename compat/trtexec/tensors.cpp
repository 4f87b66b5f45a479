#include "trtexec/tensors.h"

#include <algorithm>
#include <fstream>
#include <random>

#include "notation/made_up.h"
#include "trtexec/log.h"

namespace ingot::trtexec {
namespace {

template <class Value>
void check_names(const notation::Named<Value>& entries, const std::vector<TensorInfo>& inputs) {
  for (const auto& entry : entries) {
    std::string known;
    for (const TensorInfo& input : inputs) known += (known.empty() ? "'" : ", '") + input.name + "'";
    if (std::ranges::none_of(inputs,
                             [&](const auto& input) { return notation::matches(entry.first, input.name); }))
      refuse("the model has no input '{}'; it has {}", entry.first, known);
  }
}

Tensor from_file(const std::string& path, const TensorInfo& input) {
  const Tensor tensor = Tensor::allocate(input.dtype, input.typical_shape);
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) refuse("cannot read '{}': {}", path, error.message());
  if (size != tensor.bytes()) {
    refuse("'{}' has {} bytes, but input '{}' takes {} as {} of {}", path, size, input.name, tensor.bytes(),
           dimensions_of(tensor.shape), to_string(input.dtype));
  }
  if (!std::ifstream(path, std::ios::binary).read(tensor.as<char>(), static_cast<std::streamsize>(size)))
    refuse("cannot read '{}'", path);
  return tensor;
}

Tensor random_input(const TensorInfo& input, std::minstd_rand& random) {
  const Tensor values = Tensor::allocate(DType::f32, input.typical_shape);
  const bool is_float = holds_floats(input.dtype);
  const bool is_binary = input.dtype == DType::boolean || notation::may_hold_indices(input.dtype);
  const int lowest = !is_binary && to_string(input.dtype).starts_with('i') ? -128 : 0;
  std::uniform_real_distribution<float> reals(-1, 1);
  std::uniform_int_distribution<int> integers(lowest, is_binary ? 1 : lowest + 255);
  std::generate_n(values.as<float>(), values.count(),
                  [&] { return is_float ? reals(random) : static_cast<float>(integers(random)); });
  return values.dtype == input.dtype ? values : converted(values, input.dtype);
}

}  // namespace

std::string dimensions_of(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) text += (text.empty() ? "" : "x") + std::to_string(size);
  return text;
}

bool holds_floats(DType dtype) { return to_string(dtype).starts_with('f') || dtype == DType::bf16; }

notation::Named<Shape> shapes_for(const std::string& list, const std::vector<TensorInfo>& inputs) {
  notation::Named<Shape> shapes = notation::parse_shapes(list);
  check_names(shapes, inputs);
  return shapes;
}

bool gives_elements(const Shape& given, const TensorInfo& input) {
  const bool holds_sizes =
      (input.dtype == DType::i32 || input.dtype == DType::i64) && input.shape.size() <= 1;
  return holds_sizes && std::ssize(given) == (input.shape.empty() ? 1 : input.shape.front());
}

std::string elements_key(const std::string& input) { return "trtexec.elements." + input; }

std::string layout_key(const std::string& input) { return "trtexec.layout." + input; }

Shape channels_last(Shape shape) {
  if (shape.size() > 1) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  return shape;
}

Tensors make_inputs(const std::vector<TensorInfo>& inputs, const Flags& flags,
                    const std::map<std::string, std::string>& metadata) {
  const notation::Named<std::string> files = notation::parse_named(flags.list("loadInputs"));
  check_names(files, inputs);
  notation::Named<Shape> elements = shapes_for(flags.list("shapes"), inputs);
  std::minstd_rand random;
  Tensors tensors;
  for (const TensorInfo& input : inputs) {
    if (const auto kept = metadata.find(elements_key(input.name)); kept != metadata.end())
      elements.emplace_back(input.name, notation::parse_shapes(":" + kept->second).front().second);
    const Shape* given = notation::find(elements, input.name);
    if (const std::string* path = notation::find(files, input.name)) {
      tensors[input.name] = from_file(*path, input);
    } else if (given != nullptr && gives_elements(*given, input)) {
      tensors[input.name] = converted({given->data(), DType::i64, input.shape}, input.dtype);
    } else {
      tensors[input.name] = random_input(input, random);
    }
  }
  return tensors;
}

Tensors inputs_for_run(const Engine& engine, const Flags& flags) {
  std::vector<TensorInfo> inputs = engine.inputs();
  const std::size_t profile = flags.integer("useProfile", 0);
  const std::vector<DimensionInfo> dimensions = engine.info().dimensions;
  if (profile >= (dimensions.empty() ? 1 : dimensions.front().opt.size()))
    refuse("--useProfile: the engine has no profile {}", profile);
  std::map<std::string, std::int64_t> sizes;
  for (const DimensionInfo& dimension : dimensions) sizes[dimension.name] = dimension.opt[profile];

  const notation::Named<Shape> shapes = shapes_for(flags.list("shapes"), inputs);
  const auto shape_given = [&](const TensorInfo& input) -> std::optional<Shape> {
    const Shape* given = notation::find(shapes, input.name);
    if (given == nullptr || gives_elements(*given, input)) return std::nullopt;
    return engine.metadata().contains(layout_key(input.name)) ? channels_last(*given) : *given;
  };
  for (const TensorInfo& input : inputs) {
    if (flags.has("batch")) {
      if (input.shape.empty() || input.shape.front() >= 0)
        refuse("--batch: the batch size of '{}' is fixed", input.name);
      sizes[input.axes.front()] = flags.integer("batch", 1, 1);
    }
    const std::optional<Shape> given = shape_given(input);
    for (std::size_t axis = 0; given && axis < std::min(given->size(), input.axes.size()); ++axis)
      sizes[input.axes[axis]] = (*given)[axis];
  }
  for (TensorInfo& input : inputs) {
    for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
      if (input.shape[axis] < 0 && sizes.contains(input.axes[axis]))
        input.typical_shape[axis] = sizes[input.axes[axis]];
    }
    if (const std::optional<Shape> given = shape_given(input)) input.typical_shape = *given;
    if (std::ranges::any_of(input.typical_shape, [](std::int64_t size) { return size < 0; }))
      refuse("--shapes: a size of '{}' is negative", input.name);
    inform("Input binding for {} with dimensions {} is created.", input.name,
           dimensions_of(input.typical_shape));
  }
  Tensors tensors = make_inputs(inputs, flags, engine.metadata());
  const notation::Named<std::string> files = notation::parse_named(flags.list("loadInputs"));
  std::vector<std::string> indices;
  for (const TensorInfo& input : inputs) {
    const bool holds_sizes = engine.metadata().contains(elements_key(input.name)) ||
                             (notation::find(shapes, input.name) != nullptr && !shape_given(input));
    if (notation::may_hold_indices(input.dtype) && !holds_sizes &&
        notation::find(files, input.name) == nullptr)
      indices.push_back(input.name);
  }
  notation::bring_into_range(engine, tensors, indices);
  return tensors;
}

std::map<std::string, TensorView> views_of(const Tensors& tensors) {
  return {tensors.begin(), tensors.end()};
}

}  // namespace ingot::trtexec
