// Plugins of any kind and generation, as the rest of this layer sees them.
#pragma once

#include <atomic>
#include <memory>

#include "ingot/symbolic_size.h"
#include "ingot/tensorrt/types.h"

namespace ingot {
namespace trt {

// A PluginField that owns its data.
struct Field {
  Text name;
  nvinfer1::PluginFieldType type;
  std::int32_t length;
  Text bytes;
};

using Fields = std::vector<Field>;

struct PluginTensor {
  nvinfer1::DataType type;
  std::vector<SymbolicSize> shape;  // With the batch, even where that is implicit.
};

using PluginTensors = std::vector<PluginTensor>;

struct PluginName {
  Text type;
  Text version;
  Text space;
};

class Plugin {
 public:
  virtual ~Plugin() {}

  virtual PluginName name() const = 0;
  virtual bool is_built_in() const { return false; }
  virtual int output_count() const = 0;
  virtual std::shared_ptr<Plugin> clone() const = 0;
  // Settles the types, also those of the inputs, and configures the plugin for them. The shape of each of
  // `shape_inputs` is that input's values.
  virtual PluginTensors configure(PluginTensors& inputs, const PluginTensors& shape_inputs) = 0;
  // The input whose memory an output takes, or -1. Asked after `configure`.
  virtual int aliased_input(int /*output*/) const { return -1; }
  virtual Fields save() const = 0;

  // For each new shape. Returns the bytes of workspace.
  virtual std::size_t prepare(const PluginTensors& inputs, const PluginTensors& outputs) = 0;
  virtual void enqueue(const void* const* inputs, void** outputs, void* workspace, void* stream) = 0;
};

class Creator {
 public:
  virtual ~Creator() {}

  // Without data.
  virtual Fields field_names() const = 0;
  virtual std::shared_ptr<Plugin> create(const Fields& fields) const = 0;
  virtual std::shared_ptr<Plugin> restore(const Fields& saved) const = 0;

  PluginName name;
  void* object = nullptr;  // The user's IPluginCreatorInterface; null unless it was written in C++.
  bool is_built_in = false;
};

// The process has one registry, which is safe from any thread. These give false if they change nothing.
INGOT_TRT_API bool register_creator(std::shared_ptr<Creator> creator);
INGOT_TRT_API bool deregister_creator(const void* object);
INGOT_TRT_API bool deregister_creator(const Creator& creator);
INGOT_TRT_API std::vector<std::shared_ptr<Creator>> all_creators();
// Null if there is none.
INGOT_TRT_API std::shared_ptr<Creator> find_creator(const PluginName& name);

// Opens a library for good. It may register creators itself, or list them through the function named.
INGOT_TRT_API void* open_plugin_library(const Text& path);
INGOT_TRT_API void* find_function(void* library, const char* name);

// Ingot links neither library. Each handle is made by the one that the plugin's own code links, or is null.
struct LibraryHandles {
  std::shared_ptr<void> cudnn;
  std::shared_ptr<void> cublas;
};
INGOT_TRT_API LibraryHandles library_handles_for(const void* plugin);

// An ILogger, or null.
INGOT_TRT_API std::atomic<void*>& plugin_logger();

// A copy that is never freed, for the plugins that keep a pointer to their namespace.
INGOT_TRT_API const char* lasting_text(const Text& text);

// Of one element. Zero for kDIMS, whose size depends on the generation.
INGOT_TRT_API std::size_t field_size(nvinfer1::PluginFieldType type);

}  // namespace trt
}  // namespace ingot
