#include "ir/ops/in_place.h"

#include <cstring>

#include "base/dtype.h"
#include "base/error.h"
#include "ir/build.h"
#include "ir/scalar.h"

namespace ingot {
namespace {

Array copy_of_data(const Evaluation& evaluation) {
  Array result = evaluation.allocate_output();
  copy_elements(evaluation.inputs[0], result);
  return result;
}

void expect_type_of_data(Value data, Value updates) {
  if (data.dtype() != updates.dtype())
    fail(Code::bad_type, "a tensor of {} cannot be updated with one of {}", data.dtype(), updates.dtype());
}

}  // namespace

std::string Scatter::attributes() const {
  const std::string_view action = combine ? name_of(*combine) : "replace";
  return runs == 1 ? std::string(action) : fmt::format("{} in {} runs", action, runs);
}

Arrays Scatter::evaluate(const Evaluation& evaluation) const {
  const Array result = copy_of_data(evaluation);
  const std::vector<std::int64_t> targets = evaluation.inputs[1].integers();
  const Array updates = evaluation.inputs[2].dense();
  const std::int64_t width = result.shape[1];
  const std::int64_t row_bytes = width * static_cast<std::int64_t>(size_of(result.dtype));
  std::vector<Element> old(width);
  std::vector<Element> given(width);
  for (std::int64_t i = 0; i < std::ssize(targets) && width > 0; ++i) {
    if (targets[i] < 0 || targets[i] >= result.shape[0]) continue;
    std::byte* row = result.data + targets[i] * row_bytes;
    if (!combine) {
      std::memcpy(row, updates.data + i * row_bytes, row_bytes);
      continue;
    }
    load_elements(result.dtype, row, 1, old.data(), width);
    load_elements(result.dtype, updates.data + i * row_bytes, 1, given.data(), width);
    for (std::int64_t j = 0; j < width; ++j) old[j] = apply_binary(*combine, result.dtype, old[j], given[j]);
    store_elements(result.dtype, old.data(), row, 1, width);
  }
  return {result};
}

Arrays Update::evaluate(const Evaluation& evaluation) const {
  const Array result = copy_of_data(evaluation);
  const Array& part = evaluation.inputs[1];
  const std::vector<std::int64_t> starts = evaluation.inputs[2].integers();
  const std::int64_t length = result.shape[2];
  for (std::int64_t batch = 0; batch < result.shape[0]; ++batch) {
    for (std::int64_t i = 0; i < part.shape[2]; ++i) {
      const std::int64_t start = starts[batch];
      if (!wraps && (start < -i || start >= length - i)) continue;
      const std::int64_t row = wraps ? (start % length + length + i) % length : start + i;
      copy_elements(part.sliced(0, batch, 1).sliced(2, i, 1), result.sliced(0, batch, 1).sliced(2, row, 1));
    }
  }
  return {result};
}

namespace {

// The first target, if they are known to be neighbouring rows, in order.
std::optional<Dim> start_of_run(Value targets, const Dim& rows) {
  const Dims known = known_dims(targets).value_or(Dims());
  for (std::size_t i = 1; i < known.size(); ++i) {
    if (known[i] != known[i - 1] + 1) return std::nullopt;
  }
  if (known.empty() || !provably(is_at_most(0, known.front()) * is_less(known.back(), rows)))
    return std::nullopt;
  return known.front();
}

}  // namespace

std::vector<Type> Append::infer(const Values& inputs) const {
  Type type = inputs[0].type();
  type.shape[2] = length;
  return {type};
}

Values Append::expand(const Values& inputs) const {
  const Dims shape = infer(inputs)[0].shape;
  const Value position = coordinate(inputs[0].graph(), shape, 2);
  const Value start = reshape(inputs[2], {shape[0], 1, 1, 1});
  return {select(less(position, start), gather(inputs[0], {0, 1, position, 3}, shape),
                 gather(inputs[1], {0, 1, position - start, 3}, shape))};
}

Value scatter_rows(Value data, Value targets, Value updates, std::optional<ScalarOp> combine,
                   const Dim& runs) {
  INGOT_ASSERT(data.rank() == 2 && targets.rank() == 1 && updates.rank() == 2);
  expect_type_of_data(data, updates);
  updates = expect_size(updates, 0, targets.dim(0), "the list of updates");
  updates = expect_size(updates, 1, data.dim(1), "an update");
  if (const std::optional<Dim> first = combine ? std::nullopt : start_of_run(targets, data.dim(0))) {
    if (updates.dim(0) == data.dim(0)) return updates;
    return update_slice(data, updates, 0, dim_scalar(data.graph(), *first), false);
  }
  const DType type = combine ? arithmetic_type(data.dtype()) : data.dtype();
  const Values inputs{cast(data, type), cast(targets, DType::i64), cast(updates, type)};
  return cast(data.graph().emit(Scatter(combine, runs), inputs), data.dtype());
}

Value update_slice(Value data, Value part, int axis, Value starts, bool wraps) {
  INGOT_ASSERT(data.rank() == part.rank() && starts.rank() <= 1);
  expect_type_of_data(data, part);
  for (int other = 0; other < data.rank(); ++other) {
    if (other != axis) part = expect_size(part, other, data.dim(other), "an axis of the update");
  }
  data.graph().require(is_at_most(part.dim(axis), data.dim(axis)),
                       "an update of {} positions does not fit in {}", {part.dim(axis), data.dim(axis)});
  const std::size_t batch_axes = axis > 0 ? 1 : 0;
  const auto as_matrices = [&](Value x) {
    const std::span<const Dim> shape = x.shape();
    return reshape(x, {product(shape.first(batch_axes)), product(shape.first(axis).subspan(batch_axes)),
                       shape[axis], product(shape.subspan(axis + 1))});
  };
  const Value matrices = as_matrices(data);
  const Value each_start = broadcast_to(cast(starts, DType::i64), {matrices.dim(0)});
  return reshape(data.graph().emit(Update(wraps), {matrices, as_matrices(part), each_start}), data.shape());
}

}  // namespace ingot
