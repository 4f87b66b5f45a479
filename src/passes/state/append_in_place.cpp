#include "passes/state/append_in_place.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "ir/build.h"
#include "ir/ops/attention.h"
#include "ir/ops/in_place.h"
#include "ir/ops/sources.h"
#include "passes/rewrite.h"
#include "passes/state/row_lengths.h"
#include "shape/hints.h"

namespace ingot {
namespace {

struct FoundCache {
  std::size_t input = 0;
  std::size_t output = 0;
  Value past;
  const Node* writer = nullptr;  // Null if it passes through.
  int axis = 0;

  const Dim& length() const { return past.dim(axis); }
  Dim growth() const { return writer != nullptr ? writer->inputs[1].dim(axis) : 0; }
};

std::size_t position_named(const std::vector<NamedValue>& values, const std::string& name) {
  return std::ranges::find(values, name, &NamedValue::name) - values.begin();
}

// The axis along which `present` is `past` and then more.
std::optional<int> growing_axis(Value past, Value present) {
  const Node& node = *present.node;
  if (node.inputs.empty() || node.inputs[0] != past) return std::nullopt;
  if (const auto* joined = node.as<Concat>(); joined != nullptr && node.inputs.size() == 2)
    return joined->axis;
  const bool appends = node.as<Append>() != nullptr && present.dim(2) == past.dim(2) + node.inputs[1].dim(2);
  return appends ? std::optional(2) : std::nullopt;
}

// The one dynamic axis but the batch.
std::optional<int> free_axis(Value past) {
  std::vector<int> found;
  for (int axis = 1; axis < past.rank(); ++axis) {
    if (!past.dim(axis).is_constant()) found.push_back(axis);
  }
  return found.size() == 1 ? std::optional(found[0]) : std::nullopt;
}

std::vector<FoundCache> find_caches(const Graph& graph, const std::map<std::string, std::string>& states) {
  const Uses uses(graph);
  std::vector<FoundCache> caches;
  for (const auto& [output, input] : states) {
    FoundCache cache{position_named(graph.inputs, input), position_named(graph.outputs, output)};
    if (cache.input == graph.inputs.size() || cache.output == graph.outputs.size()) continue;
    cache.past = graph.inputs[cache.input].value;
    const Value present = graph.outputs[cache.output].value;
    const std::optional<int> axis = free_axis(cache.past);
    if (!axis || cache.past.dim(*axis).as_symbol() == nullptr) continue;
    if (present != cache.past) {
      if (growing_axis(cache.past, present) != axis || uses.direct(cache.past).size() != 1) continue;
      cache.writer = present.node;
    }
    cache.axis = *axis;
    caches.push_back(cache);
  }
  std::ranges::sort(caches, {}, &FoundCache::input);
  return caches;
}

// A state that is appended to, though its shapes do not show by how much. Empty if there is none.
std::string state_of_unknown_growth(const Graph& graph, const std::map<std::string, std::string>& states) {
  for (const auto& [output, present] : graph.outputs) {
    const auto state = states.find(output);
    if (state == states.end() || producer<Append>(present) == nullptr) continue;
    const Value past = present.node->inputs[0];
    if (present.dim(2) != past.dim(2) && !growing_axis(past, present)) return state->second;
  }
  return {};
}

class CacheWriter {
 public:
  CacheWriter(Graph& graph, const std::map<std::string, std::string>& states, DType narrow)
      : graph_(graph), states_(states), narrow_(narrow), found_(find_caches(graph, states)), uses_(graph) {}

  std::vector<plan::Cache> run(const std::function<void(std::string_view)>& explain) {
    if (const std::string state = state_of_unknown_growth(graph_, states_); !state.empty()) {
      if (explain) explain(fmt::format("the shapes do not show by how much '{}' grows", state));
      return {};
    }
    if (std::ranges::count(found_, nullptr, &FoundCache::writer) == found_.size()) return {};
    const Dim batch = found_.front().past.dim(0);
    rows_ = batch.as_symbol() != nullptr ? batch : 1;
    const std::vector<NamedValue> inputs = graph_.inputs;
    const std::vector<NamedValue> outputs = graph_.outputs;
    const std::vector<NamedValue> tensors = graph_.tensors;
    const std::size_t requirements = graph_.requirements.size();
    try {
      return restate_graph();
    } catch (const RowLengths::Obstacle& obstacle) {
      if (explain) explain(obstacle.what());
      graph_.inputs = inputs;
      graph_.outputs = outputs;
      graph_.tensors = tensors;
      graph_.requirements.resize(requirements);
      graph_.current_origins.clear();
      return {};
    }
  }

 private:
  // The caches of one length.
  struct Group {
    Dim growth;
    Dim capacity;
    Value lengths;
    plan::Cache ports;
  };

  static void require_or_give_up(bool holds, const char* reason) {
    if (!holds) throw RowLengths::Obstacle(reason);
  }

  // A slice's clamps hide that a size is the growth. One that is so at some small sizes must always be.
  bool is_required_equal(const Dim& size, const Dim& growth) {
    for (const std::int64_t first : {2, 7}) {
      const auto sample = [&](const Symbol& symbol) { return first + symbol.id % 5; };
      if (size.evaluate(sample) != growth.evaluate(sample)) return false;
    }
    graph_.require(is_equal(size, growth), "a run of {} positions gives {}; the model's context may be full",
                   {growth, size});
    return true;
  }

  bool is_state(const std::string& input) const {
    return std::ranges::any_of(states_, [&](const auto& pair) { return pair.second == input; });
  }

  Group& group_of(const FoundCache& cache) { return groups_.at(cache.length().as_symbol()->id); }

  void add_group(const FoundCache& cache) {
    const Symbol& length = *cache.length().as_symbol();
    if (groups_.contains(length.id)) return;
    Group group{.growth = cache.growth()};
    group.ports.growth = group.growth.is_constant() ? group.growth.value() : 0;
    for (const auto& [name, value] : graph_.inputs) {
      const auto axis = std::ranges::find(value.shape(), group.growth);
      if (group.growth.is_constant() || axis == value.shape().end() || is_state(name)) continue;
      group.ports.grows_with = name;
      group.ports.growth = axis - value.shape().begin();
      break;
    }
    require_or_give_up(group.growth.is_constant() || !group.ports.grows_with.empty(),
                       "no input has the size by which they grow");

    const Dim total = cache.length() + group.growth;
    std::vector<SizeHint> hints;
    for (std::size_t profile = 0; profile < count_profiles(total); ++profile)
      hints.push_back(hint_of(total, profile));
    group.capacity = graph_.symbols().declare(length.name + ".capacity", hints);
    group.ports.lengths = length.name + ".of_rows";
    group.ports.bound = length.name + ".bound";
    group.lengths = graph_.add_input(group.ports.lengths, {DType::i64, {rows_}});
    graph_.add_input(group.ports.bound, {DType::u8, {cache.length(), 0}});
    groups_.emplace(length.id, std::move(group));
  }

  // Only attention is sure to round its keys and values to the narrow type anyway.
  DType stored_type(const FoundCache& cache) const {
    const auto attends = [](const Use& use) {
      return use.node == nullptr || (use.node->as<Attention>() != nullptr && use.input <= Attention::value);
    };
    const Value present = graph_.outputs[cache.output].value;
    const bool narrows =
        present.dtype() == DType::f32 && std::ranges::all_of(uses_.through_views(present), attends);
    return narrows ? narrow_ : present.dtype();
  }

  Value add_storage(const FoundCache& cache) {
    const Group& group = group_of(cache);
    require_or_give_up(
        is_required_equal(cache.growth(), group.growth) && cache.past.dim(0) == found_.front().past.dim(0),
        "they differ in their batch or their growth");
    Type type{stored_type(cache), cache.past.shape()};
    type.shape[cache.axis] = group.capacity;
    return graph_.emit(Input(static_cast<int>(cache.input), type), {});
  }

  // An input that grows with a cache, as a mask does, is padded by the context.
  void note_padded_inputs(const RowLengths& lengths, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      const auto& [name, value] = graph_.inputs[i];
      if (std::ranges::count(found_, i, &FoundCache::input) > 0) continue;
      for (int axis = 0; axis < value.rank(); ++axis) {
        if (!lengths.varies(value.dim(axis))) continue;
        const auto cache = std::ranges::find(
            found_, value.dim(axis), [](const FoundCache& each) { return each.length() + each.growth(); });
        require_or_give_up(cache != found_.end() && axis + 1 == value.rank() && !is_state(name),
                           "another input has their length");
        group_of(*cache).ports.padded_inputs.push_back(name);
      }
    }
  }

  // As the model's readers see it.
  Value view_of_cache(const FoundCache& cache, Value stored) {
    const Dim total = cache.length() + cache.growth();
    return slice(cast(stored, cache.past.dtype()), cache.axis, 0, total);
  }

  Values restate_node(RowLengths& lengths, const Node& node, const Values& inputs) {
    for (std::size_t i = 0; i < found_.size(); ++i) {
      const FoundCache& cache = found_[i];
      if (&node != (cache.writer != nullptr ? cache.writer : cache.past.node)) continue;
      if (cache.writer != nullptr) {
        const auto is_lifted = [&](Value old) { return lengths.is_lifted(old); };
        require_or_give_up(std::ranges::none_of(node.inputs, is_lifted), "what is appended has no batch");
        const Value starts = node.as<Append>() != nullptr ? inputs[2] : group_of(cache).lengths;
        results_[i] = update_slice(results_[i], cast(inputs[1], results_[i].dtype()), cache.axis, starts);
      }
      return {view_of_cache(cache, results_[i])};
    }
    return lengths.restate(node, inputs);
  }

  std::vector<plan::Cache> restate_graph() {
    require_or_give_up(graph_.controls.empty(),
                       "the model has a branch, a loop or a size that depends on data");
    const std::size_t own_inputs = graph_.inputs.size();
    Values storage;
    for (const FoundCache& cache : found_) {
      add_group(cache);
      storage.push_back(add_storage(cache));
    }
    std::map<int, Value> by_symbol;
    for (const auto& [id, group] : groups_) by_symbol[id] = group.lengths;
    RowLengths lengths(graph_, rows_, by_symbol);
    note_padded_inputs(lengths, own_inputs);

    const std::vector<NamedValue> outputs = graph_.outputs;
    results_ = storage;
    rewrite(graph_,
            [&](const Node& node, const Values& inputs) { return restate_node(lengths, node, inputs); });
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Value old = outputs[i].value;
      const auto varies = [&](const Dim& size) {
        return lengths.varies(size) && !is_required_equal(size, found_.front().growth());
      };
      require_or_give_up(std::ranges::count(found_, i, &FoundCache::output) > 0 ||
                             (!lengths.is_lifted(old) && std::ranges::none_of(old.shape(), varies)),
                         "another output has their length");
    }

    std::vector<plan::Cache> caches;
    for (std::size_t i = 0; i < found_.size(); ++i) {
      const FoundCache& cache = found_[i];
      const Group& group = group_of(cache);
      const Dim total = cache.length() + cache.growth();
      graph_.require(is_at_most(total, group.capacity), "a cache of {} positions has no room for {}",
                     {group.capacity, total});
      graph_.inputs[cache.input].value = storage[i];
      graph_.outputs[cache.output].value = results_[i];
      plan::Cache& described = caches.emplace_back(group.ports);
      described.input = graph_.inputs[cache.input].name;
      described.axis = cache.axis;
      described.model_type = cache.past.dtype();
    }
    return caches;
  }

  Graph& graph_;
  const std::map<std::string, std::string>& states_;
  DType narrow_;
  std::vector<FoundCache> found_;
  Uses uses_;
  Dim rows_;
  std::map<int, Group> groups_;  // By the length's Symbol::id.
  Values results_;               // Each cache's storage, and then that with the new positions.
};

}  // namespace

std::vector<plan::Cache> append_in_place(Graph& graph, const std::map<std::string, std::string>& states,
                                         DType narrow, const std::function<void(std::string_view)>& explain) {
  return states.empty() ? std::vector<plan::Cache>() : CacheWriter(graph, states, narrow).run(explain);
}

}  // namespace ingot
