// Inputs and outputs in another type, layout or range than the model's. The conversions become part of the
// graph, where they fuse with their neighbours.
#pragma once

#include <string>
#include <vector>

#include "frontend/onnx/specialize.h"
#include "ingot/info.h"
#include "ingot/options.h"
#include "ir/graph.h"

namespace ingot::builder {

using Formats = std::map<std::string, std::string>;

// Fails for one that suits no tensor.
void check_formats(const Formats& formats);
void apply_formats(Graph& graph, const Options& options);
// The model's inputs or outputs as the engine takes or gives them.
std::vector<TensorInfo> described(const std::vector<onnx::Declaration>& declarations, const Formats& formats);

// What the engine does to the values of an input.
struct Normalization {
  bool has_scale;
  bool has_mean_or_deviation;
};
Normalization normalization_of(const TensorInfo& input, const Formats& formats);

// A picture that is RGB, and otherwise as the engine takes it, with its channels in the order of the format.
Array in_channel_order(const TensorInfo& input, const Array& picture, const Formats& formats);

// A shape is given as the engine takes it. This puts its axes in the order in which the model has them.
std::vector<SizeHint> in_model_order(const std::string& input, std::vector<SizeHint> hints,
                                     const Options& options);

Array in_model_order(const std::string& input, const Array& tensor, const Options& options);

}  // namespace ingot::builder
