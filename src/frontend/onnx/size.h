// How large a model is, and the limits on that.
#pragma once

#include "frontend/onnx/format/model.h"
#include "frontend/onnx/import.h"

namespace ingot::onnx {

// Of its files, and of the initializers that are given apart.
std::int64_t stored_bytes_of(const Model& model, const ImportOptions& options);

// At most what reading the elements takes.
std::int64_t unpacked_bytes_of(const TensorProto& tensor);

// All of these fail past a limit of base/limits.h. `what` begins the message.
void check_shape(const Dims& shape, std::string_view what);
void check_node_count(std::int64_t nodes);
void check_unpacked_bytes(std::int64_t bytes, std::int64_t stored_bytes);
// What can be told before any node is imported.
void check_size(const Model& model, std::int64_t stored_bytes);

}  // namespace ingot::onnx
