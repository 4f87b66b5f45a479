// What the metadata of an engine holds if it was built through TensorRT's interface. A key that ends in a
// dot is followed by a name.
#pragma once

namespace ingot::notation::key {

constexpr const char* kName = "tensorrt.name";
constexpr const char* kMaxBatch = "tensorrt.max_batch_size";
constexpr const char* kProfiles = "tensorrt.profiles";
constexpr const char* kRefittable = "tensorrt.refittable";
constexpr const char* kDetailed = "tensorrt.detailed";
constexpr const char* kStreamsWeights = "tensorrt.streams_weights";
constexpr const char* kAlias = "tensorrt.alias.";
constexpr const char* kFormat = "tensorrt.format.";
constexpr const char* kDebugTensor = "tensorrt.debug.";
constexpr const char* kAliasedInput = "tensorrt.aliased_input.";
constexpr const char* kWrittenInput = "tensorrt.written_input.";
constexpr const char* kShapeValues = "tensorrt.shape_values.";
constexpr const char* kLayerWeights = "tensorrt.weights.";

}  // namespace ingot::notation::key
