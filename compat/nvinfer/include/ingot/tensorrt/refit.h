#pragma once

#include "ingot/tensorrt/engine.h"

namespace ingot {
namespace trt {

// Gathers new weights, and then gives them to an engine all at once. Ingot needs no others with them.
class INGOT_TRT_API Refitter {
 public:
  struct LayerWeights {
    Text layer;
    nvinfer1::WeightsRole role;
    Text name;
  };

  explicit Refitter(std::shared_ptr<LoadedEngine> engine);

  // The type and the count, with the values that were set, or none.
  nvinfer1::Weights prototype(const Text& name) const;
  // The values are borrowed until `refit` returns.
  void set(const Text& name, nvinfer1::Weights values, bool is_on_device = false);
  void set(const Text& layer, nvinfer1::WeightsRole role, nvinfer1::Weights values);
  // The bytes have the type that the weights have now.
  void set_bytes(const Text& name, const void* data, std::size_t bytes);
  bool is_on_device(const Text& name) const { return entry(name).is_on_device; }
  bool unset(const Text& name);
  // Takes all the weights of another ONNX model of the same graph; see Definition::parse.
  void set_from_model(const void* data, std::size_t size, const Text& path);
  void refit();

  std::vector<Text> names;
  std::vector<LayerWeights> layer_weights;

 private:
  struct Entry {
    nvinfer1::Weights values;
    Shape shape;
    bool is_on_device;
  };

  Entry& entry(const Text& name) const;

  std::shared_ptr<LoadedEngine> engine_;
  mutable std::map<Text, Entry> entries_;
  Blob model_ = {nullptr, 0, nullptr};
  Text model_path_;
};

}  // namespace trt
}  // namespace ingot
