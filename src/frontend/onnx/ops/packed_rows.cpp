#include "frontend/onnx/ops/packed_rows.h"

namespace ingot::onnx {

PackedRows::PackedRows(Value given, const Dim& tokens)
    : bounds(checked_length(cast(given, DType::i32), tokens)) {
  bounds.graph().require(is_at_most(2, bounds.dim(0)), "its cumulative lengths have {} elements",
                         {bounds.dim(0)});
  const Value token = iota(bounds.graph(), tokens, DType::i32);
  const Value has_passed = less_equal(slice(bounds, 0, 1, bounds.dim(0) - 2), unsqueeze(token, 1));
  row = squeeze(reduce(ScalarOp::reduce_sum, cast(has_passed, DType::i32), {1}), 1);
  position = token - take(bounds, 0, row);
}

Value PackedRows::lengths() const {
  const Dim batch = bounds.dim(0) - 1;
  return slice(bounds, 0, 1, batch) - slice(bounds, 0, 0, batch);
}

Value PackedRows::padded(Value x, const Dim& longest) const {
  const Value starts = unsqueeze(slice(bounds, 0, 0, bounds.dim(0) - 1), 1);
  const Value place = iota(x.graph(), longest, DType::i32);
  // Another row's tokens must not show, even to a mask: they may be NaN.
  return take(x, 0, where(less(place, unsqueeze(checked_length(lengths(), longest), 1)), starts + place, -1));
}

Value PackedRows::packed(Value x) const {
  return gather(x, {unsqueeze(row, 1), unsqueeze(position, 1), 1}, {row.dim(0), x.dim(2)});
}

}  // namespace ingot::onnx
