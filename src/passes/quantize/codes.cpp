#include "passes/quantize/codes.h"

#include <algorithm>

#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/ops/views.h"
#include "passes/match/patterns.h"

namespace ingot {
namespace {

std::optional<Coded> through_view(const Node& view) {
  std::optional<Coded> coded = as_coded(view.inputs[0]);
  if (!coded) return std::nullopt;
  for (Value* part : {&coded->codes, &coded->zero, &coded->scale}) {
    if (*part) *part = view.graph->add(view.op, {*part})[0];
  }
  if (coded->blocks.size == 0) return coded;
  const auto* permutation = view.as<Transpose>();
  if (permutation == nullptr) return std::nullopt;
  coded->blocks.axis = inverse(permutation->order)[coded->blocks.axis];
  return coded;
}

// Stays a broadcast, if each part is one.
Value join_parameters(const Values& parts, int axis, const Dims& shape) {
  Values vectors;
  for (const Value part : parts) {
    const std::optional<PerAxis> compact = as_per_axis(part);
    if (!compact || !compact->fits(axis)) return concat(parts, axis);
    vectors.push_back(broadcast_to(compact->values, {part.dim(axis)}));
  }
  return broadcast_to(PerAxis{concat(vectors, 0), axis}.aligned(parts[0].rank()), shape);
}

std::optional<Coded> through_concat(const Node& node, int axis) {
  Values codes;
  Values zeros;
  Values scales;
  Blocks blocks;
  for (const Value part : node.inputs) {
    const std::optional<Coded> coded = as_coded(part);
    if (!coded || !coded->scale || (coded->blocks.size > 0 && coded->blocks.axis == axis))
      return std::nullopt;
    if (!codes.empty() && (coded->codes.dtype() != codes[0].dtype() || coded->blocks != blocks))
      return std::nullopt;
    blocks = coded->blocks;
    codes.push_back(coded->codes);
    zeros.push_back(coded->zero);
    scales.push_back(coded->scale);
  }
  const Dims& shape = node.types[0].shape;
  return Coded{concat(codes, axis), join_parameters(zeros, axis, shape), join_parameters(scales, axis, shape),
               blocks};
}

}  // namespace

Value PerAxis::aligned(int rank) const {
  Dims shape(rank, 1);
  if (axis >= 0) shape[axis] = values.dim(0);
  return reshape(values, shape);
}

std::optional<double> PerAxis::number() const {
  if (!values.is_constant()) return std::nullopt;
  const std::vector<double> all = evaluate_constant(values).reals();
  const bool is_uniform = !all.empty() && std::ranges::count(all, all[0]) == std::ssize(all);
  return is_uniform ? std::optional(all[0]) : std::nullopt;
}

std::optional<PerAxis> as_per_axis(Value value) {
  if (const std::optional<double> number = uniform_value(value))
    return PerAxis{scalar(value.graph(), value.dtype(), *number)};
  const ViewChain chain(value);
  const std::optional<Layout> layout = chain.apply(Layout::dense(chain.root.shape()));
  if (!layout) return std::nullopt;
  int axis = -1;
  for (int i = 0; i < layout->rank(); ++i) {
    if (layout->strides[i] == 0) continue;
    if (axis >= 0) return std::nullopt;
    axis = i;
  }
  const Value flat = reshape(chain.root, {product(chain.root.shape())});
  if (flat.dim(0) == 0) return std::nullopt;
  if (axis < 0) return PerAxis{reshape(slice(flat, 0, layout->offset, 1), {})};
  return PerAxis{slice(flat, 0, layout->offset, layout->shape[axis], layout->strides[axis]), axis};
}

std::optional<Coded> as_coded(Value value) {
  const Node& node = *skip_conversions(value).node;
  if (const auto* op = node.as<Dequantize>())
    return Coded{node.inputs[0], node.inputs[1], node.inputs.size() > 2 ? node.inputs[2] : Value(),
                 op->blocks};
  if (node.is(Form::view)) return through_view(node);
  const auto* joined = node.as<Concat>();
  return joined != nullptr && node.constant ? through_concat(node, joined->axis) : std::nullopt;
}

}  // namespace ingot
