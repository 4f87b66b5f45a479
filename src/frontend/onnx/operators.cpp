#include "frontend/onnx/operators.h"

#include <algorithm>

#include "base/custom_operators.h"
#include "frontend/onnx/import.h"

namespace ingot::onnx {
namespace {

void check_opsets(const Opsets& opsets) {
  const auto found = opsets.find("");
  if (found != opsets.end() && found->second > kNewestOpset) {
    fail(Code::unsupported,
         "the model uses ONNX opset {}, and the newest that Ingot knows is {}; export it for that",
         found->second, kNewestOpset);
  }
}

// Those of nested graphs and of the functions that are called too, but not the calls.
void for_each_node(const Model& model, const std::function<void(const NodeProto&)>& visit) {
  std::set<const FunctionProto*> called;
  std::vector<const GraphProto*> pending = {&model.graph};
  while (!pending.empty()) {
    const GraphProto& graph = *pending.back();
    pending.pop_back();
    for (const NodeProto& node : graph.nodes) {
      for (const AttributeProto& attribute : node.attributes) {
        if (attribute.graph) pending.push_back(attribute.graph.get());
      }
      const FunctionProto* function = model.function_of(node);
      if (function == nullptr) {
        visit(node);
      } else if (called.insert(function).second) {
        check_opsets(function->opsets);
        pending.push_back(&function->body);
      }
    }
  }
}

// The labels of the nodes that use each operator that is missing.
std::map<std::string, std::vector<std::string>> find_unsupported(const Model& model) {
  std::map<std::string, std::vector<std::string>> unsupported;
  for_each_node(model, [&](const NodeProto& node) {
    if (find_operator(node) == nullptr && custom_operator_of(node).empty())
      unsupported[node.operator_name()].push_back(node.label());
  });
  return unsupported;
}

}  // namespace

bool uses_custom_operators(const Model& model) {
  bool found = false;
  for_each_node(model, [&](const NodeProto& node) {
    found = found || (find_operator(node) == nullptr && !custom_operator_of(node).empty());
  });
  return found;
}

const std::map<std::string_view, Operator>& all_operators() {
  static const std::map<std::string_view, Operator> operators = [] {
    std::map<std::string_view, Operator> all;
    for (const auto family : {
             activation_operators,
             arithmetic_operators,
             attention_operators,
             bit_operators,
             branch_operators,
             constant_operators,
             convolution_operators,
             einsum_operators,
             gather_operators,
             loop_operators,
             loss_operators,
             microsoft_attention_operators,
             normalization_operators,
             pooling_operators,
             product_operators,
             quantization_operators,
             microsoft_quantized_operators,
             random_operators,
             recurrent_operators,
             reduction_operators,
             resize_operators,
             sampling_operators,
             selection_operators,
             suppression_operators,
             sequence_operators,
             shape_operators,
             signal_operators,
             slice_operators,
             expert_operators,
             microsoft_fused_operators,
             microsoft_tensor_operators,
             microsoft_weight_operators,
             modelopt_operators,
             tensorrt_plugin_operators,
             withdrawn_operators,
             bert_plugin_operators,
             microsoft_gpu_attention_operators,
             microsoft_ordered_operators,
             rotated_box_operators,
             search_operators,
         }) {
      for (const Operator& entry : family()) INGOT_ASSERT(all.emplace(entry.name, entry).second);
    }
    return all;
  }();
  return operators;
}

const Operator* find_operator(const NodeProto& node) {
  // So that an operator which a later release adds cannot take the place of the user's.
  if (!node.domain.empty() && has_custom_operator(node.operator_name())) return nullptr;
  // TensorRT pays no heed to the domain of its plugins and its quantisers, so exporters write any.
  const std::string name = node.op_type.ends_with("_TRT") ? std::string(node.op_type) : node.operator_name();
  auto found = all_operators().find(name);
  if (found == all_operators().end() && custom_operator_of(node).empty())
    found = all_operators().find(fmt::format("trt.{}", node.op_type));
  return found == all_operators().end() ? nullptr : &found->second;
}

std::string custom_operator_of(const NodeProto& node) {
  for (const std::string& name : {node.operator_name(), std::string(node.op_type)}) {
    if (has_custom_operator(name)) return name;
  }
  return {};
}

void check_operators(const Model& model) {
  constexpr std::size_t kNodesShown = 3;
  check_opsets(model.opsets);
  std::string lines;
  for (const auto& [name, nodes] : find_unsupported(model)) {
    if (name.starts_with("com.microsoft.nchwc.")) {
      fail(Code::unsupported,
           "ONNX Runtime has laid this model out for one processor, with operators such as {}; give the "
           "original, or save it at the level ORT_ENABLE_EXTENDED",
           name);
    }
    const std::size_t shown = std::min(nodes.size(), kNodesShown);
    lines += fmt::format("\n  {}: '{}'", name, join(std::span(nodes).first(shown), "', '"));
    if (nodes.size() > shown) lines += fmt::format(" and {} more", nodes.size() - shown);
  }
  if (!lines.empty()) {
    fail(Code::unsupported,
         "the model has operators that Ingot does not support (docs/reference/operators.md lists those that "
         "it does):{}",
         lines);
  }
}

}  // namespace ingot::onnx
