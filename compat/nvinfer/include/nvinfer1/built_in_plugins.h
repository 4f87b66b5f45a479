// Ingot's own operators, for programs that ask the registry for them.
#pragma once

#include "nvinfer1/plugin_adapter.h"

namespace nvinfer1 {
namespace facade {

// It is only good for addPluginV2, which takes `inner` out of it.
class BuiltInPlugin final : public IPluginV2 {
 public:
  explicit BuiltInPlugin(std::shared_ptr<core::Plugin> plugin)
      : inner(std::move(plugin)), name_(inner->name()) {}

  BuiltInPlugin* ingotBuiltIn() noexcept override { return this; }
  char const* getPluginType() const override { return name_.type.c_str(); }
  char const* getPluginVersion() const override { return name_.version.c_str(); }
  char const* getPluginNamespace() const override { return name_.space.c_str(); }
  void setPluginNamespace(char const* pluginNamespace) override {
    name_.space = textOrEmpty(pluginNamespace);
  }
  std::int32_t getNbOutputs() const override { return inner->output_count(); }
  IPluginV2* clone() const override { return new BuiltInPlugin(inner); }
  void destroy() override { delete this; }

  Dims getOutputDimensions(std::int32_t, Dims const*, std::int32_t) override { return invalidDims(); }
  bool supportsFormat(DataType, PluginFormat) const override { return false; }
  void configureWithFormat(Dims const*, std::int32_t, Dims const*, std::int32_t, DataType, PluginFormat,
                           std::int32_t) override {}
  std::int32_t initialize() override { return 0; }
  void terminate() override {}
  std::size_t getWorkspaceSize(std::int32_t) const override { return 0; }
  std::int32_t enqueue(std::int32_t, void const* const*, PluginOutputs, void*, cudaStream_t) override {
    return 1;
  }
  std::size_t getSerializationSize() const override { return 0; }
  void serialize(void*) const override {}

  std::shared_ptr<core::Plugin> const inner;

 private:
  core::PluginName name_;
};

class BuiltInCreator final : public IPluginCreator {
 public:
  explicit BuiltInCreator(std::shared_ptr<core::Creator> creator)
      : creator_(std::move(creator)), fields_(creator_->field_names()) {}

  char const* getPluginName() const override { return creator_->name.type.c_str(); }
  char const* getPluginVersion() const override { return creator_->name.version.c_str(); }
  char const* getPluginNamespace() const override { return creator_->name.space.c_str(); }
  void setPluginNamespace(char const* /*pluginNamespace*/) override {}
  PluginFieldCollection const* getFieldNames() override { return fields_.get(); }
  IPluginV2* createPlugin(char const* /*name*/, PluginFieldCollection const* fc) override {
    return new BuiltInPlugin(creator_->create(copyFields(fc, true)));
  }
  IPluginV2* deserializePlugin(char const*, void const*, std::size_t) override { return nullptr; }

 private:
  std::shared_ptr<core::Creator> creator_;
  LentFields fields_;
};

}  // namespace facade
}  // namespace nvinfer1
