// The passes that make a model run in 8 bits, in the order in which lower/compile.cpp runs them.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "ingot/info.h"
#include "ir/code_source.h"
#include "ir/ops/composites.h"
#include "ir/ops/map.h"
#include "passes/reasons.h"

namespace ingot {

// What the back end says of a product of codes; see Backend.
struct QuantizedKernels {
  std::function<bool(const Node&)> has_kernel;
  std::function<bool(const Node&, CodeSource)> gains;
  bool regions_store_twice = false;
  std::function<bool(const Node&)> stores_codes = [](const Node&) { return false; };
};

constexpr std::string_view kNoKernel = "this device has no 8-bit kernel for it";
constexpr std::string_view kSlowerQuantized = "it would be no faster in 8 bits";

bool is_max_pool(const Node& node);
// If it is a Map that only quantises one input, with constant parameters, the number of that input.
std::optional<int> quantized_input(const Node& node);
// If the node only picks elements of one input, its number; otherwise -1.
int gathered_input(const Node& node);
Map with_table_type(Map gather, DType type);

// The largest magnitude of a code of that type.
float largest_code(DType type);

// Why the user wants a layer left in float, or nothing.
using LayerObjection = std::function<std::string_view(const Node&)>;
LayerObjection objection_to_layers(std::vector<std::string> keep_f32, std::vector<std::string> keep_float);

struct Quantization {
  DType type = DType::i8;  // Or f8e4m3fn.
  std::map<std::string, TensorRange> ranges;
  LayerObjection objection;
  // If set, each layer is computed both ways, and this gives the bool that picks the quantised result.
  std::function<Value(const Node&)> is_switched_on;
};

// Quantises the activations and the weights of a float model's layers, where that is faster. Needs
// Graph::tensors, and Maps still unfused.
void insert_quantization(Graph& graph, const Quantization& quantization, const QuantizedKernels& kernels,
                         Reasons& reasons);

// Moves Quantize and Dequantize past pools, concatenations and gathers, and drops those that cancel.
void move_quantization(Graph& graph);

// Layers that read dequantised tensors multiply their codes, or else keep their weights packed.
void multiply_codes(Graph& graph, const QuantizedKernels& kernels, Reasons& reasons);

// An Attention whose result is only quantised does that itself.
void quantize_in_attention(Graph& graph, const QuantizedKernels& kernels);

// Merges the scales and offsets in the epilogues of products of codes. Needs those fused.
void fold_scales(Graph& graph);
// The same for one node, as a Rule.
Values with_folded_scales(const Node& node, const Values& inputs);

}  // namespace ingot
