// An ONNX file as it was read. Every string_view points into the file's bytes, which the Model keeps alive.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/array.h"
#include "base/file.h"

namespace ingot::onnx {

using Names = std::vector<std::string_view>;

struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

struct TensorProto {
  std::string_view name;
  std::int64_t data_type = 0;
  Sizes shape;
  std::optional<Bytes> raw;  // In the model, or in an external file.
  std::string_view message;  // Holds the elements, as typed fields, where there is no `raw`.
  // A sparse tensor has these in place of elements.
  std::shared_ptr<const TensorProto> sparse_values;
  std::shared_ptr<const TensorProto> sparse_indices;
};

struct GraphProto;

// A single value is a list of one.
struct AttributeProto {
  std::string_view name;
  std::string_view reference;  // In a function: the caller's attribute that gives the value.
  std::vector<float> reals;
  Sizes integers;
  Names texts;
  std::shared_ptr<const TensorProto> tensor;
  std::shared_ptr<const GraphProto> graph;
};

struct NodeProto {
  std::string_view name;
  std::string_view domain;  // Empty for ONNX's own.
  std::string_view op_type;
  std::string_view overload;
  Names inputs;  // An empty name is an input or output that is left out.
  Names outputs;
  std::vector<AttributeProto> attributes;
  std::string_view message;

  // "Conv", "com.microsoft.Attention"
  std::string operator_name() const;
  // Its name or, if it has none, one made of its operator and its output.
  std::string label() const;
};

struct DimensionProto {
  std::optional<std::int64_t> value;
  std::string_view param;
};

struct ValueInfoProto {
  std::string_view name;
  bool is_optional = false;
  bool is_sequence = false;
  std::int64_t data_type = 0;  // Zero if it is not given, or these are not plain tensors.
  std::optional<std::vector<DimensionProto>> shape;
  bool has_type = false;
  std::string_view message;
};

struct GraphProto {
  std::vector<NodeProto> nodes;  // Those that an output needs, each after those that it reads.
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  std::vector<ValueInfoProto> value_infos;  // What the model declares of the nodes' results.
  Names outer_names;                        // What it reads of the graphs around it.
};

// The version of each domain.
using Opsets = std::map<std::string_view, int>;

struct FunctionProto {
  GraphProto body;
  Opsets opsets;
  std::vector<AttributeProto> defaults;
};

struct DataFile {
  std::shared_ptr<const File> file;
  Image image;
  Bytes bytes;  // The same.
};

struct Model {
  Bytes bytes;
  Holding holding = Holding::memory;  // Of its external data.
  GraphProto graph;
  Opsets opsets;
  std::map<std::string, FunctionProto> functions;  // By function_key.
  std::vector<std::pair<std::string, std::string>> metadata;
  std::filesystem::path folder;
  std::filesystem::path linked_folder;  // Where the file really is, if it was opened through a link.
  std::map<std::string, DataFile, std::less<>> external_files;  // By their location in `folder`.
  std::map<std::filesystem::path, DataFile> data_files;         // The same, each once, by where it really is.

  const FunctionProto* function_of(const NodeProto& node) const;
};

// Drops the nodes that no output needs, sorts the others, and fills in `outer_names`.
void order_nodes(GraphProto& graph);

// Both throw a protozero::exception where the bytes are not a protocol buffer.
void read_model(Model& model);
// External data must be among the model's `external_files`.
TensorProto read_tensor(std::string_view message, const Model& model);

// Fails if Ingot has no such type. `what` names the tensor in the message.
DType dtype_of(std::int64_t data_type, std::string_view what);
// In place, wherever the file has the layout of an Array.
Array elements_of(const TensorProto& tensor);

// Opens a file of external data, which must lie within one of the model's folders.
DataFile open_external_file(Model& model, std::string_view location);

}  // namespace ingot::onnx
