#include "frontend/onnx/readers.h"

#include <algorithm>

#include "base/dtype.h"

namespace ingot::onnx {

Readers::Readers(const GraphProto& graph, FindIntegers find_initializer)
    : find_initializer_(std::move(find_initializer)) {
  const auto add = [&](std::string_view name, auto reader) {
    if (!readers_.emplace(name, reader).second) readers_[name] = AllRows();
  };
  for (const NodeProto& node : graph.nodes) {
    for (std::size_t i = 0; i < node.inputs.size(); ++i)
      i == 0 ? add(node.inputs[i], &node) : add(node.inputs[i], AllRows());
    for (const AttributeProto& attribute : node.attributes) {
      if (node.operator_name() == "Constant" && attribute.tensor && node.outputs.size() == 1)
        constants_[node.outputs[0]] = attribute.tensor.get();
      if (!attribute.graph) continue;
      for (const std::string_view name : attribute.graph->outer_names) add(name, AllRows());
    }
  }
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) add(graph.outputs[i].name, AsOutput{i});
}

// A setting that later opsets take as an input, and earlier ones as an attribute. It is empty if it is left
// out.
std::optional<Sizes> Readers::integers(const NodeProto& node, std::size_t input,
                                       std::string_view attribute) const {
  const auto given = std::ranges::find(node.attributes, attribute, &AttributeProto::name);
  if (given != node.attributes.end())
    return given->reference.empty() ? std::optional(given->integers) : std::nullopt;
  if (input >= node.inputs.size() || node.inputs[input].empty()) return Sizes();
  const auto found = constants_.find(node.inputs[input]);
  if (found == constants_.end()) return find_initializer_(node.inputs[input]);
  if (found->second->shape != Sizes{1}) return std::nullopt;
  const Array elements = elements_of(*found->second);
  return is_integer(elements.dtype) ? std::optional(elements.integers()) : std::nullopt;
}

bool Readers::keeps_rows(const NodeProto& node) const {
  const std::string name = node.operator_name();
  if (name == "Gather") return integers(node, node.inputs.size(), "axis") == Sizes{1};
  if (name == "Squeeze") return integers(node, 1, "axes") == Sizes{1};
  return name == "Cast" || name == "Identity";
}

std::optional<std::int64_t> Readers::rows_sliced(const NodeProto& node) const {
  if (node.operator_name() != "Slice" || integers(node, 1, "starts") != Sizes{0}) return std::nullopt;
  const auto is_absent_or = [](const std::optional<Sizes>& given, std::int64_t value) {
    return given == Sizes() || given == Sizes{value};
  };
  if (!is_absent_or(integers(node, 3, "axes"), 0) || !is_absent_or(integers(node, 4, "steps"), 1))
    return std::nullopt;
  const Sizes ends = integers(node, 2, "ends").value_or(Sizes());
  return ends.size() == 1 && ends[0] >= 0 ? std::optional(ends[0]) : std::nullopt;
}

std::variant<Readers::AllRows, Readers::FirstRows, Readers::AsOutput> Readers::rows_read(
    std::string_view name) const {
  constexpr int kLongestChain = 8;
  for (int i = 0; i < kLongestChain && readers_.contains(name); ++i) {
    const auto& reader = readers_.at(name);
    if (const auto* output = std::get_if<AsOutput>(&reader)) return *output;
    if (std::holds_alternative<AllRows>(reader)) break;
    const NodeProto& node = *std::get<const NodeProto*>(reader);
    if (const std::optional<std::int64_t> count = rows_sliced(node)) return FirstRows{*count};
    if (!keeps_rows(node) || node.outputs.size() != 1) break;
    name = node.outputs[0];
  }
  return AllRows();
}

}  // namespace ingot::onnx
