#include "ingot/network.h"

#include <algorithm>
#include <set>

#include "base/custom_operators.h"
#include "base/error.h"
#include "base/math.h"
#include "frontend/network/running_import.h"
#include "frontend/onnx/format/additions.h"
#include "frontend/onnx/operators.h"
#include "frontend/onnx/specialize.h"
#include "ir/evaluate.h"

namespace ingot {
namespace network {

TensorInfo info_of(const onnx::Declaration& declared) {
  return {declared.name,        declared.dtype,      declared.shape, declared.axes, {},
          declared.is_sequence, declared.is_optional};
}

TensorInfo input_info(const std::string& name, DType dtype, const Shape& shape,
                      std::vector<std::string> axes) {
  if (name.empty()) fail(Code::bad_argument, "an input needs a name");
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < -1; }))
    fail(Code::bad_shape, "input '{}' has shape {}; a dynamic size is written -1", name, bracketed(shape));
  axes.resize(shape.size());
  return {name, dtype, shape, std::move(axes)};
}

Attributes plain_attributes(const onnx::NodeProto& node) {
  Attributes attributes;
  for (const onnx::AttributeProto& proto : node.attributes) {
    if (proto.tensor || proto.graph) continue;
    Attribute& attribute = attributes[std::string(proto.name)];
    attribute.integers = proto.integers;
    attribute.reals = proto.reals;
    attribute.texts.assign(proto.texts.begin(), proto.texts.end());
  }
  return attributes;
}

std::shared_ptr<const onnx::Model> parse_lasting(const Bytes& model) {
  const std::span bytes(static_cast<const std::byte*>(model.data), model.size);
  if (model.owner) return onnx::parse_model(bytes, model.owner, model.path);
  const auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
  return onnx::parse_model(*copy, copy, model.path);
}

}  // namespace network

using network::NetworkInput;
using network::RunningImport;

struct Network::State {
  State() = default;
  State(std::shared_ptr<const onnx::Model> read, std::filesystem::path file)
      : model(std::move(read)), path(std::move(file)) {
    onnx::check_size(*model, onnx::stored_bytes_of(*model, {}));
    onnx::check_operators(*model);
    for (const onnx::Declaration& input : onnx::declared_inputs(*model)) {
      inputs.push_back({input.name, network::info_of(input), true});
      names.insert(input.name);
    }
    for (const onnx::ValueInfoProto& output : model->graph.outputs) outputs.emplace_back(output.name);
    for (const onnx::TensorProto& tensor : model->graph.initializers) names.emplace(tensor.name);
    for (const onnx::NodeProto& node : model->graph.nodes) {
      for (const std::string_view output : node.outputs) names.emplace(output);
    }
    types();
  }

  RunningImport& types() {
    if (import) return *import;
    auto fresh = std::make_unique<RunningImport>(*model);
    for (const NetworkInput& input : inputs) fresh->add_input(input);
    for (const auto& [name, tensor] : additions.constants) fresh->add_constant(name, tensor);
    if (is_edited) {
      fresh->add_edited_model(additions);
    } else {
      fresh->add_model();
      for (const NetworkNode& node : additions.nodes) fresh->add_node(node);
    }
    return *(import = std::move(fresh));
  }

  std::size_t position_of(const std::string& result) const {
    const std::vector<onnx::NodeProto>& nodes = model->graph.nodes;
    const auto makes_it = [&](const onnx::NodeProto& node) {
      return std::ranges::count(node.outputs, result) > 0;
    };
    const auto found = std::ranges::find_if(nodes, makes_it);
    if (result.empty() || found == nodes.end())
      fail(Code::bad_argument, "no node of the model makes '{}'", result);
    return found - nodes.begin();
  }

  onnx::NodeEdit edit_so_far(std::size_t position) const {
    if (const auto earlier = additions.edits.find(position); earlier != additions.edits.end())
      return earlier->second;
    const onnx::NodeProto& node = model->graph.nodes[position];
    return {{node.inputs.begin(), node.inputs.end()}};
  }

  void edit(std::size_t position, onnx::NodeEdit change) {
    import.reset();
    is_edited = true;
    additions.edits[position] = std::move(change);
  }

  void check_known(const std::string& tensor) const {
    if (!names.contains(tensor)) fail(Code::bad_argument, "the network has no tensor named '{}'", tensor);
  }

  // The name that was asked for, or else a new one.
  std::string free_name(const std::string& wanted, std::string_view stem) {
    if (names.contains(wanted) && !wanted.empty())
      fail(Code::bad_argument, "the network already has a tensor named '{}'", wanted);
    std::string name = wanted;
    while (name.empty() || names.contains(name)) name = fmt::format("{}:{}", stem, ++names_made);
    return name;
  }

  std::optional<onnx::Declaration> declared_output(const std::string& name) const {
    for (const onnx::Declaration& output : onnx::declared_outputs(*model)) {
      if (output.name == name) return output;
    }
    return std::nullopt;
  }

  bool is_unchanged() const {
    return !model->bytes.view.empty() && !is_edited && additions.nodes.empty() &&
           additions.constants.empty() && std::ranges::all_of(inputs, &NetworkInput::is_models_own) &&
           std::ranges::equal(outputs, model->graph.outputs, {}, {}, &onnx::ValueInfoProto::name);
  }

  std::shared_ptr<const onnx::Model> model = std::make_shared<onnx::Model>();
  std::filesystem::path path;
  std::vector<NetworkInput> inputs;
  std::vector<std::string> outputs;
  onnx::Additions additions;
  std::set<std::string> names;
  int names_made = 0;
  bool is_edited = false;
  std::unique_ptr<RunningImport> import;  // Null after a change that it cannot follow.
};

Network::Network() : state_(std::make_unique<State>()) {}
Network::Network(const std::filesystem::path& model)
    : state_(std::make_unique<State>(onnx::open_model(model), std::filesystem::absolute(model))) {}
Network::Network(const Bytes& model)
    : state_(std::make_unique<State>(network::parse_lasting(model), model.path)) {}
Network::Network(Network&&) noexcept = default;
Network& Network::operator=(Network&&) noexcept = default;
Network::~Network() = default;

std::string Network::add_input(const std::string& name, DType dtype, const Shape& shape,
                               const std::vector<std::string>& axes) {
  const NetworkInput input = {name, network::input_info(name, dtype, shape, axes)};
  state_->free_name(name, {});
  state_->types().add_input(input);
  state_->inputs.push_back(input);
  state_->names.insert(name);
  return name;
}

std::string Network::add_constant(const Tensor& tensor, const std::string& name) {
  if (std::ranges::any_of(tensor.shape, [](std::int64_t size) { return size < 0; }))
    fail(Code::bad_shape, "a constant cannot have the shape {}", bracketed(tensor.shape));
  if (tensor.location == Location::device || (tensor.data == nullptr && product(tensor.shape) > 0))
    fail(Code::bad_argument, "a constant's elements must be on the host");
  RunningImport& types = state_->types();
  const auto& [kept, elements] =
      state_->additions.constants.emplace_back(state_->free_name(name, "constant"), tensor);
  types.add_constant(kept, elements);
  return *state_->names.insert(kept).first;
}

std::string Network::add_integers(const Shape& values) {
  const auto copy = std::make_shared<const Shape>(values);
  return add_constant({{copy->data(), DType::i64, {std::ssize(values)}}, copy});
}

std::string Network::add_scalar(double value, DType dtype) {
  const Array element = Array::from_reals(dtype, {}, std::span(&value, 1));
  return add_constant({{element.data, dtype, {}}, element.owner});
}

std::string Network::add(const std::string& op, const std::vector<std::string>& inputs,
                         const Attributes& attributes, const std::string& name) {
  return add_node({op, inputs, {""}, attributes, name}).front();
}

std::vector<std::string> Network::add_node(NetworkNode node) {
  for (const std::string& input : node.inputs) {
    if (!input.empty()) state_->check_known(input);
  }
  if (node.outputs.empty()) node.outputs.emplace_back();
  for (std::string& output : node.outputs) output = state_->free_name(output, node.op);
  if (std::set(node.outputs.begin(), node.outputs.end()).size() != node.outputs.size())
    fail(Code::bad_argument, "two outputs of a {} have the same name", node.op);

  RunningImport& types = state_->types();
  const NetworkNode& added = state_->additions.nodes.emplace_back(std::move(node));
  try {
    types.add_node(added);
  } catch (const Error& error) {
    state_->import.reset();
    state_->additions.nodes.pop_back();
    throw Error(error.code(), error.what());  // What the importer throws may point into its graph.
  }
  state_->names.insert(added.outputs.begin(), added.outputs.end());
  return added.outputs;
}

Attribute Network::nest(std::vector<TensorInfo> inputs, const GraphBody& body) {
  std::deque<NetworkNode>& nodes = state_->additions.nodes;
  const std::size_t outer_inputs = state_->inputs.size();
  const std::size_t outer_nodes = nodes.size();
  // For its shapes, the nested graph is built as a part of this one, and then taken out.
  const auto take_out = [&] {
    state_->import.reset();
    for (; nodes.size() > outer_nodes; nodes.pop_back()) {
      for (const std::string& output : nodes.back().outputs) state_->names.erase(output);
    }
    for (; state_->inputs.size() > outer_inputs; state_->inputs.pop_back())
      state_->names.erase(state_->inputs.back().inner_name);
  };
  const auto graph = std::make_shared<NestedGraph>();
  try {
    std::vector<std::string> names;
    for (TensorInfo& input : inputs) {
      input.name = state_->free_name(input.name, "argument");
      names.push_back(add_input(input.name, input.dtype, input.shape, input.axes));
    }
    for (const std::string& output : body(names)) graph->outputs.push_back(add("Identity", {output}));
  } catch (...) {
    take_out();
    throw;
  }
  graph->inputs = std::move(inputs);
  graph->nodes.assign(nodes.begin() + static_cast<std::ptrdiff_t>(outer_nodes), nodes.end());
  take_out();
  Attribute attribute;
  attribute.graph = graph;
  return attribute;
}

void Network::add_output(const std::string& tensor, const std::string& name) {
  state_->check_known(tensor);
  const std::string& output = name.empty() ? tensor : name;
  if (std::ranges::count(state_->outputs, output) > 0)
    fail(Code::bad_argument, "'{}' is an output already", output);
  if (output != tensor) add_node({"Identity", {tensor}, {output}});
  state_->outputs.push_back(output);
}

void Network::redeclare_input(const std::string& input, const std::string& name, const Shape& shape,
                              const std::vector<std::string>& axes) {
  const auto found =
      std::ranges::find(state_->inputs, input, [](const NetworkInput& known) { return known.info.name; });
  if (found == state_->inputs.end()) fail(Code::bad_argument, "the network has no input named '{}'", input);
  if (name != input && name != found->inner_name) state_->free_name(name, {});
  const NetworkInput before =
      std::exchange(*found, {found->inner_name, network::input_info(name, found->info.dtype, shape, axes)});
  state_->import.reset();
  try {
    state_->types();
  } catch (const Error& error) {
    *found = before;
    throw Error(error.code(), error.what());
  }
  if (input != found->inner_name) state_->names.erase(input);
  state_->names.insert(name);
}

void Network::remove_output(const std::string& name) {
  if (std::erase(state_->outputs, name) == 0)
    fail(Code::bad_argument, "the network has no output named '{}'", name);
}

void Network::remove_input(const std::string& name) {
  if (std::erase_if(state_->inputs, [&](const NetworkInput& input) { return input.info.name == name; }) == 0)
    fail(Code::bad_argument, "the network has no input named '{}'", name);
  state_->import.reset();
  state_->is_edited = true;
}

void Network::replace_input(const std::string& name, const std::string& tensor) {
  state_->check_known(tensor);
  const auto found =
      std::ranges::find(state_->inputs, name, [](const NetworkInput& known) { return known.info.name; });
  const std::string inner_name = found == state_->inputs.end() ? name : found->inner_name;
  remove_input(name);
  state_->additions.nodes.push_back({"Identity", {tensor}, {inner_name}});
  if (name != inner_name) state_->additions.nodes.push_back({"Identity", {tensor}, {name}});
}

void Network::set_node_input(const std::string& result, std::size_t index, const std::string& tensor) {
  state_->check_known(tensor);
  const std::size_t position = state_->position_of(result);
  const onnx::NodeProto& node = state_->model->graph.nodes[position];
  onnx::NodeEdit change = state_->edit_so_far(position);
  if (index >= change.inputs.size())
    fail(Code::bad_argument, "node '{}' has no input {}", node.label(), index);
  change.inputs[index] = tensor;
  state_->edit(position, std::move(change));
}

void Network::bypass_node(const std::string& result, const std::string& tensor) {
  state_->check_known(tensor);
  const std::size_t position = state_->position_of(result);
  if (const onnx::NodeProto& node = state_->model->graph.nodes[position]; node.outputs.size() != 1)
    fail(Code::bad_argument, "node '{}' has several outputs, so it cannot be bypassed", node.label());
  state_->edit(position, {.inputs = {tensor}, .is_bypassed = true});
}

void Network::remove_node_attribute(const std::string& result, const std::string& attribute) {
  const std::size_t position = state_->position_of(result);
  const onnx::NodeProto& node = state_->model->graph.nodes[position];
  if (std::ranges::count(node.attributes, attribute, &onnx::AttributeProto::name) == 0)
    fail(Code::bad_argument, "node '{}' has no attribute '{}'", node.label(), attribute);
  onnx::NodeEdit change = state_->edit_so_far(position);
  change.removed_attributes.push_back(attribute);
  state_->edit(position, std::move(change));
}

bool Network::has(const std::string& tensor) const { return state_->names.contains(tensor); }

TensorInfo Network::info(const std::string& tensor) const {
  state_->check_known(tensor);
  const Value value = state_->types().find(tensor);
  if (!value) {
    if (const std::optional<Error>& failure = state_->types().failure()) throw Error(*failure);
    if (const auto declared = state_->declared_output(tensor)) return network::info_of(*declared);
    fail(Code::unsupported, "only a run can tell the rank of '{}', or it is not a tensor", tensor);
  }
  TensorInfo info = {tensor, value.dtype()};
  for (const Dim& size : value.shape()) {
    info.shape.push_back(size.is_constant() ? size.value() : -1);
    info.axes.push_back(to_string(size));
    info.typical_shape.push_back(size.typical());
  }
  return info;
}

std::vector<std::string> Network::inputs() const {
  std::vector<std::string> names;
  for (const NetworkInput& input : state_->inputs) names.push_back(input.info.name);
  return names;
}

std::vector<std::string> Network::outputs() const { return state_->outputs; }

std::vector<NetworkNode> Network::nodes() const {
  std::vector<NetworkNode> nodes;
  for (const onnx::NodeSummary& node : onnx::nodes_of(*state_->model)) {
    const onnx::NodeProto& proto = state_->model->graph.nodes[nodes.size()];
    nodes.push_back({node.op_type, node.inputs, node.outputs, network::plain_attributes(proto), node.label});
  }
  for (const auto& [position, edit] : state_->additions.edits) {
    NetworkNode& node = nodes[position];
    if (edit.is_bypassed) node = {"Identity", edit.inputs, node.outputs, {}, node.name};
    std::ranges::copy(edit.inputs, node.inputs.begin());
    for (const std::string& name : edit.removed_attributes) node.attributes.erase(name);
  }
  for (const NetworkNode& node : state_->additions.nodes) {
    std::erase_if(nodes.emplace_back(node).attributes,
                  [](const auto& entry) { return entry.second.graph || !entry.second.tensors.empty(); });
  }
  return nodes;
}

std::optional<Tensor> Network::constant(const std::string& tensor) const {
  state_->check_known(tensor);
  const Value value = state_->types().find(tensor);
  if (!value || !value.is_constant()) return std::nullopt;
  const Array elements = evaluate_constant(value).dense();
  return Tensor({elements.data, elements.dtype, elements.shape, Location::host}, elements.owner);
}

bool Network::supports(const std::string& op) {
  const auto is_it = [&](const auto& entry) {
    return entry.first == op || onnx::split_operator(entry.first).second == op;
  };
  return has_custom_operator(op) || std::ranges::any_of(onnx::all_operators(), is_it);
}

Bytes Network::to_onnx() const {
  if (state_->outputs.empty()) fail(Code::bad_argument, "the network has no output");
  onnx::Bytes written = state_->model->bytes;
  if (!state_->is_unchanged()) {
    onnx::Additions additions = state_->additions;
    std::vector<onnx::Edge> inputs;
    for (const auto& [inner_name, info, is_models_own] : state_->inputs) {
      inputs.push_back({info.name, is_models_own ? std::nullopt : std::optional(info)});
      if (inner_name != info.name) additions.nodes.push_front({"Identity", {info.name}, {inner_name}});
    }
    std::vector<onnx::Edge> outputs;
    for (const std::string& name : state_->outputs) {
      onnx::Edge& output = outputs.emplace_back(onnx::Edge{name});
      if (!state_->types().find(name) && state_->declared_output(name)) continue;
      output.type = info(name);
      output.type->axes.clear();
    }
    const auto text =
        std::make_shared<const std::string>(onnx::serialize_with(*state_->model, additions, inputs, outputs));
    written = {*text, text};
  }
  Bytes bytes(written.view.data(), written.view.size());
  bytes.owner = written.owner;
  bytes.path = state_->path;
  return bytes;
}

}  // namespace ingot
