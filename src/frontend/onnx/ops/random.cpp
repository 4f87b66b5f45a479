// Random numbers as a hash of each element's position, so that they fuse and agree between devices.
#include <bit>
#include <numbers>

#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/scope.h"
#include "ir/ops/sources.h"

namespace ingot::onnx {
namespace {

// MurmurHash3's finaliser.
Value mix(Value x) {
  const auto fold = [](Value bits, int shift) {
    return binary(ScalarOp::bit_xor, bits, binary(ScalarOp::shift_right, bits, scalar_like(bits, shift)));
  };
  return fold(fold(fold(x, 16) * 0x85ebca6b, 13) * 0xc2b2ae35, 16);
}

// f32 in (0, 1). A node's streams are independent. One with a seed of its own draws the same in every run.
Value uniform(Call& call, const Dims& shape, int stream = 0) {
  Graph& graph = call.graph();
  const auto word = [&](std::uint32_t bits) { return scalar(graph, DType::u32, bits); };
  const double seed = call.real("seed", graph.current_origins.front());
  Value key = mix(mix(word(std::bit_cast<std::uint32_t>(static_cast<float>(seed)))) + stream + 1);
  Value position = reshape(iota(graph, product(shape), DType::u32), shape);
  if (!call.has("seed")) {
    const Value run_seed = graph.emit(Seed(), {});
    key = mix(key + pick(run_seed, 0, 0));
    position = position + pick(run_seed, 0, 1);
  }
  for (const Dim& iteration : call.scope().iterations())
    key = mix(key + size_as(graph, iteration + 1, DType::u32));
  const Value bits = mix(mix(position) + key);
  return (cast(binary(ScalarOp::shift_right, bits, scalar_like(bits, 9)), DType::f32) + 0.5) * 0x1p-23;
}

Value draw_uniform(Call& call, const Dims& shape) {
  const double low = call.real("low", 0);
  return low + uniform(call, shape) * (call.real("high", 1) - low);
}

// Box and Muller's transform.
Value draw_normal(Call& call, const Dims& shape) {
  const Value radius = unary(ScalarOp::sqrt, unary(ScalarOp::log, uniform(call, shape)) * -2);
  const Value normal = radius * unary(ScalarOp::cos, uniform(call, shape, 1) * (2 * std::numbers::pi));
  return normal * call.real("scale", 1) + call.real("mean", 0);
}

template <Value (*draw)(Call&, const Dims&)>
Results lower_random(Call& call) {
  return cast(draw(call, to_dims(call.integers("shape"))), call.dtype("dtype", DType::f32));
}

template <Value (*draw)(Call&, const Dims&)>
Results lower_random_like(Call& call) {
  const Value x = call.input(0);
  return cast(draw(call, x.shape()), call.dtype("dtype", x.dtype()));
}

Value draw_bernoulli(Call& call, const Dims& shape) {
  return less(uniform(call, shape), cast(call.input(0), DType::f32));
}

// The largest of the logits plus Gumbel noise.
Results lower_multinomial(Call& call) {
  const Value logits = unsqueeze(cast(call.input_of_rank(0, 2), DType::f32), 1);
  const Value noise = uniform(call, {logits.dim(0), call.integer("sample_size", 1), logits.dim(2)});
  const Value scores = logits - unary(ScalarOp::log, -unary(ScalarOp::log, noise));
  const Value best = first_true(equal(scores, reduce(ScalarOp::reduce_max, scores, {2})), 2);
  return cast(squeeze(best, 2), call.dtype("dtype", DType::i32));
}

Results lower_dropout(Call& call) {
  const Value x = call.input(0);
  for (const std::string_view name : {"seed", "ratio", "is_test"}) call.ignore(name);
  call.ignore_input(1);
  const Value training = call.optional_input(2);
  if (!training || uniform_value(training) == 0.0) {
    return {x, full(call.graph(), x.shape(), call.opset() < 10 ? x.dtype() : DType::boolean, 1)};
  }
  const Value given =
      call.has_input(1) ? cast(as_scalar(call.input(1)), DType::f32) : scalar(call.graph(), DType::f32, 0.5);
  const Value ratio = where(as_scalar(training), given, 0);
  const Value is_kept = greater(uniform(call, x.shape()), ratio);
  return {where(is_kept, x / cast(1 - ratio, x.dtype()), 0), is_kept};
}

}  // namespace

Operators random_operators() {
  return {
      {"Bernoulli", lower_random_like<draw_bernoulli>},
      {"Dropout", lower_dropout},
      {"Multinomial", lower_multinomial},
      {"RandomNormal", lower_random<draw_normal>},
      {"RandomNormalLike", lower_random_like<draw_normal>},
      {"RandomUniform", lower_random<draw_uniform>},
      {"RandomUniformLike", lower_random_like<draw_uniform>},
  };
}

}  // namespace ingot::onnx
