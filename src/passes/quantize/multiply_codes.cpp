// Products of dequantised tensors become products of their codes. Scales and zero points follow the sums:
//   sum (a - za)(w - zw) = sum a w - za sum w - zw (sum a - depth za)
#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/weight_codes.h"
#include "passes/quantize/codes.h"
#include "passes/quantize/quantization.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

struct Factor {
  Value codes;
  PerAxis zero;
  PerAxis scale;  // Null for integers.
};

// If its parameters vary along `axis` at most.
std::optional<Factor> as_factor(const Coded& coded, int axis) {
  const std::optional<PerAxis> zero = as_per_axis(coded.zero);
  const std::optional<PerAxis> scale = coded.scale ? as_per_axis(coded.scale) : PerAxis();
  if (!zero || !scale || !zero->fits(axis) || !scale->fits(axis)) return std::nullopt;
  Factor factor{coded.codes, *zero, *scale};
  if (const std::optional<double> number = zero->number()) factor.zero = {scalar_like(zero->values, *number)};
  return factor;
}

bool is_byte(DType type) { return type == DType::i8 || type == DType::u8; }

bool can_pair(const Factor& left, const Factor& right) {
  if (is_byte(left.codes.dtype())) return is_byte(right.codes.dtype());
  return left.codes.dtype() == DType::f8e4m3fn && right.codes.dtype() == DType::f8e4m3fn &&
         left.zero.number() == 0 && right.zero.number() == 0;
}

// Of each row's, or each window's, codes; it broadcasts to the result.
Value sums_of_left(const Node& product) {
  const Value codes = product.inputs[0];
  const auto* conv = product.as<Conv>();
  if (conv == nullptr) return reduce(ScalarOp::reduce_sum, cast(codes, DType::i32), {1});
  Dims shape = product.inputs[1].shape();
  if (conv->groups == 1) shape[0] = 1;
  return product.graph->add(product.op, {codes, full(*product.graph, shape, DType::i8, 1)})[0];
}

Value without_zero_points(const Node& product, const PerAxis& left_zero, const PerAxis& right_zero) {
  Value sums = product.output();
  const Value by_column = as_filters(product, product.inputs[1]);
  const Value left = cast(left_zero.aligned(sums.rank()), DType::i32);
  if (left_zero.number() != 0) sums = sums - left * PerAxis{sum_codes(by_column), 1}.aligned(sums.rank());
  if (right_zero.number() == 0) return sums;
  const Value right = PerAxis{right_zero.values, right_zero.axis < 0 ? -1 : 1}.aligned(sums.rank());
  const auto depth = static_cast<double>(ingot::product(std::span(by_column.shape()).subspan(1)).value());
  return sums - cast(right, DType::i32) * (sums_of_left(product) - left * depth);
}

// Padding stands for a real zero, so it holds the zero point.
Value convolve_codes(Conv conv, const Factor& left, Value weights) {
  Value codes = left.codes;
  if (const std::optional<double> zero = left.zero.number()) {
    conv.fill = conv.window.pads() ? static_cast<std::int64_t>(*zero) : 0;
  } else if (conv.window.pads()) {
    const Value zero_code = cast(left.zero.values, codes.dtype());
    const Value is_inside =
        take_padding(conv.window, full(codes.graph(), codes.shape(), DType::boolean, 1), 0).padded;
    const Unpadded rest = take_padding(conv.window, codes, 0);
    codes = select(is_inside, rest.padded, zero_code);
    conv.window = rest.window;
  }
  return codes.graph().emit(std::move(conv), {codes, weights});
}

// Goes back to the parameters as they were before they were repeated, so that an engine stores them once.
Value one_for_each_block(Value parameter, int axis, std::int64_t block) {
  const Node& node = *parameter.node;
  if (const auto* permutation = node.as<Transpose>())
    return transpose(one_for_each_block(node.inputs[0], permutation->order[axis], block), permutation->order);
  if (const auto* joined = node.as<Concat>(); joined != nullptr && joined->axis != axis) {
    Values parts;
    for (const Value part : node.inputs) parts.push_back(one_for_each_block(part, axis, block));
    return concat(parts, joined->axis);
  }
  Dims compact = parameter.shape();
  compact[axis] = ceil_div(compact[axis], block);
  Dims unrepeated = compact;
  unrepeated.insert(unrepeated.begin() + axis + 1, 1);
  if (node.as<Reshape>() != nullptr && producer<Broadcast>(node.inputs[0]) != nullptr) {
    const Value repeated = node.inputs[0];
    if (repeated.node->inputs[0].shape() == unrepeated && repeated.dim(axis + 1) == block)
      return reshape(repeated.node->inputs[0], compact);
  }
  return slice(parameter, axis, 0, compact[axis], block);
}

class Multiplier {
 public:
  Multiplier(const Node& node, const QuantizedKernels& kernels, Reasons& reasons)
      : node_(node), kernels_(kernels), reasons_(reasons) {}

  Value in_8_bits(const Coded& left_codes, const Coded& right_codes) const {
    const auto* conv = node_.as<Conv>();
    const std::optional<Factor> left = as_factor(left_codes, conv != nullptr ? -1 : 0);
    std::optional<Factor> right = as_factor(right_codes, *node_.op->filter_axis(node_));
    if (!left || !right) return refuse("its scales vary along the axis that is summed");
    if (!can_pair(*left, *right)) return refuse("its operands are not both int8, or both FP8 E4M3");
    if (right->codes.dtype() == DType::u8) {
      right->codes = offset_codes(right->codes, -128, DType::i8);
      right->zero.values = right->zero.values - 128;
    }

    Value sums = conv != nullptr ? convolve_codes(*conv, *left, right->codes)
                                 : node_.graph->emit(MatMul(), {left->codes, right->codes});
    if (sums.is_constant() || !kernels_.has_kernel(*sums.node)) return refuse(kNoKernel);
    if (left->scale.values && !kernels_.gains(*sums.node, CodeSource::given)) return refuse(kSlowerQuantized);
    explain(node_, "the model quantises it", reasons_);
    if (sums.dtype() == DType::i32) sums = without_zero_points(*sums.node, left->zero, right->zero);
    if (!left->scale.values) return sums;
    if (right->scale.axis >= 0) right->scale.axis = 1;
    const Value scale = left->scale.aligned(sums.rank()) * right->scale.aligned(sums.rank());
    return cast(cast(sums, DType::f32) * scale, node_.types[0].dtype);
  }

  Value with_packed_weights(Value x, const Coded& weights) const {
    const DType type = weights.codes.dtype();
    if (node_.as<MatMul>() == nullptr || !weights.scale || !is_integer(type) || bit_width(type) > 8 ||
        arithmetic_type(x.dtype()) != DType::f32)
      return {};
    const Dim& depth = weights.codes.dim(0);
    const bool has_blocks = weights.blocks.size > 0 && weights.blocks.axis == 0;
    if (!has_blocks && !as_factor(weights, 1)) return {};
    const std::int64_t block = has_blocks ? weights.blocks.size : depth.value();
    const auto by_block = [&](Value parameter) {
      return transpose(one_for_each_block(parameter, 0, block), {1, 0});
    };
    const int bits = bit_width(type) <= 4 || weights.blocks.has_nibbles ? 4 : 8;
    const int offset = is_signed(type) ? 1 << (bits - 1) : 0;
    const Value codes = transpose(offset_codes(weights.codes, offset, DType::u8), {1, 0});
    explain(node_, "its weights are packed", reasons_);
    return x.graph().emit(PackedMatMul(bits, block, weights.blocks.rounds_input),
                          {x, codes, by_block(weights.scale), by_block(weights.zero) + offset});
  }

 private:
  Value refuse(std::string_view reason) const {
    explain(node_, reason, reasons_);
    return {};
  }

  const Node& node_;
  const QuantizedKernels& kernels_;
  Reasons& reasons_;
};

}  // namespace

void multiply_codes(Graph& graph, const QuantizedKernels& kernels, Reasons& reasons) {
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    const std::optional<Coded> weights = is_layer(node) ? as_coded(inputs[1]) : std::nullopt;
    if (!weights) return {};
    const Multiplier multiplier(node, kernels, reasons);
    const std::optional<Coded> left = as_coded(inputs[0]);
    Value result = left ? multiplier.in_8_bits(*left, *weights) : Value();
    // Weights that are quantised for speed may as well be unpacked, where that is faster.
    if (!left || !is_byte(weights->codes.dtype()) || weights->blocks.size > 0)
      result = result ? result : multiplier.with_packed_weights(inputs[0], *weights);
    return result ? Values{result} : Values{};
  });
}

}  // namespace ingot
