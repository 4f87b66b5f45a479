// Inputs and outputs in another type, layout or range than the model's. The conversions become part of the
// graph, where they fuse with their neighbours.
#pragma once

#include <string>
#include <vector>

#include "frontend/onnx/specialize.h"
#include "ingot/info.h"
#include "ingot/inputs.h"
#include "ir/graph.h"

namespace ingot::builder {

using Formats = std::map<std::string, std::string>;

// Fails for one that suits no tensor.
void check_formats(const Formats& formats);
void apply_formats(Graph& graph, const Options& options);
// The model's inputs or outputs as the engine takes or gives them.
std::vector<TensorInfo> described(const std::vector<onnx::Declaration>& declarations, const Formats& formats);

InputSteps input_steps(const TensorInfo& input, const Formats& formats);

// A shape is given as the engine takes it. This puts its axes in the order in which the model has them.
std::vector<SizeHint> in_model_order(const std::string& input, std::vector<SizeHint> hints,
                                     const Options& options);

Array in_model_order(const std::string& input, const Array& tensor, const Options& options);

}  // namespace ingot::builder
