#pragma once

#include "common.h"
#include "ingot/tensorrt/definition.h"

namespace ingot::trt {

// Gives the layer the settings that do what the node does, or else clears its `has_settings`.
void read_settings(Layer& layer, const NetworkNode& node, const Network& model);

}  // namespace ingot::trt
