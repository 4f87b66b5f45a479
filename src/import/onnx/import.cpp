#include "import/onnx/import.h"

#include "import/onnx/input_shapes.h"
#include "import/onnx/operators.h"
#include "import/onnx/scope.h"

namespace ingot::onnx {
namespace {

// An input that has an initializer is a weight.
std::vector<const ValueInfoProto*> fed_inputs(const GraphProto& graph) {
  std::set<std::string_view> initialized;
  for (const TensorProto& tensor : graph.initializers) initialized.insert(tensor.name);
  std::vector<const ValueInfoProto*> inputs;
  for (const ValueInfoProto& input : graph.inputs) {
    if (!initialized.contains(input.name)) inputs.push_back(&input);
  }
  return inputs;
}

}  // namespace

std::unique_ptr<Graph> import_model(const Model& model, const ImportOptions& options) {
  check_operators(model);
  auto graph = std::make_unique<Graph>();
  Import import{model, options};
  Scope scope(import, *graph);

  const std::vector<const ValueInfoProto*> inputs = fed_inputs(model.graph);
  InputShapes shapes(inputs, options.profiles, graph->symbols());
  for (const ValueInfoProto* input : inputs) {
    const DType dtype = dtype_of(input->data_type, fmt::format("input '{}'", input->name));
    const std::optional<Dims> shape = shapes.shape_of(*input);
    if (input->is_sequence || !shape)
      fail(Code::unsupported, "input '{}' is not a tensor of known rank", input->name);
    scope.define(input->name, graph->add_input(std::string(input->name), {dtype, *shape}));
  }

  const Items outputs = scope.run(model.graph);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string name(model.graph.outputs[i].name);
    if (!outputs[i].tensor) fail(Code::unsupported, "output '{}' is not a tensor", name);
    graph->add_output(name, outputs[i].tensor);
  }
  return graph;
}

}  // namespace ingot::onnx
