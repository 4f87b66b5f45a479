// TensorRT's standard plugins, which are Ingot's own operators.
#pragma once

#include "common.h"
#include "ingot/tensorrt/plugin.h"

namespace ingot::trt {

std::vector<std::shared_ptr<Creator>> built_in_creators();

// Without its inputs and outputs. Nothing for a plugin of the user's.
std::optional<NetworkNode> built_in_node(const Plugin& plugin);

}  // namespace ingot::trt
