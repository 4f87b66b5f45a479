// Caffe's models. This is in libingot, and not in libingot_runtime.
#pragma once

#include <string>
#include <vector>

#include "ingot/options.h"

namespace ingot {

// A deploy.prototxt and its .caffemodel as an ONNX model, whose batch size is dynamic. `build` and `load` do
// this themselves when they are given Options::weights.
//
// `outputs` names blobs; by default they are those that no layer reads. Without weights, seeded random ones
// are made up, which is of use only for timing. Each blob's last value is a tensor of its name.
INGOT_API Bytes caffe_to_onnx(const Bytes& prototxt, const Bytes& weights = {nullptr, 0},
                              const std::vector<std::string>& outputs = {});
INGOT_API Bytes caffe_to_onnx(const std::filesystem::path& prototxt,
                              const std::filesystem::path& weights = {},
                              const std::vector<std::string>& outputs = {});

// A .binaryproto, such as a mean picture, in f32.
INGOT_API Tensor read_caffe_blob(const std::filesystem::path& path);

}  // namespace ingot
