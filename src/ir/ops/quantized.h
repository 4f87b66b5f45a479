// Tensors held as small codes: real = (code - zero) * scale.
#pragma once

#include "ir/graph.h"

namespace ingot {

// Reals, scales and zero points, all f32 and of one shape, to codes. The last two are usually broadcasts.
struct Quantize final : Op {
  Quantize(DType to, bool exact) : to(to), exact(exact) {}
  DType to;  // An integer of at most 16 bits, or a float of 8. Both saturate.
  // Divides and rounds as ONNX says. Otherwise a value close to a tie may go either way.
  bool exact;

  std::string_view name() const override { return "quantize"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Values expand(const Values& inputs) const override;

  Traits traits() const override { return {.is_composite = true}; }
  std::optional<OperandAxes> independent_along(const Node& node, int along) const override {
    return OperandAxes(node.inputs.size(), along);
  }
};

// The axis along which each run of `size` codes shares a scale.
struct Blocks {
  int axis = 0;
  std::int64_t size = 0;      // Zero if the scales are not in blocks.
  bool has_nibbles = false;   // The codes are u8, but all below 16.
  bool rounds_input = false;  // See PackedMatMul.

  friend bool operator==(const Blocks&, const Blocks&) = default;
};

// Codes, zero points and scales, of one shape, to f32. The last two are f32, and usually broadcasts. Without
// scales, the zero points and the result are i32.
struct Dequantize final : Op {
  explicit Dequantize(Blocks blocks = {}) : blocks(blocks) {}
  Blocks blocks;

  std::string_view name() const override { return "dequantize"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Values expand(const Values& inputs) const override;

  Traits traits() const override { return {.is_composite = true}; }
  std::optional<OperandAxes> independent_along(const Node& node, int along) const override {
    return OperandAxes(node.inputs.size(), along);
  }
};

// A product with weights that stay packed in memory.
//   x       [m, k], a float
//   codes   [n, k], u8, each below 2^bits, constant
//   scales  [n, ceil(k / block)], f32, constant; and so are the zero points that follow
//   ->      [m, n], of x's type
struct PackedMatMul final : Op {
  PackedMatMul(int bits, std::int64_t block, bool rounds_input = false)
      : bits(bits), block(block), rounds_input(rounds_input) {}
  int bits;  // 4 or 8.
  std::int64_t block;
  bool rounds_input;  // The model allows a kernel to round x to 8 bits, in blocks.

  std::string_view name() const override { return "packed_matmul"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  // Unpacks the weights at run time.
  Values expand(const Values& inputs) const override;

  Traits traits() const override {
    return {.is_composite = true, .is_product = true, .takes_epilogue = true};
  }
  Role role(const Node& /*node*/, int operand) const override {
    return operand == 0 ? Role::matrix : Role::exact;
  }
  Dim multiply_adds(const Node& node) const override {
    return product(node.types[0].shape) * node.inputs[0].dim(1);
  }
};

// `scale` and `zero` broadcast to the shape of the first operand. `zero` may be null.
Value quantize(Value x, Value scale, Value zero, DType to, bool exact = true);
Value dequantize(Value codes, Value scale, Value zero, Blocks blocks = {});
// codes - zero, in i32.
Value centered(Value codes, Value zero);

}  // namespace ingot
