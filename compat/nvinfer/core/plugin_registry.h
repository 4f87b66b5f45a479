// The process's plugins that were made in code. Its creators are declared in ingot/tensorrt/plugin.h.
#pragma once

#include "ingot/tensorrt/plugin.h"

namespace ingot::trt {

// Gives a number by which this process finds the plugin for as long as it lives.
std::int64_t remember_instance(const std::shared_ptr<Plugin>& plugin);
std::shared_ptr<Plugin> find_instance(std::int64_t number);

}  // namespace ingot::trt
