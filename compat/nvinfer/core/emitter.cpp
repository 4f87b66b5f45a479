#include "emitter.h"

#include <algorithm>

#include "layer_writer.h"

namespace ingot::trt {
namespace {

// Tells a failure that names its layer from one that does not yet.
struct LayerError : Error {
  using Error::Error;
};

LayerFunction function_for(LayerType type) {
  static const LayerFunctions functions = [] {
    LayerFunctions all = arithmetic_layers();
    all.merge(quantization_layers());
    all.merge(selection_layers());
    all.merge(sequence_layers());
    all.merge(shape_layers());
    all.merge(window_layers());
    return all;
  }();
  const auto found = functions.find(type);
  if (found == functions.end()) refuse("Ingot has no layer of this type");
  return found->second;
}

template <class Work>
auto naming(const Layer& layer, const Work& work) {
  try {
    return work();
  } catch (const LayerError&) {
    throw;
  } catch (const Error& error) {
    const bool is_named = std::string_view(error.what()).find(layer.name) != std::string_view::npos;
    throw LayerError(error.code(),
                     is_named ? error.what() : fmt::format("layer '{}': {}", layer.name, error.what()));
  }
}

}  // namespace

Emitter::Emitter(const Definition& definition, const std::map<std::string, Shape>& shapes, bool keeps_names)
    : definition(definition),
      network(definition.parsed ? Network(definition.parsed->onnx) : Network()),
      keeps_names(keeps_names) {
  for (const NetworkTensor* output : definition.outputs) output_names_.insert(output->name);
  for (const NetworkTensor* input : definition.inputs)
    declare(*input, shapes.contains(input->name) ? shapes.at(input->name) : input->input_shape);
  if (definition.parsed) apply_edits();
}

void Emitter::apply_edits() {
  for (const auto& [name, shape] : definition.parsed->input_shapes) {
    if (std::ranges::count(definition.inputs, name, &NetworkTensor::parsed_name) == 0)
      network.remove_input(name);
  }
  for (const Layer& layer : definition.layers) {
    if (!layer.parsed_name.empty()) apply_edit(layer);
  }
}

void Emitter::apply_edit(const Layer& parsed) {
  const std::string& result = parsed.outputs.front()->parsed_name;
  if (parsed.is_rewritten)
    return network.bypass_node(result, naming(parsed, [&] { return write(parsed); }).front());
  for (std::size_t i = 0; i < parsed.inputs.size(); ++i) {
    if (parsed.inputs[i] != parsed.parsed_inputs[i])
      network.set_node_input(result, i, value(*parsed.inputs[i]));
  }
}

Names Emitter::write(const Layer& layer) {
  LayerWriter writer(*this, layer);
  const Names results = function_for(layer.type)(writer);
  writer.check_all_used(results);
  return results;
}

void Emitter::declare(const NetworkTensor& input, Shape shape) {
  std::vector<std::string> axes(input.axis_names.begin(), input.axis_names.end());
  if (definition.has_implicit_batch) {
    shape.insert(shape.begin(), -1);
    axes.insert(axes.begin(), "batch");
  }
  if (!input.parsed_name.empty()) {
    if (shape != definition.parsed->input_shapes.at(input.parsed_name))
      network.redeclare_input(input.parsed_name, input.parsed_name, shape, axes);
    return;
  }
  values_[&input] = network.add_input(input.name, to_native(input.type), shape, axes);
}

std::string Emitter::value(const NetworkTensor& tensor) {
  if (!tensor.parsed_name.empty()) return tensor.parsed_name;
  if (!values_.contains(&tensor)) {
    if (tensor.producer == nullptr) refuse("input '{}' was removed from the network", tensor.name);
    emit(*tensor.producer);
  }
  return values_.at(&tensor);
}

std::string Emitter::name_if_free(const std::string& wanted) const {
  return network.has(wanted) || output_names_.contains(wanted) ? "" : wanted;
}

void Emitter::emit(const Layer& layer) {
  if (!open_.insert(&layer).second) refuse("layer '{}' depends on its own result", layer.name);
  const std::shared_ptr<void> closing(nullptr, [&](void*) { open_.erase(&layer); });
  naming(layer, [&] {
    if (layer.type == LayerType::kLOOP_OUTPUT) return emit_loop(static_cast<int>(layer.get("region").at(0)));
    if (layer.type == LayerType::kCONDITIONAL_OUTPUT)
      return emit_conditional(static_cast<int>(layer.get("region").at(0)));
    const Names results = write(layer);
    for (std::size_t i = 0; i < layer.outputs.size(); ++i) {
      const std::string name = keeps_names ? name_if_free(layer.outputs[i]->name) : "";
      values_[layer.outputs[i]] =
          name.empty() ? results[i] : network.add_node({"Identity", {results[i]}, {name}, {}, layer.name})[0];
    }
  });
}

bool Emitter::forget(const Layer& layer) {
  const auto is_written = [&](const NetworkTensor* tensor) { return values_.contains(tensor); };
  if (layer.settings.contains("region")) return false;
  if (std::ranges::none_of(layer.outputs, is_written)) return true;
  const auto is_its_result = [&](const NetworkTensor* tensor) {
    return tensor != nullptr && tensor->producer == &layer;
  };
  for (const Layer& other : definition.layers) {
    if (std::ranges::any_of(other.inputs, is_its_result)) return false;
  }
  for (const NetworkTensor* output : layer.outputs) values_.erase(output);
  return true;
}

}  // namespace ingot::trt
