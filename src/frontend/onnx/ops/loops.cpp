// Loop and Scan.
#include <algorithm>

#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/ops/sequences.h"
#include "frontend/onnx/scope.h"
#include "ir/nested.h"

namespace ingot::onnx {
namespace {

constexpr std::int64_t kMostUnrolled = 4096;

// What one iteration gives.
struct Iteration {
  Value goes_on;  // Null if it always does.
  Items state;
  Values outputs;
};

// Imports one iteration into `scope`. `capture` brings values of the enclosing graph there.
using Body = std::function<Iteration(Scope& scope, const Scope::Capture& capture, const Dim& number,
                                     const Items& state)>;

// How a loop's state gets from one iteration to the next.
struct Carriage {
  std::vector<int> changing_axes;
  // What the body hands on as it came is not carried. The body reads it from outside, so a weight stays one.
  bool stays = false;
  // A sequence that the body only appends to is not carried; what is appended is stacked, like an output.
  bool only_grows = false;
  // For an empty sequence: a stack of no elements, once the body has shown their type.
  Value empty;
};

bool is_true(Value condition) { return !condition || known_dims(condition) == Dims{1}; }

// Builds a Loop node; or, where no one body fits every iteration, a copy of the body for each.
class LoopImport {
 public:
  LoopImport(Scope& scope, Dim limit, Value condition, Items state, Body body)
      : scope_(scope),
        limit_(std::move(limit)),
        condition_(condition ? as_scalar(condition) : scalar(scope.graph(), DType::boolean, 1)),
        has_condition_(!is_true(condition)),
        state_(std::move(state)),
        carriages_(state_.size()),
        body_(std::move(body)) {}

  void mark_staying(std::size_t index) { carriages_[index].stays = true; }
  void mark_growing(std::size_t index) { carriages_[index].only_grows = state_[index].sequence.has_value(); }

  // The last state, and then the stacked outputs.
  Items lower() {
    try {
      // Each pass that fails has learnt that something more varies.
      while (true) {
        if (std::optional<Items> results = try_loop()) return std::move(*results);
      }
    } catch (const NotConstant& error) {
      return unroll(error.what());
    }
  }

 private:
  [[noreturn]] static void needs_unrolling(const std::string& reason) { throw NotConstant({}, reason); }

  Item carry(LoopBuilder& loop, std::size_t index) const {
    const Item& item = state_[index];
    const Carriage& carriage = carriages_[index];
    if (carriage.stays) return {};
    if (item.tensor) return loop.carry(item.tensor, carriage.changing_axes);
    if (!item.sequence) return item;
    Sequence sequence = {item.sequence->dtype};
    if (carriage.only_grows || (item.sequence->parts.empty() && !carriage.empty)) return sequence;
    const Value stack = carriage.empty ? carriage.empty : uniform_stack(*item.sequence);
    sequence.parts.push_back({loop.carry(stack, carriage.changing_axes), true});
    return sequence;
  }

  static Value uniform_stack(const Sequence& sequence) {
    if (sequence.parts.empty() || !has_one_shape(sequence))
      needs_unrolling("the tensors of a sequence differ in shape");
    return as_stack(sequence);
  }

  static void check_steady(const LoopBuilder& loop, Value stack) {
    for (int axis = 1; axis < stack.rank(); ++axis) {
      if (loop.varies(stack.dim(axis))) needs_unrolling("the tensors of a sequence differ in shape");
    }
  }

  // The tensor to carry on, if there is one. Notes in `is_stable_` whether it fits what was carried in.
  Value next_of(const LoopBuilder& loop, std::size_t index, const Item& before, const Item& after) {
    Carriage& carriage = carriages_[index];
    if (carriage.stays) return {};
    if (before.is_empty() != after.is_empty() || before.sequence.has_value() != after.sequence.has_value()) {
      needs_unrolling("its state changes its kind");
    }
    if (before.is_empty() || carriage.only_grows) return {};
    if (after.sequence && before.sequence->parts.empty()) {
      if (after.sequence->parts.empty()) return {};
      const Value stack = uniform_stack(*after.sequence);
      check_steady(loop, stack);
      carriage.empty = empty_stack(scope_.graph(), stack.type());
      is_stable_ = false;
      return {};
    }
    const Value current = before.tensor ? before.tensor : before.sequence->parts.front().value;
    const Value next = after.tensor ? after.tensor : uniform_stack(*after.sequence);
    if (next.rank() != current.rank()) needs_unrolling("its state changes its rank");
    for (int axis = 0; axis < next.rank(); ++axis) {
      if (next.dim(axis) == current.dim(axis) || loop.varies(current.dim(axis))) continue;
      carriage.changing_axes.push_back(axis);
      is_stable_ = false;
    }
    return next;
  }

  std::optional<Items> try_loop() {
    LoopBuilder loop(scope_.graph(), limit_);
    if (has_condition_) loop.run_while(condition_);
    Items before;
    for (std::size_t i = 0; i < state_.size(); ++i) before.push_back(carry(loop, i));
    const Scope::Capture capture = [&](Value value) { return loop.capture(value); };
    for (std::size_t i = 0; i < state_.size(); ++i) {
      if (carriages_[i].stays) before[i] = state_[i].mapped(capture);
    }
    Scope scope = scope_.nested(loop.body(), capture, loop.iteration());
    const Iteration iteration = body_(scope, capture, loop.iteration(), before);

    is_stable_ = has_condition_ || is_true(iteration.goes_on);
    has_condition_ = has_condition_ || !is_stable_;
    Values next;
    if (has_condition_) next.push_back(iteration.goes_on);
    Values stacked = iteration.outputs;
    for (std::size_t i = 0; i < state_.size(); ++i) {
      if (const Value value = next_of(loop, i, before[i], iteration.state[i])) next.push_back(value);
      if (!carriages_[i].only_grows) continue;
      check_steady(loop, stacked.emplace_back(uniform_stack(*iteration.state[i].sequence)));
    }
    if (!is_stable_) return std::nullopt;
    return collect(before, loop.finish(next, stacked), next.size(), iteration.outputs.size());
  }

  Items collect(const Items& before, const Values& results, std::size_t carried, std::size_t outputs) const {
    auto last = results.begin() + (has_condition_ ? 1 : 0);
    const auto first_output = results.begin() + static_cast<std::ptrdiff_t>(carried);
    const auto end_of_outputs = first_output + static_cast<std::ptrdiff_t>(outputs);
    auto appended = end_of_outputs;
    Items items;
    for (std::size_t i = 0; i < state_.size(); ++i) {
      if (carriages_[i].stays) {
        items.push_back(state_[i]);
      } else if (carriages_[i].only_grows) {
        items.push_back(state_[i]);
        items.back().sequence->parts.push_back({merge_axes(*appended++, 0, 2), true});
      } else {
        items.push_back(before[i].mapped([&](Value /*inner*/) { return *last++; }));
      }
    }
    items.insert(items.end(), first_output, end_of_outputs);
    return items;
  }

  Items unroll(std::string_view reason) const {
    const std::string what = fmt::format("{}, so its number of iterations", reason);
    Items state = state_;
    std::vector<Values> outputs;
    Value goes_on = condition_;
    const auto runs = [&](std::int64_t number) {
      if (!limit_.is_constant()) constant_size(scope_.graph(), limit_, what);
      return number < limit_.value() && (!goes_on || scope_.decide(dims_in(goes_on).front(), what));
    };
    for (std::int64_t number = 0; runs(number); ++number) {
      if (number == kMostUnrolled) fail(Code::unsupported, "{} must be at most {}", what, kMostUnrolled);
      Scope scope = scope_.nested();
      Iteration iteration = body_(scope, [](Value value) { return value; }, number, state);
      goes_on = iteration.goes_on;
      state = std::move(iteration.state);
      outputs.resize(iteration.outputs.size());
      for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(iteration.outputs[i]);
    }
    for (const Values& parts : outputs) state.emplace_back(stack(parts, 0));
    return state;
  }

  Scope& scope_;
  Dim limit_;
  Value condition_;
  bool has_condition_;
  Items state_;
  std::vector<Carriage> carriages_;
  Body body_;
  bool is_stable_ = true;
};

// From a body's results: the state, and then the outputs.
Iteration iteration_of(std::span<const Item> results, std::size_t state_size) {
  if (results.size() < state_size) fail(Code::bad_model, "its body has too few outputs");
  Iteration iteration = {
      .state = {results.begin(), results.begin() + static_cast<std::ptrdiff_t>(state_size)}};
  for (const Item& output : results.subspan(state_size)) {
    if (!output.tensor) fail(Code::bad_model, "the outputs that it stacks must be tensors");
    iteration.outputs.push_back(output.tensor);
  }
  return iteration;
}

int count_readers(const GraphProto& graph, std::string_view name) {
  std::int64_t count = std::ranges::count(graph.outputs, name, &ValueInfoProto::name);
  for (const NodeProto& node : graph.nodes) {
    count += std::ranges::count(node.inputs, name);
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) count += std::ranges::count(attribute.graph->outer_names, name);
    }
  }
  return static_cast<int>(count);
}

// Whether `to` is `from` with tensors appended, and nothing else looks at either.
bool only_appends(const GraphProto& body, std::string_view from, std::string_view to) {
  bool appends = false;
  for (const NodeProto& node : body.nodes) {
    if (node.inputs.empty() || node.outputs.empty() || node.inputs[0] != from) continue;
    const bool is_append = node.operator_name() == "SequenceInsert" && node.inputs.size() == 2;
    if ((!is_append && node.operator_name() != "Identity") || count_readers(body, from) != 1) return false;
    appends = appends || is_append;
    from = node.outputs[0];
  }
  return appends && from == to && count_readers(body, to) == 1;
}

// Whether `to` is `from`, or a copy of it. TensorFlow's loops get their weights in this way.
bool hands_on(const GraphProto& body, std::string_view from, std::string_view to) {
  for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
    if (std::ranges::count(node->outputs, to) == 0) continue;
    if (node->operator_name() != "Identity" || node->inputs.empty()) return false;
    to = node->inputs[0];
  }
  return to == from;
}

Results lower_loop(Call& call) {
  const GraphProto& graph = call.subgraph("body");
  Items state;
  for (int i = 2; i < call.input_count(); ++i) state.push_back(call.item(i));
  if (graph.inputs.size() < state.size() + 2 || graph.outputs.size() < state.size() + 1) {
    fail(Code::bad_model, "its body does not take and give its {} carried values", state.size());
  }
  const Body body = [&](Scope& scope, const Scope::Capture& /*capture*/, const Dim& number,
                        const Items& current) {
    // The two leading inputs have whichever rank the body declares.
    const auto shaped = [&](Value value, int input) {
      const auto& declared = graph.inputs[input].shape;
      return declared && declared->size() == 1 ? reshape(value, {1}) : value;
    };
    Items arguments = {shaped(dim_scalar(scope.graph(), number), 0),
                       shaped(scalar(scope.graph(), DType::boolean, 1), 1)};
    arguments.insert(arguments.end(), current.begin(), current.end());
    const Items results = scope.run(graph, arguments);
    if (!results.front().tensor) fail(Code::bad_model, "its body must give a condition first");
    Iteration iteration = iteration_of(std::span(results).subspan(1), current.size());
    iteration.goes_on = as_scalar(cast(results.front().tensor, DType::boolean));
    return iteration;
  };
  LoopImport loop(call.scope(), call.has_input(0) ? call.dim(0) : INT64_MAX, call.optional_input(1), state,
                  body);
  for (std::size_t i = 0; i < state.size(); ++i) {
    const std::string_view from = graph.inputs[i + 2].name;
    const std::string_view to = graph.outputs[i + 1].name;
    if (hands_on(graph, from, to)) loop.mark_staying(i);
    if (only_appends(graph, from, to)) loop.mark_growing(i);
  }
  return loop.lower();
}

// Runs `graph` along the first axis of each of `scanned`.
Items scan_rows(Scope& outer, const GraphProto& graph, const Items& state, Values scanned) {
  const Dim steps = scanned.front().dim(0);
  for (Value& x : scanned) x = expect_size(x, 0, steps, "a scanned axis");
  const Body body = [&](Scope& scope, const Scope::Capture& capture, const Dim& number,
                        const Items& current) {
    Items arguments = current;
    for (const Value x : scanned) arguments.emplace_back(pick(capture(x), 0, number));
    return iteration_of(scope.run(graph, arguments), current.size());
  };
  return LoopImport(outer, steps, {}, state, body).lower();
}

std::int64_t entry_or_zero(const Sizes& values, std::size_t index) {
  return index < values.size() ? values[index] : 0;
}

std::size_t state_size_of(Call& call, std::size_t inputs) {
  const std::int64_t scanned = call.integer("num_scan_inputs");
  if (scanned < 1 || scanned > inputs)
    fail(Code::bad_model, "it cannot scan {} of its {} inputs", scanned, inputs);
  return inputs - scanned;
}

// In opset 8, everything has a leading batch axis, and each row is scanned on its own.
Results lower_batched_scan(Call& call) {
  const GraphProto& graph = call.subgraph("body");
  const Sizes directions = call.integers("directions");
  Values inputs = {call.input_of_min_rank(1, 1)};
  for (int i = 2; i < call.input_count(); ++i)
    inputs.push_back(expect_size(call.input_of_min_rank(i, 1), 0, inputs[0].dim(0), "the batch"));
  const std::size_t state_size = state_size_of(call, inputs.size());
  const Body body = [&](Scope& scope, const Scope::Capture& capture, const Dim& number,
                        const Items& /*current*/) {
    Items state;
    Values scanned;
    for (const Value input : inputs) {
      const Value row = pick(capture(input), 0, number);
      if (state.size() < state_size) {
        state.emplace_back(row);
      } else {
        const Value steps = move_axis(row, 0, 0);
        scanned.push_back(entry_or_zero(directions, scanned.size()) != 0 ? flip(steps, 0) : steps);
      }
    }
    return iteration_of(scan_rows(scope, graph, state, scanned), 0);
  };
  return LoopImport(call.scope(), inputs[0].dim(0), {}, {}, body).lower();
}

Results lower_scan(Call& call) {
  if (call.opset() < 9) return lower_batched_scan(call);
  const Values inputs = call.inputs();
  const std::size_t state_size = state_size_of(call, inputs.size());
  const Sizes input_axes = call.integers("scan_input_axes");
  const Sizes input_directions = call.integers("scan_input_directions");
  const Sizes output_axes = call.integers("scan_output_axes");
  const Sizes output_directions = call.integers("scan_output_directions");
  Values scanned;
  for (std::size_t i = 0; state_size + i < inputs.size(); ++i) {
    const Value x = inputs[state_size + i];
    const Value steps = move_axis(x, normalize_axis(entry_or_zero(input_axes, i), x.rank()), 0);
    scanned.push_back(entry_or_zero(input_directions, i) != 0 ? flip(steps, 0) : steps);
  }
  const Items state(inputs.begin(), inputs.begin() + static_cast<std::ptrdiff_t>(state_size));
  Items results = scan_rows(call.scope(), call.subgraph("body"), state, scanned);
  for (std::size_t i = 0; state_size + i < results.size(); ++i) {
    Value& y = results[state_size + i].tensor;
    y = move_axis(entry_or_zero(output_directions, i) != 0 ? flip(y, 0) : y, 0,
                  normalize_axis(entry_or_zero(output_axes, i), y.rank()));
  }
  return results;
}

}  // namespace

Operators loop_operators() {
  return {
      {"Loop", lower_loop,
       "State that changes rank, and sequences of unlike shapes, unroll it and may specialise the engine."},
      {"Scan", lower_scan, "No `sequence_lens` (opset 8)."},
  };
}

}  // namespace ingot::onnx
