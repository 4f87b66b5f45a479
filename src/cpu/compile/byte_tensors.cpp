//   sum (a - za)(b - zb) = sum a b - za sum b - zb (sum a - depth za)
#include "cpu/compile/byte_tensors.h"

#include "cpu/kernels/byte_product.h"
#include "ir/build.h"
#include "passes/quantize/codes.h"
#include "passes/rewrite.h"

namespace ingot::cpu {
namespace {

struct ByteTensor {
  Value bytes;
  Value zero;  // In i32. It broadcasts to the product.
};

// In the type that the instruction takes on that side, if its zero point varies along `axis` at most.
std::optional<ByteTensor> as_byte_tensor(Value operand, int axis, DType wanted) {
  const std::optional<Coded> coded = as_coded(operand);
  if (!coded || coded->scale) return std::nullopt;
  const DType given = coded->codes.dtype();
  const std::optional<PerAxis> zero = as_per_axis(coded->zero);
  if ((given != DType::u8 && given != DType::i8) || !zero || !zero->fits(axis)) return std::nullopt;
  const Value point = zero->aligned(operand.rank());
  if (given == wanted) return ByteTensor{coded->codes, point};
  const int shift = wanted == DType::u8 ? 128 : -128;
  return ByteTensor{cast(cast(coded->codes, DType::i32) + shift, wanted), point + shift};
}

Values multiply_as_bytes(const Node& node, const Values& inputs) {
  if (node.as<MatMul>() == nullptr || node.constant || inputs[0].dtype() != DType::i32) return {};
  const int rank = inputs[0].rank();
  const std::optional<ByteTensor> a = as_byte_tensor(inputs[0], rank - 2, DType::u8);
  const std::optional<ByteTensor> b = as_byte_tensor(inputs[1], rank - 1, DType::i8);
  if (!a || !b || inputs[0].dim(-1) == 0) return {};

  Graph& graph = *node.graph;
  const Dim& depth = inputs[0].dim(-1);
  const Dim padded = provably(is_multiple(depth, kBytesPerWord)) ? depth : round_up(depth, kBytesPerWord);
  const auto total = [](Value bytes, int axis) {
    return reduce(ScalarOp::reduce_sum, cast(bytes, DType::i32), {axis});
  };
  Value sums = graph.emit(MatMul(), {pad_to(a->bytes, -1, padded), pad_to(b->bytes, -2, padded)});
  if (uniform_value(a->zero) != 0) sums = sums - a->zero * total(b->bytes, -2);
  if (uniform_value(b->zero) != 0)
    sums = sums - b->zero * (total(a->bytes, -1) - a->zero * cast(dim_scalar(graph, depth), DType::i32));
  return {sums};
}

}  // namespace

bool has_whole_byte_words(const Node& node) {
  return node.inputs[0].dtype() == DType::u8 && node.inputs[1].dtype() == DType::i8 &&
         provably(is_multiple(node.inputs[0].dim(-1), kBytesPerWord));
}

void multiply_byte_tensors(Graph& graph) { rewrite(graph, multiply_as_bytes); }

}  // namespace ingot::cpu
