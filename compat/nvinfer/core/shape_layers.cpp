// The layers that make tensors, or move their elements.
#include <algorithm>

#include "layer_writer.h"

namespace ingot::trt {
namespace {

using nvinfer1::FillOperation;
using nvinfer1::SampleMode;

std::string with_batch_of_one(LayerWriter& w, const std::string& x) {
  return w.batch_axes == 0 ? x : w.op("Unsqueeze", {x, w.list({0})});
}

// The layer's input if it has that one, or else its setting.
std::string input_or_setting(LayerWriter& w, int index, const std::string& key) {
  return w.has_input(index) ? w.shape_input(index) : w.list(w.integers(key));
}

std::string element_at(LayerWriter& w, const std::string& vector, int index) {
  return w.op("Gather", {vector, w.network.add_scalar(index, DType::i64)});
}

Names write_constant(LayerWriter& w) {
  return {with_batch_of_one(w, w.weights("constant", w.integers("shape")))};
}

Names write_shape(LayerWriter& w) {
  const std::string x = w.input(0);
  return {with_batch_of_one(w, w.cast(w.sizes(x, w.batch_axes, w.rank(x)), w.shape_type()))};
}

Names write_concatenation(LayerWriter& w) {
  Names parts;
  for (std::size_t i = 0; i < w.layer.inputs.size(); ++i) parts.push_back(w.input(i));
  return {w.op("Concat", w.batched(w.unified(parts)), {{"axis", w.axis("axis")}})};
}

// A Permutation has eight entries, whatever the rank.
std::string permute(LayerWriter& w, const std::string& x, const std::string& key) {
  if (!w.has(key)) return x;
  const Shape given = w.integers(key);
  Shape order(w.batch_axes, 0);
  for (int axis = 0; axis < w.rank(x) - w.batch_axes; ++axis)
    order.push_back((axis < std::ssize(given) ? given[axis] : axis) + w.batch_axes);
  return order.empty() ? x : w.op("Transpose", {x}, {{"perm", order}});
}

Names write_shuffle(LayerWriter& w) {
  std::string x = permute(w, w.input(0), "first_transpose");
  if (w.has_input(1) || w.has("shape")) {
    const std::string shape = w.join({w.sizes(x, 0, w.batch_axes), input_or_setting(w, 1, "shape")});
    x = w.op("Reshape", {x, shape}, {{"allowzero", w.integer("zero_is_placeholder") == 0}});
  }
  return {permute(w, x, "second_transpose")};
}

// Takes the elements at `index` along one axis, and treats those outside it as the mode says.
std::string sample_axis(LayerWriter& w, const std::string& x, int axis, std::string index) {
  const std::string size = element_at(w, w.op("Shape", {x}), axis);
  const std::string last = w.op("Sub", {size, w.like(size, 1)});
  const auto mode = w.choice<SampleMode>("mode");
  if (mode == SampleMode::kWRAP) index = w.op("Mod", {index, size});
  if (mode == SampleMode::kREFLECT) {
    const std::string period = w.op("Max", {w.op("Add", {last, last}), w.like(size, 1)});
    index = w.op("Mod", {index, period});
    index = w.op("Min", {index, w.op("Sub", {period, index})});
  }
  const std::string inside = w.op("Clip", {index, w.like(size, 0), last});
  const std::string taken = w.op("Gather", {x, inside}, {{"axis", axis}});
  if (mode != SampleMode::kFILL) return taken;
  Shape shape(w.rank(x), 1);
  shape[axis] = -1;
  const std::string is_inside = w.op("Reshape", {w.op("Equal", {index, inside}), w.list(shape)});
  return w.op("Where", {is_inside, taken, w.has_input(4) ? w.cast(w.input(4), w.dtype(x)) : w.like(x, 0)});
}

Shape constant_integers(LayerWriter& w, int index) {
  const std::optional<Tensor> values = w.network.constant(w.shape_input(index));
  if (!values) refuse("its input {} must be a constant", index);
  return {values->as<std::int64_t>(), values->as<std::int64_t>() + values->count()};
}

Names write_slice(LayerWriter& w) {
  std::string x = w.input(0);
  const bool has_axes = w.has_input(5) || w.has("axes");
  Shape axes = w.has_input(5) ? constant_integers(w, 5) : w.integers("axes");
  if (w.choice<SampleMode>("mode") != SampleMode::kFILL) w.ignore_input(4);
  for (int axis = 0; !has_axes && axis < w.rank(x) - w.batch_axes; ++axis) axes.push_back(axis);
  for (std::int64_t& axis : axes) axis += axis < 0 ? w.rank(x) : w.batch_axes;
  const std::string start = input_or_setting(w, 1, "start");
  const std::string size = input_or_setting(w, 2, "size");
  const std::string stride = input_or_setting(w, 3, "stride");
  for (const std::string& vector : {start, size, stride}) {
    if (w.shape(vector) != Shape{std::ssize(axes)})
      refuse("its start, size and stride must each have {} numbers", axes.size());
  }

  const Shape strides = w.integers("stride");
  const bool is_plain = w.choice<SampleMode>("mode") == SampleMode::kSTRICT_BOUNDS && !w.has_input(3) &&
                        std::ranges::all_of(strides, [](std::int64_t step) { return step > 0; });
  if (is_plain) {
    // The reshape holds the slice to its size, which ONNX would clamp in silence.
    const std::string y =
        w.op("Slice", {x, start, w.op("Add", {start, w.op("Mul", {size, stride})}), w.list(axes), stride});
    const Shape sizes = w.has_input(2) ? Shape() : w.integers("size");
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const std::int64_t found = w.shape(y)[axes[i]];
      if (found >= 0 && found != sizes[i])
        refuse("it reaches beyond axis {} of its input", axes[i] - w.batch_axes);
    }
    if (has_axes) return {y};
    return {w.op("Reshape", {y, w.join({w.sizes(x, 0, w.batch_axes), size})}, {{"allowzero", 1}})};
  }
  for (int i = 0; i < std::ssize(axes); ++i) {
    if (axes[i] < 0 || axes[i] >= w.rank(x)) refuse("its input has no axis {}", axes[i]);
    const std::string steps =
        w.op("Mul", {w.positions(element_at(w, size, i), 0, 1), element_at(w, stride, i)});
    x = sample_axis(w, x, static_cast<int>(axes[i]), w.op("Add", {steps, element_at(w, start, i)}));
  }
  return {x};
}

Names write_fill(LayerWriter& w) {
  const std::string shape = input_or_setting(w, 0, "shape");
  const DType dtype = w.result_type(w.has_input(1) ? w.dtype(w.input(1)) : DType::f32);
  const auto operand = [&](int index, const char* key) {
    return w.has_input(index) ? w.cast(w.input(index), dtype) : w.network.add_scalar(w.real(key), dtype);
  };
  const std::string alpha = operand(1, "alpha");
  const std::string beta = operand(2, "beta");
  std::string y = w.op("Expand", {alpha, shape});
  const auto kind = w.choice<FillOperation>("kind");
  if (kind == FillOperation::kRANDOM_NORMAL)
    y = w.op("Add", {y, w.op("Mul", {w.op("RandomNormalLike", {y}), beta})});
  if (kind == FillOperation::kRANDOM_UNIFORM)
    y = w.op("Add", {y, w.op("Mul", {w.op("RandomUniformLike", {y}), w.op("Sub", {beta, alpha})})});
  for (int axis = 0; kind == FillOperation::kLINSPACE && axis < w.rank(y); ++axis) {
    const std::string positions = w.cast(w.positions(element_at(w, shape, axis), axis, w.rank(y)), dtype);
    y = w.op("Add", {y, w.op("Mul", {positions, w.rank(beta) == 0 ? beta : element_at(w, beta, axis)})});
  }
  return {with_batch_of_one(w, y)};
}

Names write_one_hot(LayerWriter& w) {
  return {w.op("OneHot", {w.input(0), w.input(2), w.input(1)}, {{"axis", w.axis("axis")}})};
}

Names write_squeeze(LayerWriter& w) { return {w.op("Squeeze", {w.input(0), w.shape_input(1)})}; }
Names write_unsqueeze(LayerWriter& w) { return {w.op("Unsqueeze", {w.input(0), w.shape_input(1)})}; }

// In a loop, these two give the first iteration's values. The others' are in regions.cpp.
Names write_entry(LayerWriter& w) {
  if (w.layer.type == LayerType::kRECURRENCE) w.ignore_input(1);
  return {w.input(0)};
}

Names write_iterator(LayerWriter& w) {
  const std::string first = w.network.add_scalar(w.integer("reverse") != 0 ? -1 : 0, DType::i64);
  return {w.op("Gather", {w.input(0), first}, {{"axis", w.integer("axis")}})};
}

}  // namespace

LayerFunctions shape_layers() {
  return {{LayerType::kCONCATENATION, write_concatenation},
          {LayerType::kCONDITIONAL_INPUT, write_entry},
          {LayerType::kCONSTANT, write_constant},
          {LayerType::kFILL, write_fill},
          {LayerType::kITERATOR, write_iterator},
          {LayerType::kONE_HOT, write_one_hot},
          {LayerType::kRECURRENCE, write_entry},
          {LayerType::kSHAPE, write_shape},
          {LayerType::kSHUFFLE, write_shuffle},
          {LayerType::kSLICE, write_slice},
          {LayerType::kSQUEEZE, write_squeeze},
          {LayerType::kUNSQUEEZE, write_unsqueeze}};
}

}  // namespace ingot::trt
