// ONNX in, graph out.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/file.h"
#include "ir/graph.h"

namespace ingot::onnx {

struct Model;

// The model is read in place, and `holding` is for its external data. Whatever is not a whole ONNX model
// fails with a message that says what it is instead. External data is looked for beside the file, or beside
// `path`.
std::shared_ptr<const Model> open_model(const std::filesystem::path& path);
std::shared_ptr<const Model> open_model(const std::filesystem::path& path, const Image& contents,
                                        Holding holding);
std::shared_ptr<const Model> parse_model(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                                         const std::filesystem::path& path = {},
                                         Holding holding = Holding::memory);

// The model's metadata_props.
std::vector<std::pair<std::string, std::string>> metadata_of(const Model& model);
// Whether a node would run an operator that the process has registered.
bool uses_custom_operators(const Model& model);
// The main graph's initializers.
std::map<std::string, Array> initializers_of(const Model& model);
// The files that hold its external data.
std::vector<std::filesystem::path> external_files_of(const Model& model);
// The same, open.
std::vector<std::shared_ptr<const File>> data_files_of(const Model& model);
// Takes those files out of the resident set. Their pages come back when they are read.
void drop_pages(const Model& model);
// The model as ONNX bytes that refer to no file. The named initializers keep their type and shape, but lose
// their elements, which must come back through ImportOptions::initializers.
std::vector<std::byte> serialize_without(const Model& model, const std::set<std::string>& initializers);

struct NodeSummary {
  std::string label;  // As Graph::origin_name has it.
  std::string op_type;
  std::vector<std::string> inputs;  // With what its nested graphs read.
  std::vector<std::string> outputs;
};

// The main graph's nodes, each after those that it reads.
std::vector<NodeSummary> nodes_of(const Model& model);

// A serialised TensorProto.
std::pair<std::string, Array> parse_tensor(std::span<const std::byte> bytes);

// Where the dynamic sizes are expected to lie. A key is an input's name, with one hint for each of its axes,
// or a symbol's name, with one hint.
using Profile = std::map<std::string, std::vector<SizeHint>>;

struct ImportOptions {
  std::vector<Profile> profiles;
  // Elements for initializers, in place of the model's own. They are converted to the declared type.
  std::map<std::string, Array> initializers;
  // Weights in a packed form that no kernel reads are decoded by each run, and not once.
  bool keeps_weights_packed = false;
  // Tensors of the main graph to give in place of its outputs.
  std::vector<std::string> outputs;
  bool names_tensors = false;  // Fills Graph::tensors.
  // The inputs that are states, each with the output that it comes from.
  std::map<std::string, std::string> states;
};

// The graph keeps alive all that it needs of the model. Unsupported operators are all listed in one error.
std::unique_ptr<Graph> import_model(const Model& model, const ImportOptions& options = {});

}  // namespace ingot::onnx
