#include "cpu/compile/bytes.h"

#include <algorithm>

#include "cpu/compile/family.h"
#include "cpu/kernels/byte_product.h"
#include "ir/build.h"
#include "ir/ops/quantized.h"
#include "ir/ops/weight_codes.h"
#include "passes/rewrite.h"

namespace ingot::cpu {
namespace {

// From an i8 to the u8 that stands for it.
constexpr int kShift = 128;

Value shifted(Value codes, int shift, DType to) { return cast(cast(codes, DType::i32) + shift, to); }

Value shifted_zero_points(Value zeros) {
  const std::optional<double> zero = uniform_value(zeros);
  return zero ? full(zeros.graph(), zeros.shape(), zeros.dtype(), *zero + kShift) : zeros + kShift;
}

class UnsignedCodes {
 public:
  Values apply(const Node& node, Values inputs) {
    if (node.constant || inputs.empty()) return {};
    if (is_byte_product(node) && inputs[0].dtype() == DType::i8) return {multiply(node, inputs)};
    if (const auto* quantize = node.as<Quantize>(); quantize != nullptr && quantize->to == DType::i8) {
      inputs[2] = shifted_zero_points(inputs[2]);
      return {signed_for(node.graph->emit(Quantize(DType::u8, quantize->exact), inputs))};
    }
    if (!unsigned_.contains(inputs[0])) return {};
    if (node.as<Dequantize>() != nullptr) {
      inputs[0] = unsigned_for(inputs[0]);
      inputs[1] = shifted_zero_points(inputs[1]);
      return node.graph->add(node.op, inputs);
    }
    if (!node.traits.picks_elements) return {};
    for (Value& input : inputs) input = unsigned_for(input);
    return {signed_for(node.graph->add(node.op, inputs)[0])};
  }

 private:
  // It is computed only if some reader cannot do without.
  Value signed_for(Value codes) {
    const Value result = shifted(codes, -kShift, DType::i8);
    unsigned_[result] = codes;
    return result;
  }

  Value unsigned_for(Value codes) const {
    const auto found = unsigned_.find(codes);
    return found != unsigned_.end() ? found->second : shifted(codes, kShift, DType::u8);
  }

  Value multiply(const Node& node, const Values& inputs) const {
    const Values operands{unsigned_for(inputs[0]), inputs[1]};
    if (node.as<MatMul>() != nullptr)
      return node.graph->emit(MatMul(), operands) - sum_codes(transpose(inputs[1], {1, 0})) * kShift;
    Conv conv = *node.as<Conv>();
    conv.fill += kShift;
    Dims by_filter(inputs[0].rank() - 1, 1);
    by_filter[0] = inputs[1].dim(0);
    return node.graph->emit(conv, operands) - reshape(sum_codes(inputs[1]) * kShift, by_filter);
  }

  std::unordered_map<Value, Value> unsigned_;
};

// Pads each of the `groups` runs along an axis with zeros, up to whole words.
Value pad_to_words(Value x, int axis, std::int64_t groups) {
  const Dim length = floor_div(x.dim(axis), groups);
  const Dim padded_length = round_up(length, kBytesPerWord);
  if (groups == 1) return pad_to(x, axis, padded_length);
  Dims grouped = x.shape();
  grouped[axis] = length;
  grouped.insert(grouped.begin() + axis, groups);
  Dims padded = x.shape();
  padded[axis] = padded_length * groups;
  return reshape(pad_to(reshape(x, grouped), axis + 1, padded_length), padded);
}

Values with_whole_words(const Node& node, const Values& inputs) {
  if (node.constant || !is_byte_product(node)) return {};
  const auto* conv = node.as<Conv>();
  const int depth_axis = conv != nullptr ? 1 : 0;
  if (inputs[1].dim(depth_axis).value() % kBytesPerWord == 0) return {};
  if (conv != nullptr && is_depthwise(*conv, inputs[1].shape())) return {};
  return node.graph->add(node.op, {pad_to_words(inputs[0], 1, conv != nullptr ? conv->groups : 1),
                                   pad_to_words(inputs[1], depth_axis, 1)});
}

}  // namespace

bool is_byte_product(const Node& node) {
  return node.op->filter_axis(node) && node.inputs[1].dtype() == DType::i8 && node.inputs[1].is_constant() &&
         product(node.inputs[1].shape()) != 0;
}

void prepare_byte_products(Graph& graph) {
  const auto has_signed_left = [](const Node* node) {
    return is_byte_product(*node) && node->inputs[0].dtype() == DType::i8;
  };
  if (std::ranges::any_of(graph.nodes(), has_signed_left)) {
    UnsignedCodes codes;
    rewrite(graph, [&](const Node& node, const Values& inputs) { return codes.apply(node, inputs); });
  }
  rewrite(graph, with_whole_words);
}

}  // namespace ingot::cpu
