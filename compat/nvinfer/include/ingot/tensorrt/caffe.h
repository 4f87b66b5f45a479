// Caffe's files, for NvCaffeParser.h.
#pragma once

#include "ingot/tensorrt/definition.h"

namespace ingot {
namespace trt {

// They mark no outputs. Without weights, random ones are made up.
INGOT_TRT_API void parse_caffe(Definition& network, const Text& prototxt, const Text& weights);
INGOT_TRT_API void parse_caffe(Definition& network, const void* prototxt, std::size_t prototxt_size,
                               const void* weights, std::size_t weights_size);

// Gives the elements of a .binaryproto, and its shape.
INGOT_TRT_API std::vector<float> read_binary_proto(const Text& path, Shape& shape);

}  // namespace trt
}  // namespace ingot
