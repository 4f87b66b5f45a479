// IPluginV2 and its three successors, as Ingot runs them.
#pragma once

#include "nvinfer1/plugin_adapter.h"

namespace nvinfer1 {
namespace facade {

class PluginV2Adapter final : public PluginAdapter {
 public:
  // It owns the plugin.
  PluginV2Adapter(IPluginV2* plugin, core::PluginName name)
      : name_(std::move(name)),
        plugin_(plugin),
        ext_(plugin->ingotExt()),
        io_(plugin->ingotIOExt()),
        dynamic_(plugin->ingotDynamicExt()) {}
  PluginV2Adapter(PluginV2Adapter const&) = delete;
  PluginV2Adapter& operator=(PluginV2Adapter const&) = delete;
  ~PluginV2Adapter() override {
    if (running_ && ext_ != nullptr) ext_->detachFromContext();
    if (running_) plugin_->terminate();
    plugin_->destroy();
  }

  core::PluginName name() const override { return name_; }
  int output_count() const override { return plugin_->getNbOutputs(); }

  std::shared_ptr<core::Plugin> clone() const override {
    auto const copy = std::make_shared<PluginV2Adapter>(checkMade(plugin_->clone(), "clone"), name_);
    copy->fields = fields;
    return copy;
  }

  core::Fields save() const override {
    Text bytes(plugin_->getSerializationSize(), '\0');
    plugin_->serialize(&bytes[0]);
    return {core::Field{"", PluginFieldType::kUNKNOWN, static_cast<std::int32_t>(bytes.size()), bytes}};
  }

  std::size_t prepare(core::PluginTensors const& inputs, core::PluginTensors const& outputs) override {
    PluginTensors const all(inputs, outputs, skippedAxes());
    batch_ = batchOf(inputs);
    if (dynamic_ != nullptr) settle(all, batch_);
    if (!running_) {
      checkStatus(plugin_->initialize(), "initialize");
      if (ext_ != nullptr) {
        handles_ = core::library_handles_for(plugin_);
        ext_->attachToContext(static_cast<cudnnContext*>(handles_.cudnn.get()),
                              static_cast<cublasContext*>(handles_.cublas.get()), nullptr);
      }
    }
    running_.reset(new PluginTensors(all));
    if (dynamic_ == nullptr) return plugin_->getWorkspaceSize(batch_);
    return dynamic_->getWorkspaceSize(all.plain.data(), all.nbInputs, all.plain.data() + all.nbInputs,
                                      all.nbOutputs);
  }

  void enqueue(void const* const* inputs, void** outputs, void* workspace, void* stream) override {
    PluginTensorDesc const* const descriptions = running_->plain.data();
    auto* const queue = static_cast<cudaStream_t>(stream);
    checkStatus(dynamic_ != nullptr ? dynamic_->enqueue(descriptions, descriptions + running_->nbInputs,
                                                        inputs, outputs, workspace, queue)
                                    : plugin_->enqueue(batch_, inputs, outputs, workspace, queue),
                "enqueue");
  }

 private:
  std::size_t skippedAxes() const override { return dynamic_ != nullptr ? 0 : 1; }

  std::vector<ingot::SymbolicSize> shapeOf(std::int32_t output, core::PluginTensors const& inputs,
                                           PluginTensors const& given) {
    if (dynamic_ != nullptr) {
      IExprBuilder builder;
      return toSizes(dynamic_->getOutputDimensions(output, toExpressions(inputs, builder).data(),
                                                   given.nbInputs, builder));
    }
    for (Dims const& dims : given.dims) {
      if (std::count(dims.d, dims.d + dims.nbDims, -1) > 0)
        core::fail("only the batch may be dynamic, unless the plugin is an IPluginV2DynamicExt");
    }
    std::vector<ingot::SymbolicSize> shape = {inputs.at(0).shape.at(0)};
    for (std::int64_t size : toShape(plugin_->getOutputDimensions(output, given.dims.data(), given.nbInputs)))
      shape.push_back(size);
    return shape;
  }

  core::PluginTensors outputsFor(core::PluginTensors const& inputs,
                                 core::PluginTensors const& shapeInputs) override {
    if (!shapeInputs.empty()) core::fail("only an IPluginV3 takes shape inputs");
    PluginTensors const given(inputs, {}, skippedAxes());
    core::PluginTensors outputs;
    for (std::int32_t i = 0; i < output_count(); ++i) {
      DataType const type = ext_ != nullptr ? ext_->getOutputDataType(i, given.types.data(), given.nbInputs)
                                            : given.types.at(0);
      outputs.push_back(core::PluginTensor{type, shapeOf(i, inputs, given)});
    }
    return outputs;
  }

  bool accepts(std::int32_t position, PluginTensors const& all) override {
    if (dynamic_ != nullptr)
      return dynamic_->supportsFormatCombination(position, all.plain.data(), all.nbInputs, all.nbOutputs);
    if (io_ != nullptr)
      return io_->supportsFormatCombination(position, all.plain.data(), all.nbInputs, all.nbOutputs);
    return position > 0 || plugin_->supportsFormat(all.types[0], TensorFormat::kLINEAR);
  }

  void settle(PluginTensors const& all, std::int32_t maxBatch) override {
    std::int32_t const count = all.nbInputs;
    if (dynamic_ != nullptr) {
      dynamic_->configurePlugin(all.ranged.data(), count, all.ranged.data() + count, all.nbOutputs);
    } else if (io_ != nullptr) {
      io_->configurePlugin(all.plain.data(), count, all.plain.data() + count, all.nbOutputs);
    } else if (ext_ != nullptr) {
      std::unique_ptr<bool[]> const isBroadcast(new bool[all.dims.size()]());
      ext_->configurePlugin(all.dims.data(), count, all.dims.data() + count, all.nbOutputs, all.types.data(),
                            all.types.data() + count, isBroadcast.get(), isBroadcast.get() + count,
                            TensorFormat::kLINEAR, maxBatch);
    } else {
      plugin_->configureWithFormat(all.dims.data(), count, all.dims.data() + count, all.nbOutputs,
                                   all.types[0], TensorFormat::kLINEAR, maxBatch);
    }
  }

  core::LibraryHandles handles_;
  core::PluginName name_;
  IPluginV2* plugin_;
  // The same object, where it is of that kind.
  IPluginV2Ext* ext_;
  IPluginV2IOExt* io_;
  IPluginV2DynamicExt* dynamic_;
  std::unique_ptr<PluginTensors> running_;  // Set once it is initialised.
  std::int32_t batch_ = 1;
};

// The namespace is that of the plugin's creator: many plugins never set their own, and leave garbage there.
inline std::shared_ptr<core::Plugin> adaptClone(IPluginV2& plugin) {
  core::PluginName name = {textOrEmpty(plugin.getPluginType()), textOrEmpty(plugin.getPluginVersion()), ""};
  std::vector<Text> spaces;
  for (auto const& creator : core::all_creators()) {
    if (creator->name.type == name.type && creator->name.version == name.version)
      spaces.push_back(creator->name.space);
  }
  if (!spaces.empty()) name.space = spaces.size() == 1 ? spaces[0] : textOrEmpty(plugin.getPluginNamespace());
  plugin.setPluginNamespace(core::lasting_text(name.space));
  return std::make_shared<PluginV2Adapter>(checkMade(plugin.clone(), "clone"), name);
}

class CreatorV2Adapter final : public core::Creator {
 public:
  explicit CreatorV2Adapter(IPluginCreator& creator) : creator_(creator) {}

  core::Fields field_names() const override { return copyFields(creator_.getFieldNames(), false); }

  std::shared_ptr<core::Plugin> create(core::Fields const& fields) const override {
    auto const lent = std::make_shared<LentFields>(fields);
    return adopt(checkMade(creator_.createPlugin(name.type.c_str(), lent->get()), "createPlugin"), lent);
  }

  std::shared_ptr<core::Plugin> restore(core::Fields const& saved) const override {
    auto const lent = std::make_shared<LentFields>(core::Fields{saved.at(0)});
    IPluginV2* const plugin =
        creator_.deserializePlugin(name.type.c_str(), lent->get()->fields->data, saved[0].bytes.size());
    return adopt(checkMade(plugin, "deserializePlugin"), lent);
  }

 private:
  std::shared_ptr<core::Plugin> adopt(IPluginV2* plugin, std::shared_ptr<LentFields> const& lent) const {
    plugin->setPluginNamespace(core::lasting_text(name.space));
    auto const adapter = std::make_shared<PluginV2Adapter>(plugin, name);
    adapter->fields = lent;
    return adapter;
  }

  IPluginCreator& creator_;
};

}  // namespace facade
}  // namespace nvinfer1
