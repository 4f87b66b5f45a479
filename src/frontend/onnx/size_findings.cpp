#include "frontend/onnx/size_findings.h"

#include <algorithm>
#include <string>

namespace ingot::onnx {
namespace {

// Empty unless the axis is dynamic, and has a name. It counts from the end if it is negative.
std::string_view name_of_axis(const ValueInfoProto& input, int axis) {
  const auto rank = static_cast<int>(input.shape ? input.shape->size() : 0);
  if (axis < 0) axis += rank;
  if (axis < 0 || axis >= rank) return {};
  const DimensionProto& size = (*input.shape)[axis];
  return size.value.value_or(-1) < 0 ? size.param : std::string_view();
}

Value value_named(const std::vector<NamedValue>& values, std::string_view name) {
  const auto found = std::ranges::find(values, name, &NamedValue::name);
  return found == values.end() ? Value() : found->value;
}

}  // namespace

SizeFindings required_sizes(const Graph& graph, const ImportOptions& options) {
  SizeFindings findings;
  for (const Requirement& requirement : graph.requirements) {
    const Dims& sides = requirement.values;
    if (sides.size() != 2 || sides[0].as_symbol() == nullptr || !sides[1].is_constant() ||
        requirement.holds != is_equal(sides[0], sides[1]))
      continue;
    // Sizes of one name may differ in what a caller feeds, but not in what the context keeps.
    const bool is_fixed = std::ranges::all_of(graph.inputs, [&](const NamedValue& input) {
      return options.states.contains(input.name) || std::ranges::count(input.value.shape(), sides[0]) == 0;
    });
    if (!is_fixed && sides[0].typical() == sides[1].value()) continue;
    for (const auto& [name, value] : graph.inputs) {
      for (int axis = 0; axis < value.rank(); ++axis) {
        if (value.dim(axis) == sides[0]) findings.sizes[{name, axis}] = {sides[1].value(), is_fixed};
      }
    }
  }
  return findings;
}

std::optional<SizeFindings> with_growing_mask(SizeFindings findings,
                                              const std::vector<const ValueInfoProto*>& inputs,
                                              const ImportOptions& options) {
  for (const ValueInfoProto* input : inputs) {
    const std::size_t rank = input->shape ? input->shape->size() : 0;
    if (options.states.contains(std::string(input->name))) {
      if (findings.cache == nullptr && rank > 2 && !name_of_axis(*input, -2).empty()) findings.cache = input;
    } else if (input->name == "attention_mask" && rank == 2) {
      findings.mask = input;
    } else if (input->name == "input_ids" || input->name == "inputs_embeds") {
      if (rank >= 2 && (!name_of_axis(*input, 1).empty() || (*input->shape)[1].value > 0))
        findings.tokens = input;
    }
  }
  if (findings.mask == nullptr || findings.cache == nullptr || findings.tokens == nullptr)
    return std::nullopt;
  const std::string_view length = name_of_axis(*findings.mask, 1);
  const bool is_its_own = !length.empty() && length != name_of_axis(*findings.cache, -2) &&
                          length != name_of_axis(*findings.tokens, 1);
  return is_its_own ? std::optional(std::move(findings)) : std::nullopt;
}

bool grows_as_its_mask(const Graph& graph, const SizeFindings& findings, const ImportOptions& options) {
  const Value present = value_named(graph.outputs, options.states.at(std::string(findings.cache->name)));
  return present && present.rank() > 2 &&
         present.dim(-2) == value_named(graph.inputs, findings.mask->name).dim(1);
}

}  // namespace ingot::onnx
