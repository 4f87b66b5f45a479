// Builds a model in code, or adds to one. This is in libingot, and not in libingot_runtime.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ingot/attribute.h"
#include "ingot/info.h"
#include "ingot/options.h"

namespace ingot {

struct NetworkNode {
  std::string op;                    // "Conv", or with a domain: "com.microsoft.Attention".
  std::vector<std::string> inputs;   // An empty name leaves an optional input out.
  std::vector<std::string> outputs;  // Empty names are made up.
  Attributes attributes;
  std::string name;  // For profiles, errors and Options::keep_fp32. Nodes may share one.
};

// A branch of an If, or the body of a Loop or a Scan.
struct NestedGraph {
  std::vector<TensorInfo> inputs;
  std::vector<NetworkNode> nodes;
  std::vector<std::string> outputs;
};

// A graph of ONNX operators (opset 21) and custom ones, whose tensors go by name. A node is checked as it is
// added, and one that is refused changes nothing. For one thread at a time.
//
//   Network network;
//   const std::string x = network.add_input("x", DType::f32, {-1, 784});
//   const std::string w = network.add_constant(weights);
//   network.add_output(network.add("Relu", {network.add("MatMul", {x, w})}), "y");
//   Engine engine = build(network.to_onnx());
class INGOT_API Network {
 public:
  Network();
  // Begins with an ONNX model, of any opset. Fails as building it would.
  explicit Network(const std::filesystem::path& model);
  explicit Network(const Bytes& model);
  Network(Network&&) noexcept;
  Network& operator=(Network&&) noexcept;
  ~Network();

  // ---- Adding. Each gives the name of the new tensor.

  // A size of -1 is dynamic. Dynamic axes that have the same name in `axes` have the same size.
  std::string add_input(const std::string& name, DType dtype, const Shape& shape,
                        const std::vector<std::string>& axes = {});
  // The elements are not copied: unless the tensor owns them, they must last as long as the network.
  std::string add_constant(const Tensor& tensor, const std::string& name = {});
  // A vector of i64, such as a shape or a list of axes; and a scalar of any type.
  std::string add_integers(const Shape& values);
  std::string add_scalar(double value, DType dtype = DType::f32);
  // A node with one output.
  std::string add(const std::string& op, const std::vector<std::string>& inputs,
                  const Attributes& attributes = {}, const std::string& name = {});
  std::vector<std::string> add_node(NetworkNode node);
  // A graph for a node's attribute. `body` gets the names of its inputs, adds nodes to this network, and
  // gives the outputs. Those nodes may read any tensor made before, and their results are not visible
  // afterwards.
  using GraphBody = std::function<std::vector<std::string>(const std::vector<std::string>& inputs)>;
  Attribute nest(std::vector<TensorInfo> inputs, const GraphBody& body);
  // Under `name`, if that is given.
  void add_output(const std::string& tensor, const std::string& name = {});

  // ---- Changing a model

  // Gives an input another name or other sizes. Nodes still know it by its old name.
  void redeclare_input(const std::string& input, const std::string& name, const Shape& shape,
                       const std::vector<std::string>& axes = {});
  void remove_output(const std::string& name);
  // No output may depend on it any more.
  void remove_input(const std::string& name);
  // What read the input reads `tensor` in its place. It is checked as the next ones are.
  void replace_input(const std::string& name, const std::string& tensor);
  // These change the model's node that makes `result`. Edits are checked together, when a tensor that
  // depends on them is next read. The model that `to_onnx` then gives has its nodes out of order.
  void set_node_input(const std::string& result, std::size_t index, const std::string& tensor);
  // The node, which has one output, passes `tensor` on in place of its own result.
  void bypass_node(const std::string& result, const std::string& tensor);
  // The attribute then has its default.
  void remove_node_attribute(const std::string& result, const std::string& attribute);

  // ---- Reading

  bool has(const std::string& tensor) const;
  // Any tensor's type and shape.
  TensorInfo info(const std::string& tensor) const;
  std::vector<std::string> inputs() const;
  std::vector<std::string> outputs() const;
  // The model's own and then the added ones, each after those that it read before any edit. Attributes that
  // are tensors or graphs are left out, and what those graphs read follows a node's own inputs.
  std::vector<NetworkNode> nodes() const;
  // A tensor's elements, if they are known without a run, as those of a weight are.
  std::optional<Tensor> constant(const std::string& tensor) const;
  // Whether Ingot, or a registered operator, has this one. Without a domain, any domain counts.
  static bool supports(const std::string& op);

  // The model, for `build` or for a file. The bytes have an owner. Weights that were in separate files stay
  // there.
  Bytes to_onnx() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
