#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {
namespace {

Value negative_log_likelihood(Call& call, Value log_probabilities) {
  const Value wide = widen(log_probabilities);
  Value labels = cast(call.input(1), DType::i64);
  Value is_ignored;
  if (call.has("ignore_index")) {
    is_ignored = equal(labels, integer_scalar(call.graph(), DType::i64, call.integer("ignore_index")));
    labels = where(is_ignored, 0, labels);
  }
  labels = checked_id(labels, wide.dim(1));
  Value weight = call.has_input(2) ? widen(take(call.input_of_rank(2, 1), 0, labels))
                                   : full(call.graph(), labels.shape(), wide.dtype(), 1);
  Value loss = -squeeze(take_along(wide, 1, unsqueeze(labels, 1)), 1) * weight;
  if (is_ignored) {
    weight = where(is_ignored, 0, weight);
    loss = where(is_ignored, 0, loss);
  }
  const auto total = [](Value x) {
    return as_scalar(reduce(ScalarOp::reduce_sum, x, axis_range(0, x.rank())));
  };
  const std::string_view reduction = call.choice("reduction", {"mean", "sum", "none"});
  if (reduction != "none") loss = reduction == "sum" ? total(loss) : total(loss) / total(weight);
  return cast(loss, log_probabilities.dtype());
}

Results lower_softmax_cross_entropy(Call& call) {
  const Value log_probabilities = log_softmax(call.input_of_min_rank(0, 2), 1);
  return {negative_log_likelihood(call, log_probabilities), log_probabilities};
}

}  // namespace

Operators loss_operators() {
  return {
      {"NegativeLogLikelihoodLoss",
       [](Call& call) -> Results { return negative_log_likelihood(call, call.input_of_min_rank(0, 2)); }},
      {"SoftmaxCrossEntropyLoss", lower_softmax_cross_entropy},
  };
}

}  // namespace ingot::onnx
