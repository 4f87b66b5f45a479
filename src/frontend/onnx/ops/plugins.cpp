#include "frontend/onnx/ops/plugins.h"

#include <cmath>

#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {

Value weights_attribute(Call& call, std::string_view name, DType dtype) {
  const std::vector<double> list = call.reals(name);
  const Array values =
      list.empty() ? call.tensor(name) : Array::from_reals(DType::f32, {std::ssize(list)}, list);
  return cast(constant(call.graph(), values.reshaped({values.count()})), dtype);
}

Value best_of_each_class(Call& call, Value scores, std::int64_t count) {
  if (count < 0 || provably(is_at_most(scores.dim(1), count))) return scores;
  const Value best = call.apply("TopK", {scores, dim_vector(call.graph(), {min(scores.dim(1), count)})},
                                {{"axis", 1}}, 2)[0];
  return where(less(scores, reduce(ScalarOp::reduce_min, best, {1})), -kInfinity, scores);
}

Value pyramid_level(Call& call, Value areas, std::int64_t count) {
  const Value side = unary(ScalarOp::sqrt, maximum(areas, 0));
  const Value share = side / static_cast<double>(call.integer("finest_scale", 56)) + 1e-6;
  Value level = full(call.graph(), areas.shape(), DType::i32, 0);
  for (int i = 1; i < count; ++i) level = level + cast(greater_equal(share, std::ldexp(1.0, i)), DType::i32);
  return level;
}

}  // namespace ingot::onnx
