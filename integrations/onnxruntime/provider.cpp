#include "provider.h"

#include <algorithm>

#include "fused_node.h"
#include "graph_writer.h"

namespace ingot::ort {
namespace {

// ONNX Runtime packs these, and Ingot gives each element a byte.
bool is_packed(const OrtValueInfo* value) {
  const OrtTypeInfo* info = get(api->GetValueInfoTypeInfo, value);
  const OrtTensorTypeAndShapeInfo* tensor =
      info == nullptr ? nullptr : get(api->CastTypeInfoToTensorInfo, info);
  if (tensor == nullptr) return false;
  const auto dtype = static_cast<DType>(get(api->GetTensorElementType, tensor));
  return dtype == DType::u4 || dtype == DType::i4 || dtype == DType::f4e2m1 || dtype == DType::u2 ||
         dtype == DType::i2;
}

// The operators that make or read such a tensor, other than as a weight.
std::vector<std::string> operators_on_packed_tensors(const OrtGraph* graph) {
  const auto is_at_stake = [](const OrtValueInfo* value) {
    return value != nullptr && is_packed(value) && !get(api->ValueInfo_IsConstantInitializer, value);
  };
  std::vector<std::string> names;
  for (const OrtNode* node : nodes_of(graph)) {
    if (std::ranges::none_of(inputs_of(node), is_at_stake) &&
        std::ranges::none_of(outputs_of(node), is_at_stake))
      continue;
    const std::string name = get(api->Node_GetName, node);
    names.push_back(name.empty() ? get(api->Node_GetOperatorType, node) : name);
  }
  return names;
}

// TensorRT's provider also takes shapes for tensors within the graph, which Ingot works out for itself.
void drop_inner_shapes(std::vector<Profile>& profiles, const OrtGraph* graph) {
  for (const OrtNode* node : nodes_of(graph)) {
    for (const OrtValueInfo* output : outputs_of(node)) {
      for (Profile& profile : profiles) profile.erase(name_of(output));
    }
  }
}

}  // namespace

Provider::Provider(const OrtSessionOptions* session, const OrtLogger* logger)
    : OrtEp{}, logger_(logger), settings_(read_settings(session, logger)) {
  ort_version_supported = kApiVersion;
  GetName = [](const OrtEp*) noexcept { return kProviderName; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->claim(graph, support); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** nodes, std::size_t count,
               OrtNodeComputeInfo** results, OrtNode**) noexcept {
    return guarded([&] { static_cast<Provider*>(self)->compile(graphs, nodes, count, results); });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** nodes, std::size_t count) noexcept {
    for (std::size_t i = 0; i < count; ++i) delete static_cast<FusedNode*>(nodes[i]);
  };
}

void Provider::claim(const OrtGraph* graph, OrtEpGraphSupportInfo* support) {
  // A branch or a loop is taken whole or not at all.
  if (get(api->Graph_GetParentNode, graph) != nullptr) return;
  Settings settings = settings_;
  drop_inner_shapes(settings.options.profiles, graph);
  std::ranges::copy(operators_on_packed_tensors(graph), std::back_inserter(settings.rules.excluded));
  const Partition partition(to_onnx(graph), settings.options, settings.rules);

  for (const NodeInfo& node : partition.nodes()) {
    if (node.refusal.empty() || node.operator_name.starts_with("onnxruntime.kept")) continue;
    log(logger_, ORT_LOGGING_LEVEL_INFO,
        "ONNX Runtime keeps '" + node.name + "' (" + node.operator_name + "): " + node.refusal);
  }
  std::map<std::string, const OrtNode*> nodes;
  for (const OrtNode* node : nodes_of(graph)) nodes[key_of(node)] = node;
  claims_.clear();
  for (std::size_t index = 0; index < partition.parts().size(); ++index) {
    const PartInfo& part = partition.parts()[index];
    if (!part.is_taken) continue;
    std::vector<const OrtNode*> members;
    for (const std::size_t node : part.nodes) {
      const std::string& key = partition.nodes()[node].outputs.front();
      members.push_back(nodes.at(key));
      claims_.insert({key, {partition, index}});
    }
    const OrtNodeFusionOptions fusion = {kApiVersion, /*drop_constant_initializers=*/true};
    check(
        api->GetEpApi()->EpGraphSupportInfo_AddNodesToFuse(support, members.data(), members.size(), &fusion));
  }
}

void Provider::compile(const OrtGraph** graphs, const OrtNode** nodes, std::size_t count,
                       OrtNodeComputeInfo** results) {
  std::vector<std::unique_ptr<FusedNode>> fused;
  for (std::size_t i = 0; i < count; ++i) {
    const auto& [partition, part] = claims_.at(key_of(nodes_of(graphs[i]).front()));
    fused.push_back(std::make_unique<FusedNode>(partition.load(part), nodes[i], settings_.threads));
  }
  for (std::size_t i = 0; i < count; ++i) results[i] = fused[i].release();
  claims_.clear();  // They hold a copy of the weights.
}

}  // namespace ingot::ort
