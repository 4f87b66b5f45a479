// Sequences and optionals. A sequence is a list of tensors while building, so most of these cost nothing.
#include "frontend/onnx/ops/sequences.h"

#include <algorithm>
#include <utility>

#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/scope.h"
#include "ir/nested.h"

namespace ingot::onnx {
namespace {

using Parts = std::vector<Sequence::Part>;

Dim count_of(const Sequence::Part& part) { return part.is_stack ? part.value.dim(0) : 1; }

Value stacked(const Sequence::Part& part) { return part.is_stack ? part.value : unsqueeze(part.value, 0); }

Dims element_shape(const Sequence::Part& part) {
  return sizes_of(part.value, part.is_stack ? 1 : 0, part.value.rank());
}

Dim checked_position(Graph& graph, const Dim& position, const Dim& length, const Dim& limit) {
  const Dim wrapped = position + is_less(position, 0) * length;
  graph.require(is_at_most(0, wrapped) * is_less(wrapped, limit), "position {} is outside a sequence of {}",
                {position, length});
  return wrapped;
}

// The parts before a position, and those from it on.
std::pair<Parts, Parts> cut_at(Scope& scope, const Sequence& sequence, const Dim& position) {
  if (position == length_of(sequence)) return {sequence.parts, {}};
  const bool is_dynamic = !position.is_constant() && !sequence.parts.empty() && has_one_shape(sequence);
  const Parts parts = is_dynamic ? Parts{{as_stack(sequence), true}} : sequence.parts;
  std::pair<Parts, Parts> sides;
  Dim start;
  for (const Sequence::Part& part : parts) {
    if (part.is_stack) {
      const Dim before = max(min(position - start, count_of(part)), 0);
      if (before != 0) sides.first.push_back({slice(part.value, 0, 0, before), true});
      if (before != count_of(part))
        sides.second.push_back({slice(part.value, 0, before, count_of(part) - before), true});
    } else {
      (scope.decide(is_less(start, position), "a position in a sequence") ? sides.first : sides.second)
          .push_back(part);
    }
    start = start + count_of(part);
  }
  return sides;
}

Results lower_sequence_construct(Call& call) {
  Sequence sequence = {call.input(0).dtype()};
  for (const Value input : call.inputs()) sequence.parts.push_back({input});
  return sequence;
}

Results lower_sequence_insert(Call& call) {
  const Sequence sequence = call.sequence(0);
  const Dim length = length_of(sequence);
  const Dim position =
      call.has_input(2) ? checked_position(call.graph(), call.dim(2), length, length + 1) : length;
  auto [parts, rest] = cut_at(call.scope(), sequence, position);
  parts.push_back({call.input(1)});
  parts.insert(parts.end(), rest.begin(), rest.end());
  return Sequence{call.input(1).dtype(), std::move(parts)};
}

Results lower_sequence_erase(Call& call) {
  const Sequence sequence = call.sequence(0);
  const Dim length = length_of(sequence);
  const Dim position = checked_position(call.graph(), call.has_input(1) ? call.dim(1) : -1, length, length);
  Parts parts = cut_at(call.scope(), sequence, position).first;
  const Parts rest = cut_at(call.scope(), sequence, position + 1).second;
  parts.insert(parts.end(), rest.begin(), rest.end());
  return Sequence{sequence.dtype, std::move(parts)};
}

Results lower_split_to_sequence(Call& call) {
  const Value x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  const bool keeps_axis = call.flag("keepdims", true);
  Sequence sequence = {x.dtype()};
  if (call.has_input(1) && call.input(1).rank() > 0) {
    for (const Value part : split(x, axis, call.sizes(1))) sequence.parts.push_back({part});
    return sequence;
  }
  const Dim size = call.has_input(1) ? call.dim(1) : 1;
  call.graph().require(is_less(0, size), "it cannot split into parts of {} elements", {size});
  const Dim count = max(floor_div(x.dim(axis), size), 0);
  const Value whole_parts =
      move_axis(split_axis(slice(x, axis, 0, count * size), axis, {count, size}), axis, 0);
  sequence.parts.push_back(
      {keeps_axis || call.has_input(1) ? whole_parts : squeeze(whole_parts, axis + 1), true});
  const Dim left = x.dim(axis) - count * size;
  if (left != 0) {
    const Dim is_there = is_less(0, left);
    sequence.parts.push_back({slice(unsqueeze(slice(x, axis, count * size, left), 0), 0, 0, is_there), true});
  }
  return sequence;
}

Results lower_concat_from_sequence(Call& call) {
  const Sequence sequence = call.sequence(0);
  if (sequence.parts.empty()) fail(Code::bad_shape, "its sequence is empty");
  const int rank = static_cast<int>(element_shape(sequence.parts.front()).size());
  if (call.flag("new_axis")) return move_axis(as_stack(sequence), 0, call.axis(rank + 1));
  const int axis = call.axis(rank);
  Values parts;
  for (const Sequence::Part& part : sequence.parts) {
    if (element_shape(part).size() != rank)
      fail(Code::bad_shape, "the elements of its sequence differ in rank");
    parts.push_back(merge_axes(move_axis(stacked(part), 0, axis), axis, axis + 2));
  }
  return concat(std::move(parts), axis);
}

// The body's results for the elements at one position.
Items map_position(Scope& scope, const GraphProto& body, Items arguments, const Dim& position) {
  for (Item& argument : arguments) {
    if (argument.sequence) argument = element_at(scope, *argument.sequence, position);
  }
  const Items results = scope.run(body, arguments);
  for (const Item& result : results) {
    if (!result.tensor) fail(Code::bad_model, "its body must give tensors");
  }
  return results;
}

Results lower_sequence_map(Call& call) {
  const GraphProto& body = call.subgraph("body");
  const Dim length = length_of(call.sequence(0));
  Items arguments;
  for (int i = 0; i < call.input_count(); ++i) arguments.push_back(call.item(i));
  Items outputs(body.outputs.size(), Sequence());
  const auto append = [&](std::size_t output, Value value, bool is_stack) {
    outputs[output].sequence->dtype = value.dtype();
    outputs[output].sequence->parts.push_back({value, is_stack});
  };
  if (length.is_constant()) {
    for (std::int64_t position = 0; position < length.value(); ++position) {
      Scope scope = call.scope().nested();
      const Items results = map_position(scope, body, arguments, position);
      for (std::size_t i = 0; i < results.size(); ++i) append(i, results[i].tensor, false);
    }
    return outputs;
  }

  LoopBuilder loop(call.graph(), length);
  const Scope::Capture capture = [&](Value value) { return loop.capture(value); };
  Scope scope = call.scope().nested(loop.body(), capture, loop.iteration());
  for (Item& argument : arguments) argument = argument.mapped(capture);
  Values results;
  try {
    for (const Item& result : map_position(scope, body, arguments, loop.iteration()))
      results.push_back(result.tensor);
  } catch (const NotConstant& error) {
    throw NotConstant(dim_scalar(call.graph(), length), error.what());
  }
  results = loop.finish({}, results);
  for (std::size_t i = 0; i < results.size(); ++i) append(i, results[i], true);
  return outputs;
}

Results lower_optional(Call& call) {
  call.ignore("type");
  return Items{call.item(0)};
}

Results lower_optional_get_element(Call& call) {
  if (!call.has_input(0)) fail(Code::bad_shape, "its optional is empty");
  return Items{call.item(0)};
}

}  // namespace

Dim length_of(const Sequence& sequence) {
  Dim length;
  for (const Sequence::Part& part : sequence.parts) length = length + count_of(part);
  return length;
}

bool has_one_shape(const Sequence& sequence) {
  return std::ranges::all_of(sequence.parts, [&](const auto& part) {
    return element_shape(part) == element_shape(sequence.parts.front());
  });
}

Value element_at(Scope& scope, const Sequence& sequence, const Dim& position) {
  const Dim length = length_of(sequence);
  const Dim index = checked_position(scope.graph(), position, length, length);
  if (sequence.parts.empty()) fail(Code::bad_shape, "its sequence is empty");
  Dim end;
  for (const Sequence::Part& part : sequence.parts) {
    const Dim start = std::exchange(end, end + count_of(part));
    const Dim is_here = &part == &sequence.parts.back() ? 1 : is_less(index, end);
    if (!part.is_stack && index == start) return part.value;
    if (!is_here.is_constant() && has_one_shape(sequence)) break;
    if (scope.decide(is_here, "a position in a sequence of tensors that differ in shape")) {
      return part.is_stack ? pick(part.value, 0, index - start) : part.value;
    }
  }
  return pick(as_stack(sequence), 0, index);
}

Value as_stack(const Sequence& sequence) {
  Values parts;
  for (const Sequence::Part& part : sequence.parts) parts.push_back(stacked(part));
  return concat(std::move(parts), 0);
}

Value empty_stack(Graph& graph, const Type& like) {
  Dims shape = like.shape;
  shape.front() = 0;
  return full(graph, shape, like.dtype, 0);
}

Operators sequence_operators() {
  return {
      {"ConcatFromSequence", lower_concat_from_sequence},
      {"Optional", lower_optional},
      {"OptionalGetElement", lower_optional_get_element},
      {"OptionalHasElement",
       [](Call& call) -> Results {
         return scalar(call.graph(), DType::boolean, call.item(0).is_empty() ? 0 : 1);
       }},
      {"SequenceAt",
       [](Call& call) -> Results { return element_at(call.scope(), call.sequence(0), call.dim(1)); }},
      {"SequenceConstruct", lower_sequence_construct},
      {"SequenceEmpty", [](Call& call) -> Results { return Sequence{call.dtype("dtype", DType::f32)}; }},
      {"SequenceErase", lower_sequence_erase},
      {"SequenceInsert", lower_sequence_insert},
      {"SequenceLength",
       [](Call& call) -> Results { return dim_scalar(call.graph(), length_of(call.sequence(0))); }},
      {"SequenceMap", lower_sequence_map},
      {"SplitToSequence", lower_split_to_sequence},
  };
}

}  // namespace ingot::onnx
