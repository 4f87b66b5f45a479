// A plugin's fields, to and from a node's attributes.
#pragma once

#include "common.h"
#include "ingot/tensorrt/plugin.h"

namespace ingot::trt {

// An ONNX node's attribute, in the type that the creator declares where that can hold it.
Field field_of(Field field, const Attribute& attribute);

// What Plugin::save gave, as the texts of one attribute, and back.
std::vector<std::string> state_of(const Fields& fields);
Fields saved_fields(const std::vector<std::string>& state);

}  // namespace ingot::trt
