// Plugins as Ingot's custom operators.
#pragma once

#include "common.h"
#include "ingot/tensorrt/plugin.h"

namespace ingot::trt {

// The attribute of a plugin's node that lists its shape inputs. Its operator gets each of those after the
// others, as an empty tensor whose sizes, from the second on, are the values.
constexpr const char* kShapeInputs = "tensorrt_plugin_shape_input_indices";

// Makes nodes of this type run as the plugin that they name.
void register_type(const std::string& type);

// The node for a plugin that was made in code, without its inputs and outputs. While the plugin lives, this
// process builds from it; any other restores it through its creator.
NetworkNode node_of(const std::shared_ptr<Plugin>& plugin);

}  // namespace ingot::trt
