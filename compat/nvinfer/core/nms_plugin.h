// EfficientNMS_TRT, the plugin that is one of Ingot's own operators.
#pragma once

#include "common.h"
#include "ingot/tensorrt/plugin.h"

namespace ingot::trt {

std::shared_ptr<Creator> efficient_nms_creator();

// Without its inputs and outputs. Nothing for a plugin of the user's.
std::optional<NetworkNode> built_in_node(const Plugin& plugin);

}  // namespace ingot::trt
