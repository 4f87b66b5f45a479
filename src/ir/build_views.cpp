#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "ir/build.h"
#include "ir/ops/map.h"
#include "ir/ops/views.h"

namespace ingot {
namespace {

void require_stretches(Graph& graph, const Dim& from, const Dim& to) {
  if (from == to || from == 1) return;
  graph.require(either(is_equal(from, to), is_equal(from, 1)), "a size of {} does not broadcast to {}",
                {from, to});
}

// The position, if an index tensor is one number that is certainly within the axis.
std::optional<Dim> fixed_position(Value index, const Dim& size) {
  if (product(index.shape()) != 1) return std::nullopt;
  const std::optional<Dims> known = known_dims(index);
  const bool inside = known && provably(is_at_most(0, known->front()) * is_less(known->front(), size));
  return inside ? std::optional(known->front()) : std::nullopt;
}

}  // namespace

int normalize_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    fail(Code::bad_model, "axis {} is out of range for a tensor of rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Value reshape(Value x, Dims shape) {
  for (const Dim& size : shape)
    x.graph().require(is_at_most(0, size), "a tensor cannot have a size of {}", {size});
  const Dim before = product(x.shape());
  const Dim after = product(shape);
  if (before != after) {
    x.graph().require(is_equal(before, after),
                      fmt::format("{} has {{}} elements, so it cannot be reshaped to {}, which has {{}}",
                                  bracketed(x.shape()), bracketed(shape)),
                      {before, after});
  }
  return x.graph().emit(Reshape(std::move(shape)), {x});
}

Value transpose(Value x, std::vector<int> order) {
  for (int& axis : order) axis = normalize_axis(axis, x.rank());
  const AxisOrder all = row_major(x.rank());
  if (!std::is_permutation(order.begin(), order.end(), all.begin(), all.end())) {
    fail(Code::bad_model, "{} is not an order of the axes of {}", bracketed(order), x.type());
  }
  return x.graph().emit(Transpose(std::move(order)), {x});
}

Value move_axis(Value x, int from, int to) {
  from = normalize_axis(from, x.rank());
  AxisOrder order = row_major(x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + normalize_axis(to, x.rank()), from);
  return transpose(x, order);
}

Value unsqueeze(Value x, int axis) {
  Dims shape = x.shape();
  shape.insert(shape.begin() + normalize_axis(axis, x.rank() + 1), 1);
  return reshape(x, shape);
}

Value squeeze(Value x, int axis) {
  axis = normalize_axis(axis, x.rank());
  x = expect_size(x, axis, 1, "an axis that is squeezed");
  Dims shape = x.shape();
  shape.erase(shape.begin() + axis);
  return reshape(x, shape);
}

Dims broadcast_shapes(Graph& graph, const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim& x = a[a.size() - back];
    const Dim& y = b[b.size() - back];
    if (x != y && x != 1 && y != 1) {
      graph.require(
          either(is_equal(x, y), either(is_equal(x, 1), is_equal(y, 1))),
          fmt::format("the shapes {} and {} do not broadcast: one has size {{}} where the other has {{}}",
                      bracketed(a), bracketed(b)),
          {x, y});
    }
    result[result.size() - back] = broadcast(x, y);
  }
  return result;
}

Value broadcast_to(Value x, const Dims& shape) {
  if (x.shape() == shape) return x;
  if (x.shape().size() > shape.size())
    fail(Code::bad_shape, "{} does not broadcast to {}", x.type(), bracketed(shape));
  Dims aligned = x.shape();
  aligned.insert(aligned.begin(), shape.size() - aligned.size(), 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    x.graph().require(is_at_most(0, shape[axis]), "a tensor cannot have a size of {}", {shape[axis]});
    require_stretches(x.graph(), aligned[axis], shape[axis]);
  }
  return x.graph().emit(Broadcast(shape), {reshape(x, aligned)});
}

Value slice(Value x, int axis, const Dim& start, const Dim& size, const Dim& step) {
  return x.graph().emit(Slice(normalize_axis(axis, x.rank()), start, size, size == 1 ? 1 : step), {x});
}

Value expect_size(Value x, int axis, const Dim& size, std::string_view what) {
  if (x.dim(axis) == size) return x;
  x.graph().require(is_equal(x.dim(axis), size),
                    fmt::format("{} has size {{}}, but must have size {{}}", what), {x.dim(axis), size});
  return slice(x, axis, 0, size);
}

Value concat(Values parts, int axis) {
  if (parts.empty()) fail(Code::bad_model, "there is nothing to concatenate");
  const Value first = parts[0];
  axis = normalize_axis(axis, first.rank());
  Dims common = first.shape();
  for (const Value part : parts) {
    if (part.dtype() != first.dtype() || part.rank() != first.rank()) {
      fail(Code::bad_type, "{} and {} cannot be concatenated", first.type(), part.type());
    }
    for (int other = 0; other < part.rank(); ++other) {
      if (part.dim(other).is_constant() && !common[other].is_constant()) common[other] = part.dim(other);
    }
  }
  for (Value& part : parts) {
    for (int other = 0; other < part.rank(); ++other) {
      if (other != axis)
        part =
            expect_size(part, other, common[other], fmt::format("axis {} of a concatenated tensor", other));
    }
  }
  return first.graph().emit(Concat(axis), std::move(parts));
}

Value pad_to(Value x, int axis, const Dim& size) {
  axis = normalize_axis(axis, x.rank());
  Dims padding = x.shape();
  padding[axis] = size - x.dim(axis);
  return concat({x, full(x.graph(), padding, x.dtype(), 0)}, axis);
}

Value gather(Value x, const std::vector<AxisIndex>& indices, const Dims& shape) {
  INGOT_ASSERT(std::ssize(indices) == x.rank());
  // Arrange the source as [the result's axes..., the indexed axes...].
  std::vector<int> source_of(shape.size(), -1);
  AxisOrder fixed;
  AxisOrder indexed;
  Values inputs{x};
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (const int* along = std::get_if<int>(&indices[axis])) {
      source_of[normalize_axis(*along, static_cast<int>(shape.size()))] = axis;
      continue;
    }
    const Value index = std::get<Value>(indices[axis]);
    if (!is_integer(index.dtype()))
      fail(Code::bad_type, "indices must be integers, but are {}", index.dtype());
    if (const std::optional<Dim> position = fixed_position(index, x.dim(axis))) {
      x = slice(x, axis, *position, 1);
      fixed.push_back(axis);
    } else {
      indexed.push_back(axis);
      inputs.push_back(broadcast_to(index, shape));
    }
  }

  AxisOrder order = fixed;
  Dims arranged;
  for (const int axis : source_of) {
    if (axis >= 0) order.push_back(axis);
    arranged.push_back(axis >= 0 ? x.dim(axis) : 1);
  }
  Dims whole = shape;
  for (const int axis : indexed) {
    order.push_back(axis);
    arranged.push_back(x.dim(axis));
    whole.push_back(x.dim(axis));
  }
  inputs[0] = broadcast_to(reshape(transpose(x, order), arranged), whole);
  if (indexed.empty()) return inputs[0];

  Program program;
  Instruction load{.op = ScalarOp::load, .type = arithmetic_type(x.dtype())};
  for (int input = 1; input < std::ssize(inputs); ++input) {
    load.args.push_back(program.append(
        {.op = ScalarOp::load, .type = arithmetic_type(inputs[input].dtype()), .input = input}));
  }
  program.append(load);
  return x.graph().emit(Map(shape, std::move(program), x.dtype()), std::move(inputs));
}

}  // namespace ingot
