#include "ir/ops/blend.h"

#include "ir/build.h"

namespace ingot {

std::vector<Type> Blend::infer(const Values& inputs) const {
  return {{inputs[0].dtype(), {inputs[1].dim(1), inputs[0].dim(-1)}}};
}

// Works on [taps of each axis..., points, channels].
Values Blend::expand(const Values& inputs) const {
  const Value table = inputs[0];
  const int axes = static_cast<int>(taps.size());
  Dims shape = taps;
  shape.insert(shape.end(), {inputs[1].dim(1), table.dim(-1)});

  std::vector<AxisIndex> sources;
  std::vector<int> summed;
  Value weight = scalar_like(inputs[2], 1);
  Value is_inside = scalar(table.graph(), DType::boolean, 1);
  Dim first_tap = 0;
  for (int axis = 0; axis < axes; ++axis) {
    Dims aligned(shape.size(), 1);
    aligned[axis] = taps[axis];
    aligned[axes] = shape[axes];
    const auto own = [&](Value all) { return reshape(slice(all, 0, first_tap, taps[axis]), aligned); };
    const Value position = cast(own(inputs[1]), DType::i64);
    sources.emplace_back(position);
    summed.push_back(axis);
    weight = weight * own(inputs[2]);
    is_inside =
        is_inside & greater_equal(position, 0) & less(position, dim_scalar(table.graph(), table.dim(axis)));
    first_tap = first_tap + taps[axis];
  }
  sources.emplace_back(axes + 1);
  const Value terms = widened(gather(table, sources, shape)) * where(is_inside, weight, 0);
  return {reshape(cast(reduce(ScalarOp::reduce_sum, terms, summed), table.dtype()), infer(inputs)[0].shape)};
}

}  // namespace ingot
