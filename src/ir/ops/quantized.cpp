#include "ir/ops/quantized.h"

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/views.h"
#include "ir/ops/weight_codes.h"

namespace ingot {
namespace {

Value parameter_for(Value x, Value parameter, DType dtype) {
  if (!parameter) return full(x.graph(), x.shape(), dtype, 0);
  return broadcast_to(cast(parameter, dtype), x.shape());
}

}  // namespace

std::string Quantize::attributes() const { return fmt::format("{}{}", to, exact ? " exact" : ""); }

std::vector<Type> Quantize::infer(const Values& inputs) const { return {{to, inputs[0].shape()}}; }

Values Quantize::expand(const Values& inputs) const {
  Value steps = exact ? inputs[0] / inputs[1] : inputs[0] * (1 / inputs[1]);
  if (exact && is_integer(to) && uniform_value(inputs[2]) != 0) steps = unary(ScalarOp::round, steps);
  return {saturate(steps + inputs[2], to)};
}

std::string Dequantize::attributes() const {
  return blocks.size > 0
             ? fmt::format("block={} axis={}{}{}", blocks.size, blocks.axis,
                           blocks.has_nibbles ? " nibbles" : "", blocks.rounds_input ? " rounds_input" : "")
             : "";
}

std::vector<Type> Dequantize::infer(const Values& inputs) const { return {inputs[1].type()}; }

Values Dequantize::expand(const Values& inputs) const {
  const Value steps = cast(inputs[0], inputs[1].dtype()) - inputs[1];
  return {inputs.size() > 2 ? steps * inputs[2] : steps};
}

std::string PackedMatMul::attributes() const {
  return fmt::format("bits={} block={}{}", bits, block, rounds_input ? " rounds_input" : "");
}

std::vector<Type> PackedMatMul::infer(const Values& inputs) const {
  return {{inputs[0].dtype(), {inputs[0].dim(0), inputs[1].dim(0)}}};
}

Values PackedMatMul::expand(const Values& inputs) const {
  Graph& graph = inputs[0].graph();
  const Dim& columns = inputs[1].dim(0);
  const Dim& blocks = inputs[2].dim(1);
  Value codes = pad_to(inputs[1], 1, blocks * block);
  Dims shape{columns, blocks, block};
  if (bits == 4 && block % 2 == 0 && codes.is_constant()) {
    shape = {columns, blocks, block / 2, 2};
    const Value pairs =
        graph.emit(AtRunTime(), {reshape(pack_nibbles(codes), {columns, blocks, block / 2, 1})});
    const Value shift = coordinate(graph, shape, 3, DType::i32) * 4;
    codes = binary(ScalarOp::shift_right, cast(pairs, DType::i32), shift) & scalar_like(shift, 15);
  } else {
    codes = graph.emit(AtRunTime(), {reshape(codes, shape)});
  }
  Dims by_block(shape.size(), 1);
  by_block[0] = columns;
  by_block[1] = blocks;
  const Value weights =
      (cast(codes, DType::f32) - reshape(inputs[3], by_block)) * reshape(inputs[2], by_block);
  const Value rows =
      slice(reshape(cast(weights, inputs[0].dtype()), {columns, blocks * block}), 1, 0, inputs[1].dim(1));
  return {matmul(inputs[0], transpose(rows, {1, 0}))};
}

Value quantize(Value x, Value scale, Value zero, DType to, bool exact) {
  return x.graph().emit(Quantize(to, exact), {cast(x, DType::f32), parameter_for(x, scale, DType::f32),
                                              parameter_for(x, zero, DType::f32)});
}

Value dequantize(Value codes, Value scale, Value zero, Blocks blocks) {
  return codes.graph().emit(Dequantize(blocks), {codes, parameter_for(codes, zero, DType::f32),
                                                 parameter_for(codes, scale, DType::f32)});
}

Value centered(Value codes, Value zero) {
  return codes.graph().emit(Dequantize(), {codes, parameter_for(codes, zero, DType::i32)});
}

}  // namespace ingot
