#include "frontend/onnx/size.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "shape/extent.h"

namespace ingot::onnx {
namespace {

// Counts without writing out, since functions that call functions can multiply a small file without bound.
class NodeCounter {
 public:
  explicit NodeCounter(const Model& model) : model_(model) {}

  std::int64_t count(const GraphProto& graph, int depth) {
    if (depth > limits::kNesting) return 0;  // The import refuses it.
    if (const auto found = counts_.find(&graph); found != counts_.end()) return found->second;
    counts_[&graph] = 0;  // For a function that calls itself.
    std::int64_t total = 0;
    for (const NodeProto& node : graph.nodes) {
      ++total;
      if (const FunctionProto* function = model_.function_of(node)) total += count(function->body, depth + 1);
      for (const AttributeProto& attribute : node.attributes) {
        if (attribute.graph) total += count(*attribute.graph, depth + 1);
      }
      check_node_count(total);
    }
    return counts_[&graph] = total;
  }

 private:
  const Model& model_;
  std::map<const GraphProto*, std::int64_t> counts_;
};

}  // namespace

std::int64_t stored_bytes_of(const Model& model, const ImportOptions& options) {
  std::size_t bytes = model.bytes.view.size();
  for (const auto& [path, file] : model.data_files) bytes += file.image.bytes.size();
  for (const auto& [name, array] : options.initializers) bytes += array.bytes();
  return static_cast<std::int64_t>(bytes);
}

std::int64_t unpacked_bytes_of(const TensorProto& tensor) {
  if (!tensor.sparse_values) return std::ssize(tensor.raw ? tensor.raw->view : tensor.message);
  double bytes = sizeof(double);
  for (const std::int64_t size : tensor.shape)
    bytes = std::min<double>(bytes * static_cast<double>(std::max<std::int64_t>(size, 0)), limits::kElements);
  return static_cast<std::int64_t>(bytes);
}

void check_shape(const Dims& shape, std::string_view what) {
  if (shape.size() > limits::kRank)
    fail(Code::unsupported, "{} has {} axes; the limit is {}", what, shape.size(), limits::kRank);
  if (room_left_by(shape, limits::kElements) == 0) {
    fail(Code::unsupported, "{} has the shape {}; the limit is {} elements", what, bracketed(shape),
         limits::kElements);
  }
}

void check_node_count(std::int64_t nodes) {
  if (nodes > limits::kNodes)
    fail(Code::unsupported, "the model expands to more than {} nodes, which is the limit", limits::kNodes);
}

void check_unpacked_bytes(std::int64_t bytes, std::int64_t stored_bytes) {
  const std::int64_t most = limits::kUnpackedBytes.for_files_of(stored_bytes);
  if (bytes > most) {
    fail(Code::unsupported, "the model unpacks to more than {} bytes, which is the limit for files of {}",
         most, stored_bytes);
  }
}

void check_size(const Model& model, std::int64_t stored_bytes) {
  NodeCounter(model).count(model.graph, 0);
  std::int64_t bytes = 0;
  for (const TensorProto& tensor : model.graph.initializers) {
    bytes += unpacked_bytes_of(tensor);
    check_unpacked_bytes(bytes, stored_bytes);
  }
}

}  // namespace ingot::onnx
