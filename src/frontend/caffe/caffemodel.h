// Caffe's binary files.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/array.h"

namespace ingot::caffe {

// Each layer's blobs, in f32, by its name.
using Weights = std::map<std::string, std::vector<Array>>;

Weights parse_caffemodel(std::string_view bytes);
Array parse_binaryproto(std::string_view bytes);

}  // namespace ingot::caffe
