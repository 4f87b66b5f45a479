// The importer, kept running, so that it knows the type of each tensor of a network so far.
#pragma once

#include <deque>
#include <set>

#include "frontend/onnx/format/additions.h"
#include "frontend/onnx/input_shapes.h"
#include "frontend/onnx/scope.h"
#include "ingot/error.h"
#include "ingot/network.h"

namespace ingot::network {

struct NetworkInput {
  std::string inner_name;  // As the nodes know it.
  TensorInfo info;
  bool is_models_own = false;
};

class RunningImport {
 public:
  explicit RunningImport(onnx::Model model) : model_(std::move(model)) {}

  void add_input(const NetworkInput& input);
  // Once, after the inputs. What follows is of the network's opset.
  void add_model();
  // In place of add_model, for the model's nodes as edited together with the added ones. Nodes that fail are
  // passed over, since a later edit may mend them.
  void add_edited_model(const onnx::Additions& additions);
  void add_constant(const std::string& name, const Tensor& tensor);
  void add_node(const NetworkNode& node);

  // Null where the model is specialised on its inputs, and only a run can tell.
  Value find(const std::string& tensor);
  // The first error that was passed over.
  const std::optional<Error>& failure() const { return failure_; }

 private:
  bool is_specialized() const;
  std::string_view keep(const std::string& name) { return *names_.insert(name).first; }

  onnx::Model model_;
  const onnx::ImportOptions options_;
  onnx::Import import_{model_, options_};
  Graph graph_;
  onnx::InputShapes shapes_{{}, options_.profiles, graph_.symbols()};
  onnx::Scope scope_{import_, graph_};
  std::set<std::string> names_;
  std::deque<onnx::GraphProto> parts_;
  std::optional<Error> failure_;
};

}  // namespace ingot::network
