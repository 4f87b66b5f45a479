// The passes that make a model run in 8 bits, in the order in which lower/compile.cpp runs them.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "ir/ops/composites.h"
#include "ir/ops/map.h"

namespace ingot {

// What the back end says of a product of codes; see Backend.
struct QuantizedKernels {
  std::function<bool(const Node&)> has_kernel;
  std::function<bool(const Node&, bool costs_a_step)> gains;
};

// Why each layer is quantised or is not, by the name of its origin. The first reason given stands.
using Reasons = std::map<std::string, std::string>;
void explain(const Node& node, std::string_view reason, Reasons& reasons);

constexpr std::string_view kNoKernel = "this device has no 8-bit kernel for it";
constexpr std::string_view kSlowerQuantized = "it would be no faster in 8 bits";

// A MatMul or a Conv with constant weights.
bool is_layer(const Node& node);
bool is_max_pool(const Node& node);
// If the node only picks elements of one input, its number; otherwise -1.
int gathered_input(const Node& node);
Map with_table_type(Map gather, DType type);

// Moves Quantize and Dequantize past pools, concatenations and gathers, and drops those that cancel.
void move_quantization(Graph& graph);

// Layers that read dequantised tensors multiply their codes, or else keep their weights packed.
void multiply_codes(Graph& graph, const QuantizedKernels& kernels, Reasons& reasons);

// Merges the scales and offsets in the epilogues of products of codes. Needs those fused.
void fold_scales(Graph& graph);

}  // namespace ingot
