// Rules that hold wherever a node is made, so that neither importers nor passes need to apply them.
#include <algorithm>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/fold.h"
#include "ir/ops/map.h"
#include "ir/ops/sources.h"
#include "ir/ops/stored.h"
#include "ir/ops/views.h"
#include "ir/shorten.h"

namespace ingot {
namespace {

Value source_of(Value view) { return view.node->inputs[0]; }

Value reshape_unchecked(Value x, const Dims& shape) { return x.graph().emit(Reshape(shape), {x}); }

// reshape(transpose(reshape(x))), where the outer reshape only splits what the inner one merged.
Value transposition_between_reshapes(Value x, const Dims& shape) {
  if (producer<Transpose>(x) == nullptr || producer<Reshape>(source_of(x)) == nullptr) return {};
  const Value origin = source_of(source_of(x));
  const Layout dense = Layout::dense(origin.shape());
  const std::optional<Layout> result =
      Layout::dense(source_of(x).shape()).transposed(producer<Transpose>(x)->order).reshaped(shape);
  if (!result || result->rank() != dense.rank()) return {};

  AxisOrder order;
  for (int axis = 0; axis < result->rank(); ++axis) {
    for (int from = 0; from < dense.rank() && std::ssize(order) == axis; ++from) {
      const bool same = dense.shape[from] == shape[axis] && dense.strides[from] == result->strides[axis];
      if (same && std::find(order.begin(), order.end(), from) == order.end()) order.push_back(from);
    }
  }
  return std::ssize(order) == dense.rank() ? transpose(origin, order) : Value();
}

// transpose(reshape(transpose(x))), where the two transpositions cancel.
Value transpositions_around_reshape(const Transpose& outer, Value x, const Dims& shape) {
  if (producer<Reshape>(x) == nullptr || producer<Transpose>(source_of(x)) == nullptr) return {};
  const Value origin = source_of(source_of(x));
  const std::optional<Layout> between =
      producer<Transpose>(source_of(x))->apply(Layout::dense(origin.shape()))->reshaped(x.shape());
  return between && between->transposed(outer.order).is_dense() ? reshape_unchecked(origin, shape) : Value();
}

// The reshape of a transposition is usually a copy, which is then of the part alone.
Value slice_before_reshape(const Slice& outer, Value x) {
  if (outer.axis != 0 || producer<Reshape>(x) == nullptr || producer<Transpose>(source_of(x)) == nullptr ||
      source_of(x).dim(0) != x.dim(0))
    return {};
  Dims shape = x.shape();
  shape[0] = outer.size;
  return reshape_unchecked(x.graph().emit(outer, {source_of(x)}), shape);
}

Value simplify_slice(const Slice& outer, Value x) {
  if (outer.start == 0 && outer.step == 1 && outer.size == x.dim(outer.axis)) return x;
  if (const Value early = slice_before_reshape(outer, x)) return early;
  if (const auto* inner = producer<Slice>(x); inner != nullptr && inner->axis == outer.axis) {
    return slice(source_of(x), outer.axis, inner->start + outer.start * inner->step, outer.size,
                 inner->step * outer.step);
  }
  if (const auto* joined = producer<Concat>(x);
      joined != nullptr && joined->axis == outer.axis && outer.step == 1) {
    // Each of many slices of many parts would otherwise look at them all.
    constexpr std::size_t kMostParts = 256;
    Dim start = 0;
    for (const Value part : std::span(x.node->inputs).first(std::min(x.node->inputs.size(), kMostParts))) {
      if (start == outer.start && part.dim(outer.axis) == outer.size) return part;
      start = start + part.dim(outer.axis);
    }
  }
  return {};
}

Value simplify_view(const Node& node) {
  const Value x = node.inputs[0];
  const Dims& shape = node.types[0].shape;
  Graph& graph = *node.graph;
  if (node.as<Broadcast>() != nullptr) {
    if (shape == x.shape()) return x;
    return producer<Broadcast>(x) != nullptr ? graph.emit(Broadcast(shape), {source_of(x)}) : Value();
  }
  // Any view of one repeated element is another broadcast of it.
  if (producer<Broadcast>(x) != nullptr && product(source_of(x).shape()) == 1) {
    return graph.emit(Broadcast(shape), {reshape_unchecked(source_of(x), Dims(shape.size(), 1))});
  }
  if (const auto* cut = node.as<Slice>()) return simplify_slice(*cut, x);
  if (const auto* outer = node.as<Transpose>()) {
    if (std::is_sorted(outer->order.begin(), outer->order.end())) return x;
    const auto* inner = producer<Transpose>(x);
    if (inner == nullptr) return transpositions_around_reshape(*outer, x, shape);
    AxisOrder order;
    for (const int axis : outer->order) order.push_back(inner->order[axis]);
    return transpose(source_of(x), order);
  }
  if (shape == x.shape()) return x;
  if (producer<Reshape>(x) != nullptr) return reshape_unchecked(source_of(x), shape);
  return transposition_between_reshapes(x, shape);
}

// Drops empty parts, and joins neighbouring slices of one tensor, and repetitions of one element.
Value simplify_concat(const Node& node, int axis) {
  const Value element = ViewChain(node.inputs[0]).root;
  const auto repeats_it = [&](Value part) { return ViewChain(part).root == element; };
  if (element.is_constant() && product(element.shape()) == 1 && std::ranges::all_of(node.inputs, repeats_it))
    return broadcast_to(reshape_unchecked(element, {}), node.types[0].shape);
  Values parts;
  for (const Value part : node.inputs) {
    if (part.dim(axis) == 0) continue;
    const Slice* before = parts.empty() ? nullptr : producer<Slice>(parts.back());
    const Slice* after = producer<Slice>(part);
    const auto is_plain = [&](const Slice* cut) {
      return cut != nullptr && cut->axis == axis && cut->step == 1;
    };
    if (is_plain(before) && is_plain(after) && source_of(part) == source_of(parts.back()) &&
        before->start + before->size == after->start) {
      parts.back() = slice(source_of(part), axis, before->start, before->size + after->size);
    } else {
      parts.push_back(part);
    }
  }
  if (parts.size() <= 1) return parts.empty() ? node.inputs[0] : parts[0];
  return parts.size() < node.inputs.size() ? node.graph->emit(Concat(axis), parts) : Value();
}

// A Map whose inputs are all broadcast along an axis is computed once, and then broadcast.
Value shrink_map(const Node& node, const Map& map) {
  if (!map.reduced_axes.empty()) return {};
  Map smaller = map;
  for (size_t axis = 0; axis < map.shape.size(); ++axis) {
    const auto repeats = [&](Value x) {
      return producer<Broadcast>(x) != nullptr && source_of(x).shape()[axis] == 1;
    };
    if (std::all_of(node.inputs.begin(), node.inputs.end(), repeats)) smaller.shape[axis] = 1;
  }
  if (smaller.shape == map.shape) return {};
  Values inputs;
  for (const Value input : node.inputs) {
    // An indexed axis keeps its size, even if it is itself a broadcast.
    Dims shape = input.shape();
    std::copy(smaller.shape.begin(), smaller.shape.end(), shape.begin());
    inputs.push_back(node.graph->emit(Broadcast(shape), {source_of(input)}));
  }
  return node.graph->emit(Broadcast(map.shape), {node.graph->emit(smaller, inputs)});
}

// For a Map of one operation on its inputs, as an importer makes them.
Value simplify_arithmetic(const Node& node, const Map& map) {
  const std::vector<Instruction>& code = map.program.code;
  const Instruction& last = code.back();
  if (map.program.is_copy() && node.inputs[0].dtype() == map.dtype())
    return has_long_view_chain(node.inputs[0]) ? Value() : node.inputs[0];
  if (last.args.size() < 2 || last.op == ScalarOp::check || last.op == ScalarOp::load ||
      !map.reduced_axes.empty())
    return {};
  Values x;
  for (const int argument : last.args) {
    if (code[argument].op != ScalarOp::load || !code[argument].args.empty()) return {};
    x.push_back(node.inputs[code[argument].input]);
  }

  const auto is = [&](int i, double value) { return uniform_value(x[i]) == value; };
  const auto is_index = [&](int i) { return producer<Iota>(ViewChain(x[i]).root) != nullptr; };
  const auto keep = [&](int i) { return x[i].dtype() == map.dtype() ? x[i] : Value(); };
  const auto unless = [&](double neutral) {
    if (is(1, neutral)) return keep(0);
    return is(0, neutral) ? keep(1) : Value();
  };
  const auto always = [&](double value) { return full(*node.graph, map.shape, map.dtype(), value); };
  switch (last.op) {
    case ScalarOp::add:
    case ScalarOp::bit_or: return unless(0);
    case ScalarOp::mul: return unless(1);
    case ScalarOp::bit_and: return map.dtype() == DType::boolean ? unless(1) : Value();
    case ScalarOp::sub: return is(1, 0) ? keep(0) : Value();
    case ScalarOp::div: return is(1, 1) ? keep(0) : Value();
    case ScalarOp::less: return is_index(0) && is(1, 0) ? always(0) : Value();
    case ScalarOp::less_equal: return is(0, 0) && is_index(1) ? always(1) : Value();
    case ScalarOp::select:
      if (is(0, 1) || x[1] == x[2]) return keep(1);
      return is(0, 0) ? keep(2) : Value();
    default: return {};
  }
}

}  // namespace

Value apply_identities(const Node& node) {
  if (node.as<AtRunTime>() != nullptr || node.as<Twins>() != nullptr) return {};
  if (node.as<View>() != nullptr) return simplify_view(node);
  if (const auto* joined = node.as<Concat>()) return simplify_concat(node, joined->axis);
  if (const auto* map = node.as<Map>()) {
    const Value simpler = simplify_arithmetic(node, *map);
    return simpler ? simpler : shrink_map(node, *map);
  }
  return {};
}

}  // namespace ingot
