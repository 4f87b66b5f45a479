// Which of a float model's layers are quantised, and which tensors then need no float form.
#pragma once

#include <unordered_set>

#include "passes/quantize/quantization.h"
#include "passes/quantize/quantization_sites.h"

namespace ingot {

struct LayerChoice {
  std::unordered_set<const Node*> layers;
  std::unordered_set<Value> coded;      // The sites and the derived values that have codes.
  std::unordered_set<Value> replaced;   // Those of them whose other readers take the codes too.
  std::unordered_set<Value> is_signed;  // The sites whose codes are i8, and not u8.
};

LayerChoice choose_layers(const Graph& graph, const Sites& sites, const Quantization& quantization,
                          const QuantizedKernels& kernels, Reasons& reasons);

}  // namespace ingot
