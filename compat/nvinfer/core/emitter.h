// Writes a definition's layers into a Network, each when a tensor is first asked for.
#pragma once

#include <set>

#include "common.h"
#include "ingot/tensorrt/definition.h"

namespace ingot::trt {

using Names = std::vector<std::string>;

struct ParsedModel {
  Bytes onnx;
  std::map<std::string, Shape> input_shapes;
};

class Emitter {
 public:
  // `shapes` replaces those of some inputs. If `keeps_names`, tensors and weights get the user's names.
  explicit Emitter(const Definition& definition, const std::map<std::string, Shape>& shapes = {},
                   bool keeps_names = false);

  // Within a loop, outside the making of its body, this is the value in the first iteration.
  std::string value(const NetworkTensor& tensor);
  // False if other layers were written from its results, which makes the whole network stale.
  bool forget(const Layer& layer);
  // `wanted` if nothing has that name, or has been promised it; else empty, which makes one up.
  std::string name_if_free(const std::string& wanted) const;

  const Definition& definition;
  Network network;
  const bool keeps_names;
  // The initializers, by a layer's name and then the role.
  std::map<std::string, std::map<std::string, std::string>> layer_weights;
  std::map<const void*, std::string> named_weights;

 private:
  void declare(const NetworkTensor& input, Shape shape);
  void apply_edits();
  void apply_edit(const Layer& parsed);
  Names write(const Layer& layer);
  void emit(const Layer& layer);
  // In regions.cpp.
  void emit_loop(int loop);
  void emit_conditional(int region);
  // Network::nest. What is written within is forgotten afterwards.
  Attribute nest(const std::vector<TensorInfo>& inputs, const Network::GraphBody& body);
  std::set<const NetworkTensor*> varying_in(int region) const;

  std::map<const NetworkTensor*, std::string> values_;
  std::set<const Layer*> open_;  // Being written, to find cycles.
  std::set<std::string> output_names_;
};

}  // namespace ingot::trt
