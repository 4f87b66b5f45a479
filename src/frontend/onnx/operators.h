// The table of operators. Each file in ops/ holds one family.
#pragma once

#include <string_view>
#include <vector>

#include "frontend/onnx/call.h"

namespace ingot::onnx {

constexpr int kNewestOpset = 29;

struct Operator {
  std::string_view name;  // With its domain, unless that is ONNX's own.
  Results (*lower)(Call& call);
  std::string_view note = {};  // Its limits, for docs/reference/operators.md.
};

using Operators = std::vector<Operator>;

Operators activation_operators();
Operators arithmetic_operators();
Operators attention_operators();
Operators bit_operators();
Operators branch_operators();
Operators constant_operators();
Operators convolution_operators();
Operators einsum_operators();
Operators gather_operators();
Operators loop_operators();
Operators loss_operators();
Operators microsoft_attention_operators();
Operators normalization_operators();
Operators pooling_operators();
Operators product_operators();
Operators microsoft_quantized_operators();
Operators quantization_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators selection_operators();
Operators suppression_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators slice_operators();
Operators expert_operators();
Operators microsoft_fused_operators();
Operators microsoft_tensor_operators();
Operators microsoft_weight_operators();
Operators modelopt_operators();
Operators tensorrt_plugin_operators();
Operators withdrawn_operators();
Operators bert_plugin_operators();
Operators microsoft_gpu_attention_operators();
Operators microsoft_ordered_operators();
Operators rotated_box_operators();
Operators search_operators();

const std::map<std::string_view, Operator>& all_operators();
// Null if there is none.
const Operator* find_operator(const NodeProto& node);
// The name under which a user has registered the node's operator. Empty if there is none.
std::string custom_operator_of(const NodeProto& node);

// Lists all that the model uses and the table lacks, in one error.
void check_operators(const Model& model);

}  // namespace ingot::onnx
