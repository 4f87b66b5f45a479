// Attention and recurrences.
#include <cfloat>
#include <cmath>

#include "base/dtype.h"
#include "ir/ops/attention.h"
#include "ir/ops/composites.h"
#include "ir/ops/quantized.h"
#include "ir/ops/recurrence.h"
#include "kernel_test.h"

namespace ingot::testing {
namespace {

INGOT_KERNEL_SUITE(Sequences, machines_for_products());

// A band around the diagonal, which may leave a row no key at all.
Value band_mask(Case& c, const Dims& shape) {
  const Value query = coordinate(c.graph(), shape, 2);
  const Value key = coordinate(c.graph(), shape, 3);
  const Value ahead = key - query * static_cast<double>(c.between(1, 9));
  const Value is_seen = less(ahead, static_cast<double>(c.between(-2, 20))) &
                        greater(ahead, static_cast<double>(c.one_of<int>({-40, -1000})));
  return select(is_seen, scalar(c.graph(), DType::f32, 0),
                scalar(c.graph(), DType::f32, c.coin() ? -INFINITY : -FLT_MAX));
}

// A table for each head, by the distance from the query to the key.
Value relative_bias(Case& c, const Dims& shape) {
  constexpr int kFurthest = 20;
  const Value distance = coordinate(c.graph(), shape, 3) - coordinate(c.graph(), shape, 2);
  return gather(c.weights({shape[1].value(), 2 * kFurthest + 1}),
                {1, clamp(distance + kFurthest, 0, 2 * kFurthest)}, shape);
}

TEST_P(Sequences, Attention) {
  for_seeds(40, [](Case& c) {
    const Dim batch = c.maybe_symbol(c.between(1, 2));
    const std::int64_t key_heads = c.between(1, 2);
    const std::int64_t heads = key_heads * c.between(1, 2);
    const Dim queries = c.maybe_symbol(c.one_of<std::int64_t>({1, 2, 7, 30, 61}));
    const Dim keys = c.maybe_symbol(c.one_of<std::int64_t>({0, 1, 17, 64, 100, 530}));
    const auto depth = c.one_of<std::int64_t>({3, 16, 20});
    const auto value_depth = c.one_of<std::int64_t>({1, 16, 70});
    const Values inputs = {c.shuffled_input({batch, heads, queries, depth}),
                           c.shuffled_input({batch, key_heads, keys, depth}),
                           c.shuffled_input({batch, key_heads, keys, value_depth})};
    const Dims scores = {batch, heads, queries, keys};
    Value bias;
    switch (c.between(0, 6)) {
      case 0: break;
      case 1: bias = c.input({batch, 1, 1, keys}); break;
      case 2: bias = c.shuffled_input(scores); break;
      case 3: bias = band_mask(c, scores) + relative_bias(c, scores); break;
      case 4: bias = relative_bias(c, scores); break;
      default: bias = band_mask(c, scores);
    }
    using enum Attention::ZeroRows;
    const Attention op(0.4, c.one_of<Attention::ZeroRows>({none, without_keys, all_undefined}));
    const Value result = attend(op, inputs[0], inputs[1], inputs[2], {}, bias);
    EXPECT_TRUE(c.between(0, 2) > 0 ? c.matches({result}) : c.matches({result}, 3e-2, DType::bf16));
  });
}

TEST_P(Sequences, AttentionQuantisesItsResult) {
  for_seeds(30, [](Case& c) {
    const Dim batch = c.maybe_symbol(c.between(1, 2));
    const std::int64_t pairs = c.between(1, 2);
    const auto length = c.one_of<std::int64_t>({1, 7, 61, 200});
    // Among a few dozen codes, a single one that rounds the other way would be the whole tolerance.
    const std::int64_t heads = 2 * pairs * (length == 1 ? 8 : 1);
    const Dim queries = c.maybe_symbol(length);
    const Dim keys = c.maybe_symbol(c.one_of<std::int64_t>({0, 17, 300, 300, 530}));
    const auto depth = c.one_of<std::int64_t>({16, 48, 64, 80, 128});
    const Value result =
        attend(Attention(0.4), c.input({batch, heads, queries, 16}), c.input({batch, 2, keys, 16}),
               c.input({batch, 2, keys, depth}), {}, c.coin() ? Value() : c.input({1, 1, 1, keys}));
    const Value rows = reshape(transpose(result, {0, 2, 1, 3}), {batch * queries, heads * depth});
    const auto type = c.one_of<DType>({DType::u8, DType::i8, DType::f8e4m3fn});
    const Value steps = c.coin() ? scalar_like(rows, 0.01) : c.weights({heads * depth}, 0.002) + 0.01;
    const Value zero = scalar_like(rows, type == DType::u8 ? 120 : 0);
    // The last bits may turn a value to the next step.
    EXPECT_TRUE(c.matches({cast(quantize(rows, steps, zero, type), DType::f32) - zero},
                          is_float(type) ? 3e-2 : 1e-2));
  });
}

void expect_recurrence_like_reference(Case& c, std::int64_t hidden, const Dim& batch) {
  using Cell = Recurrence::Cell;
  using Direction = Recurrence::Direction;
  const Recurrence op(c.one_of<Cell>({Cell::lstm, Cell::gru, Cell::rnn}),
                      c.one_of<Direction>({Direction::forward, Direction::backward, Direction::both}));
  const std::int64_t directions = op.direction == Direction::both ? 2 : 1;
  const Sizes weights = {directions, op.gates() * hidden, hidden};
  const double deviation = hidden > 100 ? 0.05 : 0.2;
  const Dims state = {directions, batch, hidden};
  const Values inputs = {
      c.input({c.maybe_symbol(c.between(0, 6)), batch, directions, op.gates() * hidden}),
      c.coin() ? c.weights(weights, deviation) : c.input(to_dims(weights), DType::f32, deviation),
      c.input({batch}, DType::i32) + 3, c.shuffled_input(state),
      c.input(op.cell == Recurrence::Cell::lstm ? state : Dims{directions, hidden})};
  EXPECT_TRUE(c.matches(c.graph().add(std::make_shared<Recurrence>(op), inputs)));
}

TEST_P(Sequences, RecurrentLayers) {
  for_seeds(20, [](Case& c) {
    const auto hidden = c.one_of<std::int64_t>({1, 16, 23, 100});
    expect_recurrence_like_reference(c, hidden,
                                     c.maybe_symbol(c.one_of<std::int64_t>({1, 3, hidden < 100 ? 50 : 2})));
  });
}

TEST_P(Sequences, WideRecurrentLayers) {
  if (!GetParam().starts_with("gpu")) GTEST_SKIP() << "only a GPU has another kernel for wide layers";
  for_seeds(12, [](Case& c) {
    const auto hidden = c.one_of<std::int64_t>({200, 328, 1024});
    expect_recurrence_like_reference(c, hidden,
                                     c.maybe_symbol(c.one_of<std::int64_t>({1, 9, hidden < 1024 ? 41 : 2})));
  });
}

}  // namespace
}  // namespace ingot::testing
