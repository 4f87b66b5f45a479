// From bytes to the structures of model.h.
#include <algorithm>
#include <charconv>

#include "base/limits.h"
#include "frontend/onnx/format/model.h"
#include "frontend/onnx/format/wire.h"
#include "frontend/writer/fields.h"

namespace ingot::onnx {
namespace {

std::string_view plain_domain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

std::string function_key(std::string_view domain, std::string_view name, std::string_view overload) {
  return fmt::format("{}:{}:{}", domain, name, overload);
}

void check_nesting(int depth) {
  if (depth > limits::kNesting)
    fail(Code::bad_model, "graphs or types are nested more than {} deep", limits::kNesting);
}

std::pair<std::string_view, std::string_view> read_entry(std::string_view message) {
  std::pair<std::string_view, std::string_view> entry;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case field::entry::key: entry.first = fields.bytes(); break;
      case field::entry::value: entry.second = fields.bytes(); break;
      default: fields.skip();
    }
  }
  return entry;
}

// Where a tensor's elements lie in a file of their own.
struct ExternalRange {
  std::string_view location;
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> length;

  void set(std::string_view key, std::string_view value) {
    if (key == "location") location = value;
    if (key == "offset") offset = to_number(value);
    if (key == "length") length = to_number(value);
  }

  Bytes within(const Bytes& file, std::string_view tensor) const {
    const std::uint64_t size = file.view.size();
    if (offset > size || length.value_or(0) > size - offset) {
      fail(Code::bad_model,
           "'{}' has {} bytes, too few to hold tensor '{}'; it is cut short, so fetch it again", location,
           size, tensor);
    }
    return {file.view.substr(offset, length.value_or(size - offset)), file.owner};
  }

  static std::uint64_t to_number(std::string_view text) {
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end != text.data() + text.size()) {
      fail(Code::bad_model, "'{}' is not an offset or a length of external data", text);
    }
    return number;
  }
};

template <class FindFile>
TensorProto read_tensor_fields(std::string_view message, const Model& model, const FindFile& find_file) {
  TensorProto tensor{.message = message};
  ExternalRange range;
  bool is_external = false;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case field::tensor::dims: fields.append(tensor.shape); break;
      case field::tensor::data_type: tensor.data_type = fields.integer(); break;
      case field::tensor::name: tensor.name = fields.bytes(); break;
      case field::tensor::raw_data: tensor.raw = Bytes{fields.bytes(), model.bytes.owner}; break;
      case field::tensor::data_location: is_external = fields.integer() == 1; break;
      case field::tensor::segment: fail(Code::unsupported, "tensors stored in segments are not supported");
      case field::tensor::external_data: {
        const auto [key, value] = read_entry(fields.bytes());
        range.set(key, value);
        break;
      }
      default: fields.skip();
    }
  }
  if (is_external) tensor.raw = range.within(find_file(range.location), tensor.name);
  return tensor;
}

DimensionProto read_dimension(std::string_view message) {
  DimensionProto dimension;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case field::dimension::value: dimension.value = fields.integer(); break;
      case field::dimension::param: dimension.param = fields.bytes(); break;
      default: fields.skip();
    }
  }
  return dimension;
}

// Every occurrence of one field of a message.
Names find_fields(std::string_view message, std::uint32_t number) {
  Names found;
  for (Fields fields(message); fields.next();) {
    if (fields.number() == number) {
      found.push_back(fields.bytes());
    } else {
      fields.skip();
    }
  }
  return found;
}

void read_tensor_type(std::string_view message, ValueInfoProto& info) {
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case field::type::element: info.data_type = fields.integer(); break;
      case field::type::shape:
        info.shape.emplace();
        for (const std::string_view dimension : find_fields(fields.bytes(), field::shape::dim)) {
          info.shape->push_back(read_dimension(dimension));
        }
        break;
      default: fields.skip();
    }
  }
}

void read_type(std::string_view message, ValueInfoProto& info, int depth) {
  check_nesting(depth);
  for (Fields fields(message); fields.next();) {
    const std::uint32_t kind = fields.number();
    info.has_type = true;
    if (kind == field::type::tensor) {
      read_tensor_type(fields.bytes(), info);
    } else if ((kind == field::type::sequence || kind == field::type::optional) && !info.is_sequence) {
      (kind == field::type::sequence ? info.is_sequence : info.is_optional) = true;
      for (const std::string_view element : find_fields(fields.bytes(), field::type::element)) {
        read_type(element, info, depth + 1);
      }
    } else {
      fields.skip();
    }
  }
}

ValueInfoProto read_value_info(std::string_view message) {
  ValueInfoProto info = {.message = message};
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case field::value_info::name: info.name = fields.bytes(); break;
      case field::value_info::type: read_type(fields.bytes(), info, 0); break;
      default: fields.skip();
    }
  }
  return info;
}

void read_opset(std::string_view message, Opsets& opsets) {
  std::string_view domain;
  std::int64_t version = 0;
  for (Fields fields(message); fields.next();) {
    switch (fields.number()) {
      case field::opset::domain: domain = plain_domain(fields.bytes()); break;
      case field::opset::version: version = fields.integer(); break;
      default: fields.skip();
    }
  }
  opsets[domain] = static_cast<int>(std::clamp<std::int64_t>(version, 0, INT32_MAX));
}

class ModelReader {
 public:
  explicit ModelReader(Model& model) : model_(model) {}

  void read() {
    bool has_graph = false;
    for (Fields fields(model_.bytes.view); fields.next();) {
      switch (fields.number()) {
        case field::model::ir_version: fields.integer(); break;
        case field::model::opset_import: read_opset(fields.bytes(), model_.opsets); break;
        case field::model::metadata: model_.metadata.emplace_back(read_entry(fields.bytes())); break;
        case field::model::function: read_function(fields.bytes()); break;
        case field::model::graph:
          model_.graph = read_graph(fields.bytes(), 0);
          has_graph = true;
          break;
        default: fields.skip();
      }
    }
    if (!has_graph) fail(Code::bad_model, "it holds no graph, so it is not a whole ONNX model");
    // The versions follow the graph, so this is also what a file that ends just there looks like.
    if (model_.opsets.empty()) fail(Code::bad_model, "it names no opset; it may be cut short");
  }

 private:
  // Two bytes of a file can stand for a hundred times as many here.
  void count_record() {
    if (++records_ > limits::kRecords) {
      fail(Code::unsupported, "it has more than {} attributes, tensors and declarations, which is the limit",
           limits::kRecords);
    }
  }

  ValueInfoProto read_declaration(std::string_view message) {
    count_record();
    return read_value_info(message);
  }

  TensorProto read_dense(std::string_view message) {
    count_record();
    return read_tensor_fields(message, model_, [&](std::string_view location) -> const Bytes& {
      const auto found = model_.external_files.find(location);
      if (found != model_.external_files.end()) return found->second.bytes;
      return model_.external_files.emplace(location, open_external_file(model_, location))
          .first->second.bytes;
    });
  }

  TensorProto read_sparse(std::string_view message) {
    TensorProto tensor = {.message = message};
    for (Fields fields(message); fields.next();) {
      switch (fields.number()) {
        case field::sparse_tensor::values:
          tensor.sparse_values = std::make_shared<TensorProto>(read_dense(fields.bytes()));
          break;
        case field::sparse_tensor::indices:
          tensor.sparse_indices = std::make_shared<TensorProto>(read_dense(fields.bytes()));
          break;
        case field::sparse_tensor::dims: fields.append(tensor.shape); break;
        default: fields.skip();
      }
    }
    if (!tensor.sparse_values || !tensor.sparse_indices) {
      fail(Code::bad_model, "a sparse tensor lacks its values or its indices");
    }
    tensor.name = tensor.sparse_values->name;
    tensor.data_type = tensor.sparse_values->data_type;
    return tensor;
  }

  AttributeProto read_attribute(std::string_view message, int depth) {
    count_record();
    AttributeProto attribute;
    for (Fields fields(message); fields.next();) {
      switch (fields.number()) {
        case field::attribute::name: attribute.name = fields.bytes(); break;
        case field::attribute::reference: attribute.reference = fields.bytes(); break;
        case field::attribute::real:
        case field::attribute::reals: fields.append(attribute.reals); break;
        case field::attribute::integer:
        case field::attribute::integers: fields.append(attribute.integers); break;
        case field::attribute::text:
        case field::attribute::texts: attribute.texts.push_back(fields.bytes()); break;
        case field::attribute::tensor:
          attribute.tensor = std::make_shared<TensorProto>(read_dense(fields.bytes()));
          break;
        case field::attribute::sparse_tensor:
          attribute.tensor = std::make_shared<TensorProto>(read_sparse(fields.bytes()));
          break;
        case field::attribute::graph:
          attribute.graph = std::make_shared<GraphProto>(read_graph(fields.bytes(), depth + 1));
          break;
        default: fields.skip();
      }
    }
    return attribute;
  }

  NodeProto read_node(std::string_view message, int depth) {
    if (++nodes_ > limits::kNodes)
      fail(Code::unsupported, "it has more than {} nodes, which is the limit", limits::kNodes);
    NodeProto node = {.message = message};
    for (Fields fields(message); fields.next();) {
      switch (fields.number()) {
        case field::node::input: node.inputs.push_back(fields.bytes()); break;
        case field::node::output: node.outputs.push_back(fields.bytes()); break;
        case field::node::name: node.name = fields.bytes(); break;
        case field::node::op_type: node.op_type = fields.bytes(); break;
        case field::node::domain: node.domain = plain_domain(fields.bytes()); break;
        case field::node::overload: node.overload = fields.bytes(); break;
        case field::node::attribute: node.attributes.push_back(read_attribute(fields.bytes(), depth)); break;
        default: fields.skip();
      }
    }
    return node;
  }

  GraphProto read_graph(std::string_view message, int depth) {
    check_nesting(depth);
    GraphProto graph;
    for (Fields fields(message); fields.next();) {
      switch (fields.number()) {
        case field::graph::node: graph.nodes.push_back(read_node(fields.bytes(), depth)); break;
        case field::graph::initializer: graph.initializers.push_back(read_dense(fields.bytes())); break;
        case field::graph::sparse_initializer:
          graph.initializers.push_back(read_sparse(fields.bytes()));
          break;
        case field::graph::input: graph.inputs.push_back(read_declaration(fields.bytes())); break;
        case field::graph::output: graph.outputs.push_back(read_declaration(fields.bytes())); break;
        case field::graph::value_info: graph.value_infos.push_back(read_declaration(fields.bytes())); break;
        default: fields.skip();
      }
    }
    order_nodes(graph);
    return graph;
  }

  void read_function(std::string_view message) {
    FunctionProto function;
    std::string_view domain;
    std::string_view name;
    std::string_view overload;
    for (Fields fields(message); fields.next();) {
      switch (fields.number()) {
        case field::function::name: name = fields.bytes(); break;
        case field::function::domain: domain = plain_domain(fields.bytes()); break;
        case field::function::overload: overload = fields.bytes(); break;
        case field::function::input: function.body.inputs.push_back({.name = fields.bytes()}); break;
        case field::function::output: function.body.outputs.push_back({.name = fields.bytes()}); break;
        case field::function::node: function.body.nodes.push_back(read_node(fields.bytes(), 0)); break;
        case field::function::opset_import: read_opset(fields.bytes(), function.opsets); break;
        case field::function::default_attribute:
          function.defaults.push_back(read_attribute(fields.bytes(), 0));
          break;
        default: fields.skip();
      }
    }
    order_nodes(function.body);
    model_.functions[function_key(domain, name, overload)] = std::move(function);
  }

  Model& model_;
  std::int64_t nodes_ = 0;
  std::int64_t records_ = 0;
};

}  // namespace

std::string NodeProto::operator_name() const {
  return domain.empty() ? std::string(op_type) : fmt::format("{}.{}", domain, op_type);
}

std::string NodeProto::label() const {
  if (!name.empty()) return std::string(name);
  const auto output = std::ranges::find_if(outputs, [](std::string_view text) { return !text.empty(); });
  return fmt::format("{}:{}", op_type, output == outputs.end() ? "" : *output);
}

const FunctionProto* Model::function_of(const NodeProto& node) const {
  if (functions.empty()) return nullptr;
  const auto found = functions.find(function_key(node.domain, node.op_type, node.overload));
  return found == functions.end() ? nullptr : &found->second;
}

void read_model(Model& model) { ModelReader(model).read(); }

TensorProto read_tensor(std::string_view message, const Model& model) {
  return read_tensor_fields(message, model, [&](std::string_view location) -> const Bytes& {
    const auto found = model.external_files.find(location);
    if (found == model.external_files.end()) {
      fail(Code::bad_model, "the tensor's elements are in another file, '{}'", location);
    }
    return found->second.bytes;
  });
}

}  // namespace ingot::onnx
