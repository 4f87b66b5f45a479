// From a survey of a model's nodes to its parts.
#pragma once

#include "frontend/onnx/survey.h"
#include "ingot/partition.h"

namespace ingot::builder {

// Adds a refusal to each node that the rules, or the borders between the parts, leave to the caller.
std::vector<PartInfo> cut(onnx::Survey& survey, const PartitionRules& rules);

}  // namespace ingot::builder
