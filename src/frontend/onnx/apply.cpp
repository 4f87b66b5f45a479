// Operators in terms of other operators.
#include "frontend/onnx/call.h"
#include "frontend/onnx/format/additions.h"
#include "frontend/onnx/scope.h"

namespace ingot::onnx {

Values Call::lower_other(const NetworkNode& other, const Values& inputs, bool takes_unread) {
  static const Opsets opsets = {{"", kAppliedOpset}};
  NetworkNode named = other;
  for (std::size_t i = 0; i < inputs.size(); ++i) named.inputs.push_back(fmt::format("input {}", i));
  NodeProto node = proto_of(named);
  for (const auto& [name, attribute] : attributes_) {
    if (!takes_unread || !read_attributes_.insert(name).second) continue;
    node.attributes.emplace_back(*attribute).name = name;
  }
  Values results;
  for (const Item& item : scope_.apply(node, {inputs.begin(), inputs.end()}, opsets))
    results.push_back(item.tensor);
  return results;
}

Value Call::apply(std::string_view op, const Values& inputs, const ingot::Attributes& attributes) {
  return apply(op, inputs, attributes, 1).front();
}

Values Call::apply(std::string_view op, const Values& inputs, const ingot::Attributes& attributes,
                   int outputs) {
  return lower_other({std::string(op), {}, std::vector<std::string>(outputs, "output"), attributes}, inputs,
                     false);
}

Values Call::delegate(std::string_view op, const Values& inputs, const ingot::Attributes& attributes) {
  return lower_other({std::string(op), {}, {node_.outputs.begin(), node_.outputs.end()}, attributes}, inputs,
                     true);
}

}  // namespace ingot::onnx
