// ILoop and IIfConditional, as ONNX's Loop and If.
#include <algorithm>

#include "layer_writer.h"

namespace ingot::trt {
namespace {

using nvinfer1::LoopOutput;
using nvinfer1::TripLimit;

int region_of(const Layer& layer) {
  return layer.settings.contains("region") ? static_cast<int>(layer.get("region").at(0)) : -1;
}

const NetworkTensor& next_value_of(const Layer& recurrence) {
  if (recurrence.inputs.size() < 2) refuse("the recurrence '{}' has no second input", recurrence.name);
  return *recurrence.inputs[1];
}

struct LoopParts {
  LoopParts(const Definition& definition, int loop) {
    for (const Layer& layer : definition.layers) {
      if (region_of(layer) != loop) continue;
      const auto kind = static_cast<int>(layer.get("kind").at(0));
      if (layer.type == LayerType::kRECURRENCE) recurrences.push_back(&layer);
      if (layer.type == LayerType::kITERATOR) iterators.push_back(&layer);
      if (layer.type == LayerType::kTRIP_LIMIT)
        (kind == static_cast<int>(TripLimit::kCOUNT) ? count : condition) = layer.inputs[0];
      if (layer.type == LayerType::kLOOP_OUTPUT)
        (kind == static_cast<int>(LoopOutput::kLAST_VALUE) ? last_values : stacks).push_back(&layer);
    }
    if (count == nullptr && condition == nullptr) refuse("its loop has no trip limit");
  }

  const NetworkTensor* count = nullptr;
  const NetworkTensor* condition = nullptr;
  std::vector<const Layer*> recurrences;
  std::vector<const Layer*> iterators;
  std::vector<const Layer*> last_values;
  std::vector<const Layer*> stacks;
};

// Puts the iterations of a stack on the layer's axis, in its order and at its length.
std::string arrange_stack(LayerWriter& writer, std::string stack) {
  const auto axis = static_cast<int>(writer.integer("axis"));
  if (writer.choice<LoopOutput>("kind") == LoopOutput::kREVERSE) {
    stack = writer.op(
        "Slice", {stack, writer.list({-1}), writer.list({INT64_MIN}), writer.list({0}), writer.list({-1})});
  }
  if (writer.has_input(1)) {
    const std::string length = writer.op("Reshape", {writer.shape_input(1), writer.list({1})});
    const std::string missing = writer.op("Sub", {length, writer.sizes(stack, 0, 1)});
    stack = writer.op("Pad", {stack, writer.join({writer.list({0}), missing}), "", writer.list({0})});
  }
  Shape order;
  for (int other = 1; other < writer.rank(stack); ++other) order.push_back(other);
  if (axis < 0 || axis > std::ssize(order)) refuse("its axis is {}, but it has {}", axis, order.size() + 1);
  order.insert(order.begin() + axis, 0);
  return writer.op("Transpose", {stack}, {{"perm", order}});
}

}  // namespace

std::set<const NetworkTensor*> Emitter::varying_in(int region) const {
  std::set<const NetworkTensor*> varying;
  std::set<int> inner_regions;
  for (std::size_t before = SIZE_MAX; before != varying.size() + inner_regions.size();) {
    before = varying.size() + inner_regions.size();
    for (const Layer& layer : definition.layers) {
      const bool reads_one =
          std::ranges::any_of(layer.inputs, [&](const auto* at) { return varying.contains(at); });
      const int own = region_of(layer);
      const bool is_exit =
          layer.type == LayerType::kLOOP_OUTPUT || layer.type == LayerType::kCONDITIONAL_OUTPUT;
      if (reads_one && own >= 0 && own != region) inner_regions.insert(own);
      if (own == region ? !is_exit : reads_one || inner_regions.contains(own))
        varying.insert(layer.outputs.begin(), layer.outputs.end());
    }
  }
  return varying;
}

void Emitter::emit_conditional(int region) {
  std::vector<const Layer*> exits;
  NetworkNode node = {"If"};
  for (const Layer& layer : definition.layers) {
    if (region_of(layer) != region) continue;
    if (layer.type == LayerType::kCONDITION) node.inputs = {value(*layer.inputs[0])};
    if (layer.type == LayerType::kCONDITIONAL_OUTPUT) exits.push_back(&layer);
  }
  if (node.inputs.empty()) refuse("its conditional has no condition");
  const auto results_of = [&](int branch) {
    Names results;
    for (const Layer* exit : exits) results.push_back(value(*exit->inputs[branch]));
    return results;
  };
  // Writing the branches out here, where nothing will read them, also writes all that lies outside.
  results_of(0);
  results_of(1);
  for (const NetworkTensor* tensor : varying_in(region)) values_.erase(tensor);
  node.attributes = {{"then_branch", nest({}, [&](const Names&) { return results_of(0); })},
                     {"else_branch", nest({}, [&](const Names&) { return results_of(1); })}};
  node.outputs.resize(exits.size());
  node.name = exits.front()->name;
  const Names results = network.add_node(node);
  for (std::size_t i = 0; i < exits.size(); ++i) values_[exits[i]->outputs[0]] = results[i];
}

Attribute Emitter::nest(const std::vector<TensorInfo>& inputs, const Network::GraphBody& body) {
  const auto outer_values = values_;
  try {
    Attribute graph = network.nest(inputs, body);
    values_ = outer_values;
    return graph;
  } catch (const Error&) {
    values_ = outer_values;
    throw;
  }
}

void Emitter::emit_loop(int loop) {
  if (definition.has_implicit_batch) refuse("a loop needs an explicit batch");
  const LoopParts parts(definition, loop);
  LayerWriter writer(*this, *(parts.stacks.empty() ? parts.last_values : parts.stacks).front());
  const auto body_results = [&] {
    Names results;
    for (const Layer* layer : parts.recurrences) results.push_back(value(next_value_of(*layer)));
    for (const Layer* layer : parts.stacks) results.push_back(value(*layer->inputs[0]));
    return results;
  };

  // Writing the first iteration out here, where nothing will read it, also writes all that never varies.
  body_results();
  NetworkNode node = {"Loop",
                      {parts.count != nullptr ? writer.cast(value(*parts.count), DType::i64) : "",
                       parts.condition != nullptr ? value(*parts.condition) : ""},
                      Names(parts.recurrences.size() + parts.stacks.size()),
                      {},
                      writer.layer.name};
  std::vector<TensorInfo> arguments = {{"", DType::i64}, {"", DType::boolean}};
  for (const Layer* layer : parts.recurrences) {
    node.inputs.push_back(value(*layer->outputs[0]));
    arguments.push_back(network.info(node.inputs.back()));
    arguments.back().name.clear();
  }
  for (const Layer* layer : parts.iterators) value(*layer->inputs[0]);

  const std::set<const NetworkTensor*> varying = varying_in(loop);
  const auto begin_iteration = [&](const std::string& number, Names::const_iterator carried) {
    for (const NetworkTensor* tensor : varying) values_.erase(tensor);
    for (const Layer* layer : parts.recurrences) values_[layer->outputs[0]] = *carried++;
    for (const Layer* layer : parts.iterators) {
      const std::string index =
          layer->get("reverse").at(0) != 0 ? writer.op("Sub", {writer.like(number, -1), number}) : number;
      values_[layer->outputs[0]] = writer.op("Gather", {value(*layer->inputs[0]), index},
                                             {{"axis", static_cast<int>(layer->get("axis").at(0))}});
    }
  };
  node.attributes["body"] = nest(arguments, [&](const Names& given) {
    begin_iteration(given[0], given.begin() + 2);
    Names results = body_results();
    // TensorRT asks at the start of an iteration, and ONNX at the end of the one before.
    if (parts.condition != nullptr)
      begin_iteration(writer.op("Add", {given[0], writer.like(given[0], 1)}), results.begin());
    results.insert(results.begin(), parts.condition != nullptr ? value(*parts.condition) : given[1]);
    return results;
  });

  const Names results = network.add_node(node);
  for (const Layer* layer : parts.last_values) {
    const auto found = std::ranges::find(parts.recurrences, layer->inputs[0]->producer);
    if (found == parts.recurrences.end())
      refuse("the input of '{}' is not a recurrence of its loop", layer->name);
    values_[layer->outputs[0]] = results[found - parts.recurrences.begin()];
  }
  for (std::size_t i = 0; i < parts.stacks.size(); ++i) {
    LayerWriter stack(*this, *parts.stacks[i]);
    values_[stack.layer.outputs[0]] = arrange_stack(stack, results[parts.recurrences.size() + i]);
  }
}

}  // namespace ingot::trt
