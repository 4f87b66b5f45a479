// The text of a graph. It holds no address, so it is the same in every run.
#include "base/dtype.h"
#include "ir/graph.h"
#include "ir/ops/sources.h"

namespace ingot {
namespace {

// More elements than this would hide the graph.
constexpr std::int64_t kMostElementsShown = 8;

std::string describe(const Constant& constant) {
  std::vector<std::string> parts;
  if (!constant.initializer.empty()) parts.push_back(fmt::format("'{}'", constant.initializer));
  const Array& array = constant.array;
  if (array.count() <= kMostElementsShown)
    parts.push_back(is_float(array.dtype) ? bracketed(array.reals()) : bracketed(array.integers()));
  return join(parts, " ");
}

std::string attributes_of(const Node& node) {
  if (node.as<Input>() != nullptr) return {};
  const auto* constant = node.as<Constant>();
  return constant != nullptr ? describe(*constant) : node.op->attributes();
}

// Every input first, in its order, since that is its number.
std::vector<const Node*> nodes_to_print(const Graph& graph) {
  std::vector<const Node*> nodes;
  for (const NamedValue& input : graph.inputs) nodes.push_back(input.value.node);
  for (const Node* node : graph.nodes()) {
    if (node->as<Input>() == nullptr) nodes.push_back(node);
  }
  return nodes;
}

}  // namespace

std::string to_string(const Graph& graph) {
  std::unordered_map<Value, std::string> names;
  std::string text;
  for (const Node* node : nodes_to_print(graph)) {
    std::vector<std::string> results;
    for (const Value output : node->outputs()) {
      const std::string& name = names.emplace(output, fmt::format("%{}", names.size())).first->second;
      results.push_back(fmt::format("{}: {}", name, output.type()));
    }
    std::vector<std::string> operands;
    for (const Value input : node->inputs) operands.push_back(names.at(input));

    if (!results.empty()) text += join(results) + " = ";
    text += node->op->name();
    if (!operands.empty()) text += fmt::format("({})", join(operands));
    if (const std::string attributes = attributes_of(*node); !attributes.empty()) text += " " + attributes;
    text += '\n';
  }
  text += "return";
  for (const NamedValue& output : graph.outputs) text += " " + names.at(output.value);
  return text + '\n';
}

}  // namespace ingot
