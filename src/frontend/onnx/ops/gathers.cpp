// Operators that read or write at computed positions.
#include "frontend/onnx/ops/idioms.h"
#include "ir/ops/in_place.h"
#include "ir/ops/sources.h"
#include "ir/ops/views.h"

namespace ingot::onnx {
namespace {

// TensorRT's layers are written with this attribute, since there an index out of range reads zero or is
// skipped. PyTorch's lookups have `ingot_from_start`, since a negative index is an error there.
Value position_in(Call& call, Value index, const Dim& size) {
  if (call.flag("ingot_from_start")) return checked_id(index, size);
  return call.flag("ingot_unchecked") ? wrap_negative(index, size) : checked_index(index, size);
}

Results lower_gather(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  const int axis = call.axis(x.rank(), 0);
  const Dim& size = x.dim(axis);
  // One known index is a view.
  const std::optional<Dims> known = product(indices.shape()) == 1 ? known_dims(indices) : std::nullopt;
  if (call.flag("ingot_from_start") || !known) return take(x, axis, position_in(call, indices, size));
  const Dim index = known->front() + is_less(known->front(), 0) * size;
  const Dim is_within = is_at_most(0, index) * is_less(index, size);
  if (call.flag("ingot_unchecked") && !provably(is_within))
    return take(x, axis, wrap_negative(indices, size));
  call.graph().require(is_within, "index {} is outside an axis of {} elements", {known->front(), size});
  return split_axis(slice(x, axis, index, 1), axis, indices.shape());
}

Results lower_gather_elements(Call& call) {
  const Value x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  return take_along(x, axis, position_in(call, call.input(1), x.dim(axis)));
}

// The last axis of `indices` holds one coordinate for each axis of x from `first` on.
Values coordinates_in(Call& call, Value x, Value indices, int first) {
  const std::int64_t depth = call.constant_size(indices.dim(-1), "the last size of its indices");
  if (first + depth > x.rank()) fail(Code::bad_shape, "{} cannot index {}", indices.type(), x.type());
  Values coordinates;
  for (int i = 0; i < depth; ++i) {
    coordinates.push_back(position_in(call, pick(indices, indices.rank() - 1, i), x.dim(first + i)));
  }
  return coordinates;
}

Results lower_gather_nd(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input_of_min_rank(1, 1);
  const int batch_axes = normalize_axis(call.integer("batch_dims", 0), indices.rank());
  const Values coordinates = coordinates_in(call, x, indices, batch_axes);
  const int first_kept = batch_axes + static_cast<int>(coordinates.size());
  Dims shape = joined(sizes_of(indices, 0, indices.rank() - 1), sizes_of(x, first_kept, x.rank()));
  const int rank = static_cast<int>(shape.size());

  std::vector<AxisIndex> sources = same_axes(batch_axes);
  for (int axis = 0; axis < batch_axes; ++axis) shape[axis] = x.dim(axis);
  for (const Value coordinate : coordinates) sources.emplace_back(align_at(coordinate, 0, rank));
  for (int axis = first_kept; axis < x.rank(); ++axis) sources.emplace_back(rank - x.rank() + axis);
  return gather(x, sources, shape);
}

Value scatter_reducing(Value rows, Value targets, Value updates, std::string_view reduction,
                       const Dim& runs) {
  if (reduction == "none") return scatter_rows(rows, targets, updates);
  if (reduction == "add") return scatter_rows(rows, targets, updates, ScalarOp::add, runs);
  if (reduction == "mul") return scatter_rows(rows, targets, updates, ScalarOp::mul, runs);
  if (reduction == "max") return scatter_rows(rows, targets, updates, ScalarOp::max, runs);
  if (reduction == "min") return scatter_rows(rows, targets, updates, ScalarOp::min, runs);
  // A mean, whose sum must not wrap.
  const DType wide = is_float(rows.dtype())    ? arithmetic_type(rows.dtype())
                     : is_signed(rows.dtype()) ? DType::i64
                                               : DType::u64;
  const auto ones = [&](Value like) { return full(rows.graph(), {like.dim(0), 1}, wide, 1); };
  const Value sum = scatter_rows(cast(rows, wide), targets, cast(updates, wide), ScalarOp::add, runs);
  const Value count = scatter_rows(ones(rows), targets, ones(updates), ScalarOp::add, runs);
  return cast((is_float(wide) ? sum : sum - modulo(sum, count)) / count, rows.dtype());
}

// `coordinates` address the leading axes of x. They broadcast to `places`, with which `updates` begins.
Value scatter_at(Value x, const Values& coordinates, const Dims& places, Value updates,
                 std::string_view reduction, const Dim& runs = 1) {
  Graph& graph = x.graph();
  const int depth = static_cast<int>(coordinates.size());
  Value row = scalar(graph, DType::i64, 0);
  Value inside = scalar(graph, DType::boolean, 1);
  for (int axis = 0; axis < depth; ++axis) {
    const Value coordinate = cast(coordinates[axis], DType::i64);
    row = row * dim_scalar(graph, x.dim(axis)) + coordinate;
    inside = inside & is_inside(coordinate, x.dim(axis));
  }
  const Dim count = product(places);
  const Dim width = product(sizes_of(x, depth, x.rank()));
  const Value targets = reshape(broadcast_to(where(inside, row, -1), places), {count});
  const Value rows = reshape(x, {product(sizes_of(x, 0, depth)), width});
  return reshape(scatter_reducing(rows, targets, reshape(updates, {count, width}), reduction, runs),
                 x.shape());
}

std::string_view scatter_reduction(Call& call) {
  return call.choice("reduction", {"none", "add", "mul", "max", "min", "mean"});
}

// How many leading axes of the indices it takes to address whole rows of x. PyTorch's scatter_add has its
// indices expanded over the others.
int addressed_axes(Value x, Value indices, int axis) {
  const ViewChain chain(indices);
  const std::optional<Layout> layout = chain.apply(Layout::dense(chain.root.shape()));
  int count = x.rank();
  while (layout && count > axis + 1 && layout->strides[count - 1] == 0 &&
         indices.dim(count - 1) == x.dim(count - 1))
    --count;
  return count;
}

Results lower_scatter_elements(Call& call) {
  const Value x = call.input(0);
  Value indices = call.input_of_rank(1, x.rank());
  const int axis = call.axis(x.rank(), 0);
  const int depth = product(indices.shape()) == 0 ? x.rank() : addressed_axes(x, indices, axis);
  while (indices.rank() > depth) indices = pick(indices, indices.rank() - 1, 0);
  Values coordinates;
  for (int i = 0; i < depth; ++i) coordinates.push_back(coordinate(call.graph(), indices.shape(), i));
  coordinates[axis] = position_in(call, indices, x.dim(axis));
  return scatter_at(x, coordinates, indices.shape(), call.input(2), scatter_reduction(call),
                    product(sizes_of(indices, 0, axis)));
}

// Whether each element is its own position along that axis.
bool counts_along(Value coordinate, int axis) {
  if (coordinate.dim(axis) == 1) return uniform_value(coordinate) == 0.0;
  const ViewChain chain(coordinate);
  if (producer<Iota>(chain.root) == nullptr) return false;
  const std::optional<Layout> layout = chain.apply(Layout::dense(chain.root.shape()));
  if (!layout || layout->offset != 0) return false;
  for (int i = 0; i < layout->rank(); ++i) {
    if (layout->shape[i] != 1 && layout->strides[i] != (i == axis ? 1 : 0)) return false;
  }
  return true;
}

// PyTorch exports `x[..., :n] = y` with the coordinates of every element, also where n is the whole length.
bool names_every_element(Value x, Value indices) {
  if (indices.dim(-1) != x.rank() || sizes_of(indices, 0, indices.rank() - 1) != x.shape()) return false;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!counts_along(pick(indices, x.rank(), axis), axis)) return false;
  }
  return true;
}

Results lower_scatter_nd(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input_of_min_rank(1, 1);
  if (scatter_reduction(call) == "none" && call.input(2).type() == x.type() &&
      names_every_element(x, indices))
    return call.input(2);
  return scatter_at(x, coordinates_in(call, x, indices, 0), sizes_of(indices, 0, indices.rank() - 1),
                    call.input(2), scatter_reduction(call));
}

Results lower_tensor_scatter(Call& call) {
  Graph& graph = call.graph();
  const Value cache = call.input_of_min_rank(0, 2);
  const Value update = call.input_of_rank(1, cache.rank());
  const int axis = call.axis(cache.rank(), -2);
  const bool wraps = call.choice("mode", {"linear", "circular"}) == "circular";
  Value starts = call.has_input(2) ? cast(call.input_of_rank(2, 1), DType::i64) : dim_scalar(graph, 0);
  if (call.has_input(2) && !wraps && !call.flag("ingot_unchecked")) {
    starts = checked(starts, 0, cache.dim(axis) - update.dim(axis) + 1,
                     "an update at position {} does not fit in the cache; it must start below {}");
  }
  return update_slice(cache, update, axis, starts, wraps);
}

Results lower_reverse_sequence(Call& call) {
  const Value x = call.input_of_min_rank(0, 2);
  const int time_axis = normalize_axis(call.integer("time_axis", 0), x.rank());
  const int batch_axis = normalize_axis(call.integer("batch_axis", 1), x.rank());
  const Value length =
      align_at(checked_length(call.input_of_rank(1, 1), x.dim(time_axis)), batch_axis, x.rank());
  const Value step = coordinate(call.graph(), x.shape(), time_axis);
  return take_along(x, time_axis,
                    broadcast_to(where(less(step, length), length - 1 - step, step), x.shape()));
}

Results lower_max_unpool(Call& call) {
  const Value x = call.input_of_min_rank(0, 3);
  const int rank = x.rank() - 2;
  const Sizes kernel = call.integers("kernel_shape");
  const Sizes strides = call.has("strides") ? call.integers("strides") : Sizes(rank, 1);
  const Sizes pads = call.has("pads") ? call.integers("pads") : Sizes(2 * rank, 0);
  if (kernel.size() != rank || strides.size() != rank || pads.size() != 2 * rank) {
    fail(Code::bad_model, "its window does not have {} axes", rank);
  }
  Dims shape = x.shape();
  for (int i = 0; i < rank; ++i)
    shape[i + 2] = (shape[i + 2] - 1) * strides[i] + kernel[i] - pads[i] - pads[rank + i];
  if (call.has_input(2)) shape = call.sizes(2);
  const Value flat = full(call.graph(), {product(shape)}, x.dtype(), 0);
  return reshape(scatter_at(flat, {checked_id(call.input(1), flat.dim(0))}, x.shape(), x, "none"), shape);
}

}  // namespace

Operators gather_operators() {
  return {
      {"Gather", lower_gather},
      {"GatherElements", lower_gather_elements},
      {"GatherND", lower_gather_nd},
      {"MaxUnpool", lower_max_unpool},
      {"ReverseSequence", lower_reverse_sequence},
      {"Scatter", lower_scatter_elements},
      {"ScatterElements", lower_scatter_elements},
      {"ScatterND", lower_scatter_nd},
      {"TensorScatter", lower_tensor_scatter},
  };
}

}  // namespace ingot::onnx
