#include "ir/ops/control.h"

#include <algorithm>

#include "base/error.h"
#include "ir/evaluate.h"

namespace ingot {
namespace {

// Gives each of `free` that stands in `declared` its actual size.
void bind_sizes(const Dims& declared, const Sizes& actual, const Dims& free,
                std::vector<std::int64_t>& symbols) {
  for (size_t axis = 0; axis < declared.size(); ++axis) {
    if (std::find(free.begin(), free.end(), declared[axis]) != free.end())
      symbols[declared[axis].as_symbol()->id] = actual[axis];
  }
}

// Nothing if there are none.
std::string symbols_text(std::string_view name, const Dims& symbols) {
  return symbols.empty() ? "" : fmt::format(" {}={}", name, bracketed(symbols));
}

std::string body_text(const Graph& graph) { return "{\n" + to_string(graph) + "}"; }

Array stack(const Arrays& parts, const Type& type, const Dims& binds, std::vector<std::int64_t>& symbols) {
  Sizes shape = parts.empty() ? Sizes(type.shape.size() - 1, 0) : parts[0].shape;
  shape.insert(shape.begin(), std::ssize(parts));
  bind_sizes(type.shape, shape, binds, symbols);
  Array result = Array::allocate(type.dtype, evaluate(type.shape, symbols));
  for (std::int64_t i = 0; i < std::ssize(parts); ++i) {
    if (parts[i].shape != parts[0].shape) {
      fail(Code::bad_shape, "a loop's stacked output changes its shape from {} to {}",
           bracketed(parts[0].shape), bracketed(parts[i].shape));
    }
    copy_elements(parts[i], result.sliced(0, i, 1).reshaped(parts[i].shape));
  }
  return result;
}

}  // namespace

std::string ReadDims::attributes() const { return bracketed(symbols); }
std::vector<Type> ReadDims::infer(const Values& /*inputs*/) const { return {}; }

Arrays ReadDims::evaluate(const Evaluation& evaluation) const {
  bind_sizes(symbols, evaluation.inputs[0].integers(), symbols, evaluation.symbols);
  return {};
}

const ReadDims* find_read_back(Value source) {
  constexpr std::size_t kLatest = 256;
  const std::span<const Node* const> controls = source.graph().controls;
  for (const Node* control : controls.last(std::min(controls.size(), kLatest))) {
    if (control->inputs.size() != 1 || control->inputs[0] != source) continue;
    if (const auto* read = control->as<ReadDims>()) return read;
  }
  return nullptr;
}

std::string If::attributes() const {
  return fmt::format("{}{} {} else {}", condition, symbols_text("binds", binds), body_text(*then_graph),
                     body_text(*else_graph));
}

Arrays If::evaluate(const Evaluation& evaluation) const {
  const Graph& taken = condition.evaluate(evaluation.symbols) != 0 ? *then_graph : *else_graph;
  Arrays outputs = evaluate_nested(taken, evaluation.inputs, evaluation.symbols);
  for (size_t i = 0; i < outputs.size(); ++i)
    bind_sizes(results[i].shape, outputs[i].shape, binds, evaluation.symbols);
  return outputs;
}

std::string Loop::attributes() const {
  return fmt::format("{} < {} carried={}{}{}{} {}", iteration, limit, carried, has_condition ? " while" : "",
                     symbols_text("binds", binds), symbols_text("carried_sizes", carried_sizes),
                     body_text(*body));
}

Arrays Loop::evaluate(const Evaluation& evaluation) const {
  std::vector<std::int64_t>& symbols = evaluation.symbols;
  Arrays state = evaluation.inputs;
  std::vector<Arrays> stacked(results.size() - carried);
  const std::int64_t most = limit.evaluate(symbols);
  for (std::int64_t i = 0; i < most && (!has_condition || state[0].integers()[0] != 0); ++i) {
    symbols[iteration.as_symbol()->id] = i;
    for (int k = 0; k < carried; ++k)
      bind_sizes(body->inputs[k].value.shape(), state[k].shape, carried_sizes, symbols);
    const Arrays outputs = evaluate_nested(*body, state, symbols);
    std::copy_n(outputs.begin(), carried, state.begin());
    for (size_t k = 0; k < stacked.size(); ++k) stacked[k].push_back(outputs[carried + k]);
  }

  state.resize(carried);
  for (int k = 0; k < carried; ++k) bind_sizes(results[k].shape, state[k].shape, binds, symbols);
  for (size_t k = 0; k < stacked.size(); ++k)
    state.push_back(stack(stacked[k], results[carried + k], binds, symbols));
  return state;
}

const Dims& symbols_bound_by(const Node& control) {
  const auto* read = control.as<ReadDims>();
  return read != nullptr ? read->symbols : control.as<Nested>()->binds;
}

std::vector<std::shared_ptr<Graph>> graphs_run_by(const Node& control) {
  const auto* nested = control.as<Nested>();
  return nested != nullptr ? nested->graphs() : std::vector<std::shared_ptr<Graph>>();
}

std::vector<int> controls_before_requirements(const Graph& graph) {
  std::unordered_map<int, int> bound_after;
  int count = 0;
  for (const Node* control : graph.controls) {
    ++count;
    for (const Dim& bound : symbols_bound_by(*control)) {
      bound_after[bound.as_symbol()->id] = count;
    }
  }

  std::vector<int> result;
  for (const Requirement& requirement : graph.requirements) {
    int latest = 0;
    const auto visit = [&](const Symbol& symbol) { latest = std::max(latest, bound_after[symbol.id]); };
    requirement.holds.for_each_symbol(visit);
    for (const Dim& value : requirement.values) value.for_each_symbol(visit);
    result.push_back(latest);
  }
  return result;
}

}  // namespace ingot
