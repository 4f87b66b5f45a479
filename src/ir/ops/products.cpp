#include "ir/ops/products.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/math.h"
#include "ir/build.h"
#include "shape/layout.h"

namespace ingot {
namespace {

// Both dense: [batch, m, k] and [batch, n, k]. Integers are unsigned here, so that they wrap.
template <class T>
void multiply_rows(const T* a, const T* b, T* out, std::int64_t batch, std::int64_t m, std::int64_t n,
                   std::int64_t k) {
  for (std::int64_t row = 0; row < batch * m; ++row) {
    for (std::int64_t column = 0; column < n; ++column) {
      const T* left = a + row * k;
      const T* right = b + (row / m * n + column) * k;
      T sums[4] = {};  // Four chains, so that an addition need not wait for the one before.
      std::int64_t i = 0;
      for (; i + 4 <= k; i += 4) {
        for (int lane = 0; lane < 4; ++lane) sums[lane] += left[i + lane] * right[i + lane];
      }
      for (; i < k; ++i) sums[0] += left[i] * right[i];
      out[row * n + column] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
  }
}

DType wide_type(DType type) { return is_float(type) ? DType::f64 : DType::i64; }

// [batch, m, k] x [batch, n, k] -> [batch, m, n], in the wide type.
Array multiply_rows(const Array& a, const Array& b) {
  const DType wide = wide_type(a.dtype);
  const Array left = a.converted(wide).dense();
  const Array right = b.converted(wide).dense();
  const Array out = Array::allocate(wide, {a.shape[0], a.shape[1], b.shape[1]});
  const auto run = [&]<class T>(T* result) {
    multiply_rows(left.as<T>(), right.as<T>(), result, a.shape[0], a.shape[1], b.shape[1], a.shape[2]);
  };
  wide == DType::f64 ? run(out.as<double>()) : run(out.as<std::uint64_t>());
  return out;
}

// [channels, spatial...] with `fill` around it, as [output spatial..., channels, window...].
Array windows_of(const Array& image, const Window& window, const Sizes& pad_begin, const Sizes& output,
                 std::int64_t fill) {
  Sizes padded_shape = image.shape;
  for (int i = 0; i < window.rank(); ++i) {
    padded_shape[i + 1] = (output[i] - 1) * window.stride[i] + (window.size[i] - 1) * window.dilation[i] + 1;
  }
  const Array padded = fill == 0 ? Array::zeros(image.dtype, padded_shape)
                                 : Array::from_integers(image.dtype, padded_shape, std::span(&fill, 1));
  Array from = image;
  Array to = padded;
  for (int i = 0; i < window.rank(); ++i) {
    const std::int64_t begin = std::max<std::int64_t>(pad_begin[i], 0);
    const std::int64_t end = std::min(padded_shape[i + 1], pad_begin[i] + image.shape[i + 1]);
    from = from.sliced(i + 1, begin - pad_begin[i], std::max<std::int64_t>(end - begin, 0));
    to = to.sliced(i + 1, begin, from.shape[i + 1]);
  }
  copy_elements(from, to);

  Array windows = padded;
  windows.shape = output;
  windows.shape.push_back(image.shape[0]);
  windows.shape.insert(windows.shape.end(), window.size.begin(), window.size.end());
  windows.strides.assign(windows.shape.size(), padded.strides[0]);
  for (int i = 0; i < window.rank(); ++i) {
    windows.strides[i] = padded.strides[i + 1] * window.stride[i];
    windows.strides[window.rank() + 1 + i] = padded.strides[i + 1] * window.dilation[i];
  }
  return windows;
}

Value sum_of_products(Value a, Value b, std::vector<int> axes) {
  const DType result = sum_type(a.dtype());
  const DType wide = arithmetic_type(result);
  return cast(reduce(ScalarOp::reduce_sum, cast(a, wide) * cast(b, wide), std::move(axes)), result);
}

}  // namespace

DType sum_type(DType operand) {
  if (size_of(operand) > 1) return operand;
  return is_float(operand) ? DType::f32 : DType::i32;
}

std::optional<OperandAxes> MatMul::independent_along(const Node& node, int axis) const {
  const int rows = node.inputs[0].rank() - 2;
  if (axis > rows) return std::nullopt;
  return OperandAxes{axis, axis == rows ? kWhole : axis};
}

Dim MatMul::multiply_adds(const Node& node) const {
  return product(node.types[0].shape) * node.inputs[0].dim(-1);
}

std::optional<int> MatMul::filter_axis(const Node& node) const {
  return node.inputs[1].rank() == 2 ? std::optional(1) : std::nullopt;
}

std::vector<Type> MatMul::infer(const Values& inputs) const {
  Type type{sum_type(inputs[0].dtype()), inputs[0].shape()};
  type.shape.back() = inputs[1].dim(-1);
  return {type};
}

Arrays MatMul::evaluate(const Evaluation& evaluation) const {
  const auto as_stack = [](const Array& matrices) {
    const std::span<const std::int64_t> shape = matrices.shape;
    return matrices.reshaped({product(shape.first(shape.size() - 2)), shape[shape.size() - 2], shape.back()});
  };
  const Array& a = evaluation.inputs[0];
  const Array sums =
      multiply_rows(as_stack(a), as_stack(evaluation.inputs[1]).transposed(AxisOrder{0, 2, 1}));
  return {sums.reshaped(evaluation.output_shape()).converted(sum_type(a.dtype))};
}

Values MatMul::expand(const Values& inputs) const {
  const int rank = inputs[0].rank();
  const Value sums = sum_of_products(unsqueeze(inputs[0], rank), unsqueeze(inputs[1], rank - 2), {rank - 1});
  return {squeeze(sums, rank - 1)};
}

Dim Window::output_size(int axis, const Dim& input_size) const {
  const std::int64_t reach = (size[axis] - 1) * dilation[axis] + 1;
  return floor_div(input_size + pad_begin[axis] + pad_end[axis] - reach, stride[axis]) + 1;
}

bool Window::is_pointwise() const {
  for (int axis = 0; axis < rank(); ++axis) {
    if (size[axis] != 1 || stride[axis] != 1 || pad_begin[axis] != 0 || pad_end[axis] != 0) return false;
  }
  return true;
}

bool Window::pads() const {
  const auto is_some = [](const Dim& pad) { return pad != 0; };
  return std::ranges::any_of(pad_begin, is_some) || std::ranges::any_of(pad_end, is_some);
}

bool Window::varies() const { return !all_constant(pad_begin) || !all_constant(pad_end); }

std::string to_string(const Window& window) {
  return fmt::format("size={} stride={} dilation={} pads={}{}", bracketed(window.size),
                     bracketed(window.stride), bracketed(window.dilation), bracketed(window.pad_begin),
                     bracketed(window.pad_end));
}

Value unfold(Value input, const Window& window, double fill) {
  Graph& graph = input.graph();
  Dims shape{input.dim(0), input.dim(1)};
  for (int i = 0; i < window.rank(); ++i) shape.push_back(window.output_size(i, input.dim(2 + i)));
  shape.insert(shape.end(), window.size.begin(), window.size.end());

  const auto as_index = [&](const Dim& dim) { return dim_tensor(graph, {dim}, {}, DType::i32); };
  std::vector<AxisIndex> indices{0, 1};
  Value inside = scalar(graph, DType::boolean, 1);
  for (int i = 0; i < window.rank(); ++i) {
    const Value position =
        coordinate(graph, shape, 2 + i, DType::i32) * as_index(window.stride[i]) +
        coordinate(graph, shape, 2 + window.rank() + i, DType::i32) * as_index(window.dilation[i]) -
        as_index(window.pad_begin[i]);
    indices.emplace_back(position);
    if (window.pad_begin[i] != 0) inside = inside & greater_equal(position, 0);
    if (window.pad_end[i] != 0) inside = inside & less(position, as_index(input.dim(2 + i)));
  }
  const Value windows = gather(input, indices, shape);
  return fill == 0 ? windows : where(inside, windows, fill);
}

Unpadded take_padding(const Window& window, Value input, double fill) {
  const Sizes ones(window.rank(), 1);
  const Value padded = unfold(input, {ones, ones, ones, window.pad_begin, window.pad_end}, fill);
  const Dims none(window.rank(), 0);
  return {reshape(padded, {padded.shape().begin(), padded.shape().begin() + input.rank()}),
          {window.size, window.stride, window.dilation, none, none}};
}

Dim Conv::multiply_adds(const Node& node) const {
  return product(node.types[0].shape) * product(std::span(node.inputs[1].shape()).subspan(1));
}

std::string Conv::attributes() const {
  return fmt::format("{} groups={}{}{}", to_string(window), groups,
                     fill != 0 ? fmt::format(" fill={}", fill) : "",
                     has_padded_filters ? " padded_filters" : "");
}

std::vector<Type> Conv::infer(const Values& inputs) const {
  Type type{sum_type(inputs[0].dtype()), {inputs[0].dim(0), inputs[1].dim(0)}};
  for (int i = 0; i < window.rank(); ++i) type.shape.push_back(window.output_size(i, inputs[0].dim(2 + i)));
  return {type};
}

Arrays Conv::evaluate(const Evaluation& evaluation) const {
  const Array& input = evaluation.inputs[0];
  const Array result = evaluation.allocate_output();
  if (result.count() == 0) return {result};
  const Sizes spatial(result.shape.begin() + 2, result.shape.end());
  const Sizes pad_begin = ingot::evaluate(window.pad_begin, evaluation.symbols);
  const std::int64_t depth = input.shape[1] / groups * product(window.size);
  const Array filters = evaluation.inputs[1].reshaped({groups, result.shape[1] / groups, depth});
  for (std::int64_t n = 0; n < result.shape[0]; ++n) {
    const Array image = input.sliced(0, n, 1).reshaped(Sizes(input.shape.begin() + 1, input.shape.end()));
    const Array patches =
        windows_of(image, window, pad_begin, spatial, fill).reshaped({product(spatial), groups, depth});
    const Array out = result.sliced(0, n, 1);
    copy_elements(multiply_rows(filters, patches.transposed(AxisOrder{1, 0, 2})).reshaped(out.shape), out);
  }
  return {result};
}

Values Conv::expand(const Values& inputs) const {
  // Both become [batch, groups, filters of a group, channels of a group, output spatial..., window...].
  const Value windows = unfold(inputs[0], window, static_cast<double>(fill));
  const Dim channels = inputs[1].dim(1);
  Dims window_shape{windows.dim(0), groups, 1, channels};
  window_shape.insert(window_shape.end(), windows.shape().begin() + 2, windows.shape().end());
  Dims filter_shape{1, groups, floor_div(inputs[1].dim(0), groups), channels};
  filter_shape.insert(filter_shape.end(), window.rank(), 1);
  filter_shape.insert(filter_shape.end(), window.size.begin(), window.size.end());

  std::vector<int> summed{3};
  for (int i = 0; i < window.rank(); ++i) summed.push_back(4 + window.rank() + i);
  const Value sums =
      sum_of_products(reshape(windows, window_shape), reshape(inputs[1], filter_shape), summed);
  return {reshape(sums, infer(inputs)[0].shape)};
}

bool is_layer(const Node& node) {
  return node.op->filter_axis(node) && !node.constant && node.inputs[1].is_constant() &&
         product(node.inputs[1].shape()) != 0;
}

Value as_filters(const Node& layer, Value weights) {
  return move_axis(weights, *layer.op->filter_axis(layer), 0);
}

Value from_filters(const Node& layer, Value filters) {
  return move_axis(filters, 0, *layer.op->filter_axis(layer));
}

}  // namespace ingot
