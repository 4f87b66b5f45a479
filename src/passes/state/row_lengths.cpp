#include "passes/state/row_lengths.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/attention.h"
#include "ir/ops/composites.h"
#include "ir/ops/map.h"
#include "ir/ops/ordered.h"
#include "ir/ops/sources.h"
#include "ir/ops/views.h"

namespace ingot {
namespace {

Value apply_to_lengths(ShapeOp op, Value a, Value b) {
  switch (op) {
    case ShapeOp::add: return a + b;
    case ShapeOp::mul: return a * b;
    case ShapeOp::floor_div: {
      const Value rest = binary(ScalarOp::rem, a, b);
      return a / b - cast(less(rest * b, 0), DType::i64);
    }
    case ShapeOp::min: return minimum(a, b);
    case ShapeOp::max: return maximum(a, b);
    case ShapeOp::broadcast: return where(equal(a, 1), b, a);
    case ShapeOp::equal: return cast(equal(a, b), DType::i64);
    case ShapeOp::less: return cast(less(a, b), DType::i64);
    default: throw RowLengths::Obstacle("a size is computed from their length in floats");
  }
}

// What leaves a reduction as it is.
Value neutral_for(ScalarOp reduction, Value like) {
  if (reduction == ScalarOp::reduce_sum) return scalar_like(like, 0);
  if (reduction == ScalarOp::reduce_prod) return scalar_like(like, 1);
  const bool is_max = reduction == ScalarOp::reduce_max;
  const DType type = like.dtype();
  if (is_float(type)) return scalar_like(like, is_max ? -INFINITY : INFINITY);
  if (type == DType::boolean) return scalar_like(like, is_max ? 0 : 1);
  return integer_scalar(like.graph(), type, is_max ? lowest_integer(type) : highest_integer(type));
}

}  // namespace

// Of one node. If it is lifted, all its tensors get a first axis for the rows.
class RowLengths::Restatement {
 public:
  Restatement(RowLengths& all, const Node& node, Values inputs)
      : all_(all), graph_(all.graph_), node_(node), inputs_(std::move(inputs)) {}

  Values run() {
    const bool has_lifted = std::ranges::any_of(node_.inputs, [&](Value old) { return all_.is_lifted(old); });
    const bool needs_lengths = reads_lengths();
    if (!has_lifted && !needs_lengths) return {};
    const auto lacks_rows = [&](Value value) { return all_.row_axis(value.shape()) < 0; };
    const bool lifts =
        has_lifted ||
        (all_.rows_ != 1 && (lacks_rows(node_.output()) || std::ranges::any_of(node_.inputs, lacks_rows)));
    shift_ = lifts ? 1 : 0;
    for (std::size_t i = 0; lifts && i < inputs_.size(); ++i) {
      if (!all_.is_lifted(node_.inputs[i]))
        inputs_[i] = broadcast_to(unsqueeze(inputs_[i], 0), shifted(inputs_[i].shape()));
    }
    const Value result = restated();
    return {lifts ? settled(result) : result};
  }

 private:
  const Dims& shape() const { return node_.types[0].shape; }

  [[noreturn]] void refuse() const {
    throw Obstacle(
        graph_.message_of({.message = fmt::format("a {} depends on their length", node_.op->name()),
                           .origins = node_.origins}));
  }

  // Each size that varies, after the number of positions before it.
  Dims varying_axes(const Dims& sizes) const {
    Dims found;
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      if (all_.varies(sizes[axis]))
        found.insert(found.end(), {product(std::span(sizes).first(axis)), sizes[axis]});
    }
    return found;
  }

  bool map_reads_lengths(const Map& map) const {
    if (all_.varies(map.sizes_used())) refuse();
    const auto is_varying = [&](int axis) { return all_.varies(map.shape[axis]); };
    const auto indexes_varying = [&](Value input) {
      return all_.varies(Dims(input.shape().begin() + std::ssize(map.shape), input.shape().end()));
    };
    return std::ranges::any_of(map.reduced_axes, is_varying) ||
           std::ranges::any_of(node_.inputs, indexes_varying) ||
           (map.program.has_check() && all_.varies(map.shape));
  }

  // False if the node is right as it is: what it makes beyond a row's size comes from what lay beyond.
  bool reads_lengths() const {
    if (const auto* map = node_.as<Map>()) return map_reads_lengths(*map);
    if (const auto* softmax = node_.as<Softmax>()) return all_.varies(shape()[softmax->axis]);
    if (node_.as<MatMul>() != nullptr) return all_.varies(node_.inputs[0].dim(-1));
    if (node_.as<Reshape>() != nullptr) return varying_axes(shape()) != varying_axes(node_.inputs[0].shape());
    if (const auto* joined = node_.as<Concat>()) {
      return std::any_of(node_.inputs.begin(), node_.inputs.end() - 1,
                         [&](Value part) { return all_.varies(part.dim(joined->axis)); });
    }
    if (all_.varies(node_.op->sizes_used())) return true;
    if (node_.as<Attention>() != nullptr) return all_.varies(node_.inputs[Attention::key].dim(2));
    if (node_.is(Form::view) || node_.is(Form::given) || node_.as<Scan>() != nullptr) return false;
    const auto is_varying = [&](Value value) { return all_.varies(value.shape()); };
    return std::ranges::any_of(node_.inputs, is_varying) || std::ranges::any_of(node_.outputs(), is_varying);
  }

  Dims shifted(Dims sizes) const {
    if (shift_ != 0) sizes.insert(sizes.begin(), all_.rows_);
    return sizes;
  }

  // Each row's value, shaped to broadcast against `sizes`, which are shifted.
  Value size_in(const Dims& sizes, const Dim& size) const {
    if (!all_.varies(size)) return dim_scalar(graph_, size);
    Dims line(sizes.size(), 1);
    if (all_.rows_ != 1) line[all_.row_axis(sizes)] = all_.rows_;
    return reshape(all_.by_row(size), line);
  }

  Value is_within(const Dims& sizes, int axis) const {
    return less(coordinate(graph_, sizes, axis), size_in(sizes, sizes[axis]));
  }

  Value filled_beyond(Value x, int axis, Value fill) const {
    return all_.varies(x.dim(axis)) ? select(is_within(x.shape(), axis), x, fill) : x;
  }

  static Value take_along(Value x, int axis, Value positions, const Dims& sizes) {
    std::vector<AxisIndex> indices;
    indices.reserve(x.rank());
    for (int other = 0; other < x.rank(); ++other)
      indices.push_back(other == axis ? AxisIndex(positions) : AxisIndex(other));
    return gather(x, indices, sizes);
  }

  // A tensor that has the batch needs no other axis for the rows: each takes its own part.
  Value settled(Value result) const {
    const int axis = all_.row_axis(shape());
    if (axis < 0) {
      all_.lifted_.insert(node_.output());
      return result;
    }
    if (node_.as<Broadcast>() != nullptr && node_.inputs[0].dim(axis) == 1)
      return broadcast_to(move_axis(squeeze(inputs_[0], axis + 1), 0, axis), shape());
    std::vector<AxisIndex> indices{coordinate(graph_, shape(), axis)};
    for (int other = 0; other < std::ssize(shape()); ++other) indices.emplace_back(other);
    return gather(result, indices, shape());
  }

  Value restated() {
    if (const auto* map = node_.as<Map>()) return restate_map(*map);
    if (const auto* sizes = node_.as<DimTensor>()) return restate_sizes(*sizes);
    if (const auto* joined = node_.as<Concat>()) return restate_concat(joined->axis + shift_);
    if (const auto* attention = node_.as<Attention>()) return restate_attention(*attention);
    if (node_.is(Form::view)) return restate_view();
    if (const auto* normalise = node_.as<Softmax>()) {
      const int axis = normalise->axis + shift_;
      return softmax(filled_beyond(inputs_[0], axis, scalar_like(inputs_[0], -INFINITY)), axis);
    }
    if (node_.as<MatMul>() == nullptr) refuse();
    const Value zero = scalar_like(inputs_[0], 0);
    const int rank = inputs_[0].rank();
    return graph_.emit(
        MatMul(), {filled_beyond(inputs_[0], rank - 1, zero), filled_beyond(inputs_[1], rank - 2, zero)});
  }

  Value restate_sizes(const DimTensor& sizes) const {
    Values columns;
    for (const Dim& element : sizes.elements) columns.push_back(unsqueeze(all_.by_row(element), 1));
    return reshape(cast(concat(columns, 1), sizes.dtype), shifted(shape()));
  }

  Value restate_view() const {
    const Value x = inputs_[0];
    const Dims sizes = shifted(shape());
    if (node_.as<Broadcast>() != nullptr) return graph_.emit(Broadcast(sizes), {x});
    if (node_.as<Reshape>() != nullptr) return reads_lengths() ? restate_reshape() : reshape(x, sizes);
    if (const auto* swap = node_.as<Transpose>()) {
      AxisOrder order{0};
      for (const int axis : swap->order) order.push_back(axis + 1);
      return transpose(x, order);
    }
    const auto* cut = node_.as<Slice>();
    if (cut == nullptr) return graph_.add(node_.op, inputs_)[0];
    const int axis = cut->axis + shift_;
    if (!reads_lengths()) return slice(x, axis, cut->start, cut->size, cut->step);
    const Value steps = coordinate(graph_, sizes, axis) * size_in(sizes, cut->step);
    return take_along(x, axis, size_in(sizes, cut->start) + steps, sizes);
  }

  // The order of the elements is that at each row's own sizes.
  Value restate_reshape() const {
    const Value x = inputs_[0];
    const Dims sizes = shifted(shape());
    Value position = integer_scalar(graph_, DType::i64, 0);
    for (int axis = shift_; axis < std::ssize(sizes); ++axis)
      position = position * size_in(sizes, sizes[axis]) + coordinate(graph_, sizes, axis);
    std::vector<AxisIndex> indices(x.rank(), 0);
    for (int axis = x.rank() - 1; axis >= shift_; --axis) {
      const Value size = size_in(sizes, x.dim(axis));
      indices[axis] = axis == shift_ ? position : binary(ScalarOp::rem, position, size);
      position = position / size;
    }
    return gather(x, indices, sizes);
  }

  Value restate_concat(int axis) const {
    if (!reads_lengths()) return concat(inputs_, axis);
    const Dims sizes = shifted(shape());
    Value result;
    Dim start = 0;
    for (const Value part : inputs_) {
      const Value position = coordinate(graph_, sizes, axis) - size_in(sizes, start);
      const Value placed = take_along(part, axis, position, sizes);
      result = result ? select(less(position, 0), result, placed) : placed;
      start = start + part.dim(axis);
    }
    return result;
  }

  // An index beyond a row's own size must load zero, as one beyond the table does.
  void bound_indices(const Map& map, const Instruction& load) {
    const Dims table = inputs_[load.input].shape();
    for (std::size_t i = 0; i < load.args.size(); ++i) {
      const Dim& size = table[map.shape.size() + i];
      const Instruction& source = map.program.code[load.args[i]];
      if (!all_.varies(size)) continue;
      if (source.op != ScalarOp::load || !source.args.empty()) refuse();
      Value& index = inputs_[source.input];
      index = select(less(cast(index, DType::i64), size_in(map.shape, size)), index,
                     cast(dim_scalar(graph_, size), index.dtype()));
    }
  }

  // Maps are still unfused: each is one operation on its inputs.
  Value restate_map(Map map) {
    map.shape = shifted(map.shape);
    for (int& axis : map.reduced_axes) axis += shift_;
    const std::vector<Instruction>& code = map.program.code;
    for (const Instruction& at : code) {
      if (at.op == ScalarOp::load) bound_indices(map, at);
    }
    for (int axis = 0; axis < std::ssize(map.shape); ++axis) {
      const bool is_reduced = std::ranges::count(map.reduced_axes, axis) > 0;
      if (!all_.varies(map.shape[axis]) || (!is_reduced && !map.program.has_check())) continue;
      if (code.size() != inputs_.size() + 1) refuse();
      // A check passes its own lower bound.
      const Value fill = is_reduced ? neutral_for(code.back().op, inputs_[0]) : inputs_[1];
      inputs_[0] = filled_beyond(inputs_[0], axis, fill);
    }
    return graph_.emit(std::move(map), inputs_);
  }

  Value restate_attention(Attention op) const {
    const Value query = inputs_[Attention::query];
    if (shift_ != 0 || op.has_visibility || all_.varies(op.sizes_used())) refuse();
    const Dims scores{query.dim(0), query.dim(1), query.dim(2), inputs_[Attention::key].dim(2)};
    Values extras(inputs_.begin() + op.first_extra(), inputs_.end());
    Value mask = scalar(graph_, DType::f32, 0);
    if (!std::exchange(op.mask, {}).code.empty()) {
      mask = extras.back();
      extras.pop_back();
    }
    return attend(std::move(op), query, inputs_[Attention::key], inputs_[Attention::value], extras,
                  where(is_within(scores, 3), mask, -INFINITY));
  }

  RowLengths& all_;
  Graph& graph_;
  const Node& node_;
  Values inputs_;
  int shift_ = 0;
};

RowLengths::RowLengths(Graph& graph, Dim rows, std::map<int, Value> lengths)
    : graph_(graph), rows_(std::move(rows)), symbols_(std::move(lengths)) {
  for (const auto& [id, values] : symbols_) lengths_.insert(id);
  for (const NamedValue& input : graph.inputs) {
    for (const Dim& size : input.value.shape()) {
      if (const Symbol* symbol = size.as_symbol()) symbols_.emplace(symbol->id, dim_scalar(graph, size));
    }
  }
}

Values RowLengths::restate(const Node& node, const Values& inputs) {
  return Restatement(*this, node, inputs).run();
}

bool RowLengths::varies(const Dim& size) const {
  bool found = false;
  size.for_each_symbol([&](const Symbol& symbol) { found = found || lengths_.contains(symbol.id); });
  return found;
}

bool RowLengths::varies(const Dims& sizes) const {
  return std::ranges::any_of(sizes, [&](const Dim& size) { return varies(size); });
}

Value RowLengths::by_row(const Dim& size) {
  Values slots;
  const Slot result = compile_dim(size, [&](const ShapeInstruction& at) {
    if (at.op == ShapeOp::constant) {
      slots.push_back(integer_scalar(graph_, DType::i64, at.a));
    } else if (at.op == ShapeOp::symbol) {
      slots.push_back(symbols_.at(static_cast<int>(at.a)));
    } else {
      slots.push_back(apply_to_lengths(at.op, slots[at.a], slots[at.b]));
    }
    return static_cast<Slot>(slots.size() - 1);
  });
  return broadcast_to(slots[result], {rows_});
}

int RowLengths::row_axis(const Dims& shape) const {
  const auto found = std::ranges::find(shape, rows_);
  return found == shape.end() ? -1 : static_cast<int>(found - shape.begin());
}

}  // namespace ingot
