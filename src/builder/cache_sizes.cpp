#include "builder/cache_sizes.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "frontend/onnx/format/model.h"

namespace ingot::builder {
namespace {

Value port_named(const std::vector<NamedValue>& ports, std::string_view name) {
  const auto found = std::ranges::find(ports, name, &NamedValue::name);
  return found == ports.end() ? Value() : found->value;
}

// A state that comes back with another length.
struct GrowingState {
  std::string_view name;
  int axis = 0;
  Dim before;
  Dim after;

  // Whether the graph shows that a run adds as much at any length.
  bool has_known_growth() const {
    bool depends_on_length = false;
    (after - before).for_each_symbol([&](const Symbol& symbol) {
      depends_on_length = depends_on_length || symbol.id == before.as_symbol()->id;
    });
    return !depends_on_length;
  }
};

std::vector<GrowingState> growing_states(const Graph& graph, const onnx::ImportOptions& options) {
  std::vector<GrowingState> states;
  for (const auto& [name, past] : graph.inputs) {
    const auto output = options.states.find(name);
    const Value present =
        output == options.states.end() ? Value() : port_named(graph.outputs, output->second);
    if (!present || present.rank() != past.rank()) continue;
    for (int axis = 1; axis < past.rank(); ++axis) {
      if (past.dim(axis).as_symbol() != nullptr && present.dim(axis) != past.dim(axis))
        states.push_back({name, axis, past.dim(axis), present.dim(axis)});
    }
  }
  return states;
}

// Names for the dynamic sizes of a model's inputs. They are those of a first import's symbols.
class SizeNames {
 public:
  explicit SizeNames(const Graph& graph) : graph_(graph) {}

  bool is_shared(const Dim& size) const {
    std::ptrdiff_t count = 0;
    for (const NamedValue& input : graph_.inputs) count += std::ranges::count(input.value.shape(), size);
    return count > 1;
  }

  void give(std::string_view input, int axis, const Dim& size) {
    if (const Symbol* symbol = size.as_symbol()) names_[{input, axis}] = symbol->name;
  }

  void give_unless_shared(std::string_view input, int axis, const Dim& size) {
    const Value value = port_named(graph_.inputs, input);
    if (value && axis < value.rank() && value.dim(axis).as_symbol() != nullptr && !is_shared(value.dim(axis)))
      give(input, axis, size);
  }

  // False if they have those names already.
  bool write_to(std::vector<onnx::ValueInfoProto>& inputs) const {
    bool is_new = false;
    for (onnx::ValueInfoProto& input : inputs) {
      for (int axis = 0; input.shape && axis < std::ssize(*input.shape); ++axis) {
        const auto name = names_.find({input.name, axis});
        if (name != names_.end())
          is_new = std::exchange((*input.shape)[axis].param, name->second) != name->second || is_new;
      }
    }
    return is_new;
  }

 private:
  const Graph& graph_;
  std::map<std::pair<std::string_view, int>, std::string_view> names_;
};

SizeNames agreeing_names(const Graph& graph, const onnx::ImportOptions& options) {
  SizeNames names(graph);
  const std::string_view tokens_name = port_named(graph.inputs, "input_ids") ? "input_ids" : "inputs_embeds";
  const Value tokens = port_named(graph.inputs, tokens_name);
  const std::vector<GrowingState> caches = growing_states(graph, options);
  if (!tokens || tokens.rank() < 2 || caches.empty()) return names;

  const Value positions = port_named(graph.inputs, "position_ids");
  for (const int axis : {0, 1}) {
    names.give(tokens_name, axis, tokens.dim(axis));
    if (positions && positions.rank() == 2) names.give_unless_shared("position_ids", axis, tokens.dim(axis));
  }
  const Value mask = port_named(graph.inputs, "attention_mask");
  if (mask && mask.rank() == 2) {
    names.give_unless_shared("attention_mask", 0, tokens.dim(0));
    names.give("attention_mask", 1, mask.dim(1));
  }
  for (const auto& [input, output] : options.states) names.give_unless_shared(input, 0, tokens.dim(0));

  // Caches that are evidently apart may be set to different lengths. One mask covers them all.
  const GrowingState& first = caches.front();
  names.give(first.name, first.axis, first.before);
  for (const GrowingState& cache : caches) {
    if (!cache.has_known_growth() || (mask && !names.is_shared(cache.before)))
      names.give(cache.name, cache.axis, first.before);
  }
  return names;
}

bool grow_alike(const std::vector<GrowingState>& caches) {
  return !caches.empty() && std::ranges::all_of(caches, [&](const GrowingState& cache) {
    return cache.has_known_growth() &&
           cache.after - cache.before == caches.front().after - caches.front().before;
  });
}

}  // namespace

std::unique_ptr<Graph> import_with_agreeing_caches(const onnx::Model& model,
                                                   const onnx::ImportOptions& options) {
  std::unique_ptr<Graph> declared = onnx::import_model(model, options);
  std::vector<onnx::ValueInfoProto> inputs = model.graph.inputs;
  if (!agreeing_names(*declared, options).write_to(inputs)) return declared;

  onnx::Model renamed = model;
  renamed.graph.inputs = std::move(inputs);
  try {
    std::unique_ptr<Graph> agreeing = onnx::import_model(renamed, options);
    if (grow_alike(growing_states(*agreeing, options))) return agreeing;
  } catch (const Error& error) {
    // The model, or the shapes that it is built for, may contradict the names.
    if (error.code() != Code::bad_shape && error.code() != Code::bad_argument) throw;
  }
  return declared;
}

}  // namespace ingot::builder
