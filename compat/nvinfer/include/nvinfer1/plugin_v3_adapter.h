// IPluginV3, as Ingot runs it.
#pragma once

#include "nvinfer1/plugin_adapter.h"

namespace nvinfer1 {
namespace facade {

class PluginV3Adapter final : public PluginAdapter {
 public:
  // It owns the plugin.
  explicit PluginV3Adapter(IPluginV3* plugin) : plugin_(plugin) {}

  core::PluginName name() const override {
    auto const& identity = capability<IPluginV3OneCore>(PluginCapabilityType::kCORE);
    return {textOrEmpty(identity.getPluginName()), textOrEmpty(identity.getPluginVersion()),
            textOrEmpty(identity.getPluginNamespace())};
  }
  int output_count() const override { return building().getNbOutputs(); }
  int aliased_input(int output) const override { return building().getAliasedInput(output); }

  std::shared_ptr<core::Plugin> clone() const override {
    auto const copy = std::make_shared<PluginV3Adapter>(checkMade(plugin_->clone(), "clone"));
    copy->fields = fields;
    return copy;
  }

  // The last field is Ingot's: a plugin that is restored for running need not say these things again.
  core::Fields save() const override {
    core::Fields saved = copyFields(running().getFieldsToSerialize(), true);
    saved.push_back(core::Field{"", PluginFieldType::kUNKNOWN, 0,
                                core::text_of(tactic_) + " " + core::text_of(workspace_)});
    return saved;
  }
  void restore(core::Field const& own) {
    tactic_ = std::stoi(own.bytes.c_str());
    workspace_ = std::stoull(own.bytes.c_str() + own.bytes.find(' '));
  }

  std::size_t prepare(core::PluginTensors const& inputs, core::PluginTensors const& outputs) override {
    if (!tensors_) {
      IPluginV3* const attached = checkMade(running().attachToContext(&resources_), "attachToContext");
      if (attached != plugin_.get()) {
        original_ = std::move(plugin_);
        plugin_.reset(attached);
      }
      checkStatus(running().setTactic(tactic_), "setTactic");
    }
    tensors_.reset(new PluginTensors(inputs, outputs, 0));
    PluginTensors const& all = *tensors_;
    checkStatus(running().onShapeChange(all.plain.data(), all.nbInputs, all.plain.data() + all.nbInputs,
                                        all.nbOutputs),
                "onShapeChange");
    // A shape beyond the profile may need more than was asked for while building.
    bool const canAsk = plugin_->getCapabilityInterface(PluginCapabilityType::kBUILD) != nullptr;
    return canAsk ? std::max(workspace_, workspaceFor(all)) : workspace_;
  }

  void enqueue(void const* const* inputs, void** outputs, void* workspace, void* stream) override {
    PluginTensorDesc const* const descriptions = tensors_->plain.data();
    checkStatus(running().enqueue(descriptions, descriptions + tensors_->nbInputs, inputs, outputs, workspace,
                                  static_cast<cudaStream_t>(stream)),
                "enqueue");
  }

 private:
  template <class Capability>
  Capability& capability(PluginCapabilityType type) const {
    return *static_cast<Capability*>(
        checkMade(plugin_->getCapabilityInterface(type), "getCapabilityInterface"));
  }
  IPluginV3OneBuild& building() const { return capability<IPluginV3OneBuild>(PluginCapabilityType::kBUILD); }
  IPluginV3OneRuntime& running() const {
    return capability<IPluginV3OneRuntime>(PluginCapabilityType::kRUNTIME);
  }

  std::size_t workspaceFor(PluginTensors const& all) const {
    return building().getWorkspaceSize(all.ranged.data(), all.nbInputs, all.ranged.data() + all.nbInputs,
                                       all.nbOutputs);
  }

  std::size_t skippedAxes() const override { return 0; }

  core::PluginTensors outputsFor(core::PluginTensors const& inputs,
                                 core::PluginTensors const& shapeInputs) override {
    PluginTensors const given(inputs, {}, 0);
    std::int32_t const count = output_count();
    std::vector<DataType> types(count);
    std::vector<DimsExprs> shapes(count);
    IExprBuilder builder;
    checkStatus(building().getOutputDataTypes(types.data(), count, given.types.data(), given.nbInputs),
                "getOutputDataTypes");
    checkStatus(building().getOutputShapes(toExpressions(inputs, builder).data(), given.nbInputs,
                                           toExpressions(shapeInputs, builder).data(),
                                           static_cast<std::int32_t>(shapeInputs.size()), shapes.data(),
                                           count, builder),
                "getOutputShapes");
    core::PluginTensors outputs;
    for (std::int32_t i = 0; i < count; ++i)
      outputs.push_back(core::PluginTensor{types[i], toSizes(shapes[i])});
    return outputs;
  }

  bool accepts(std::int32_t position, PluginTensors const& all) override {
    return building().supportsFormatCombination(position, all.ranged.data(), all.nbInputs, all.nbOutputs);
  }

  // Of several tactics it takes the first, untimed.
  void settle(PluginTensors const& all, std::int32_t /*maxBatch*/) override {
    checkStatus(building().configurePlugin(all.ranged.data(), all.nbInputs, all.ranged.data() + all.nbInputs,
                                           all.nbOutputs),
                "configurePlugin");
    workspace_ = workspaceFor(all);
    std::vector<std::int32_t> tactics(std::max(building().getNbTactics(), 0));
    if (tactics.empty()) return;
    checkStatus(building().getValidTactics(tactics.data(), static_cast<std::int32_t>(tactics.size())),
                "getValidTactics");
    tactic_ = tactics.front();
  }

  IPluginResourceContext resources_;
  std::unique_ptr<IPluginV3> original_;  // That which `plugin_` was attached from.
  std::unique_ptr<IPluginV3> plugin_;
  std::unique_ptr<PluginTensors> tensors_;  // Set once it is attached.
  std::int32_t tactic_ = 0;
  std::size_t workspace_ = 0;
};

class CreatorV3Adapter final : public core::Creator {
 public:
  explicit CreatorV3Adapter(IPluginCreatorV3One& creator) : creator_(creator) {}

  core::Fields field_names() const override { return copyFields(creator_.getFieldNames(), false); }

  std::shared_ptr<core::Plugin> create(core::Fields const& fields) const override {
    return make(fields, TensorRTPhase::kBUILD);
  }

  std::shared_ptr<core::Plugin> restore(core::Fields const& saved) const override {
    core::Field const& own = saved.at(saved.size() - 1);
    auto const plugin = make(core::Fields(saved.begin(), saved.end() - 1), TensorRTPhase::kRUNTIME);
    plugin->restore(own);
    return plugin;
  }

 private:
  std::shared_ptr<PluginV3Adapter> make(core::Fields const& fields, TensorRTPhase phase) const {
    auto const lent = std::make_shared<LentFields>(fields);
    auto const adapter = std::make_shared<PluginV3Adapter>(
        checkMade(creator_.createPlugin(name.type.c_str(), lent->get(), phase), "createPlugin"));
    adapter->fields = lent;
    return adapter;
  }

  IPluginCreatorV3One& creator_;
};

}  // namespace facade
}  // namespace nvinfer1
