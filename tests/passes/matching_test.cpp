#include <cmath>

#include "ir/ops/attention.h"
#include "ir/ops/composites.h"
#include "pass_test.h"
#include "passes/passes.h"

namespace ingot::testing {
namespace {

INGOT_PASS_SUITE(Matching);

Value swapped(Value x) { return move_axis(x, -1, -2); }

TEST_P(Matching, AttentionWithScaledOperandsAMaskAndANanGuard) {
  const Dims shape{batch, 2, length, 8};
  const Value scores = matmul(input(shape) * 0.6, swapped(input(shape)) * 0.6);
  const Value bias =
      where(input({batch, 1, 1, length}, DType::boolean), scalar(graph, DType::f32, 0), -INFINITY);
  const Value p = softmax(scores + bias, -1);
  EXPECT_EQ(after({matmul(where(~equal(p, p), 0, p), input(shape))}, match_attention), "map attention");
}

TEST_P(Matching, AttentionWithFlattenedHeadsAndAFill) {
  const auto flat = [&] { return reshape(input({batch, 2, length, 8}), {batch * 2, length, 8}); };
  const Value scores = reshape(matmul(flat(), swapped(flat())) / 3, {batch, 2, length, length});
  const Value p =
      softmax(where(input({length, length}, DType::boolean), scores, GetParam() % 2 == 0 ? -3e38 : -1e9), -1);
  EXPECT_EQ(after({matmul(reshape(p, {batch * 2, length, length}), flat())}, match_attention),
            "map attention");
}

TEST_P(Matching, AKeyThatIsHiddenTwiceTiesWithOneHiddenOnce) {
  const Dims shape{batch, 4, length, 8};
  const auto mask = [&] { return input({batch, 4, length, length}, DType::boolean); };
  const Value once = where(mask(), matmul(input(shape), swapped(input(shape))), -3.4e38);
  const Value rarely = mask();
  const Value p = softmax(where(rarely & mask(), once, -3.4e38), -1);
  EXPECT_TRUE(after({matmul(p, input(shape))}, match_attention).ends_with("attention"));
}

TEST_P(Matching, AFillThatScoresCanReachIsNoBias) {
  const Dims shape{batch, 2, length, 8};
  const Value scores = matmul(input(shape), swapped(input(shape))) * 1e4;
  const Value p = softmax(where(input({length, length}, DType::boolean), scores, -1e4), -1);
  EXPECT_EQ(after({matmul(p, input(shape))}, match_attention), "attention");
  EXPECT_EQ(to_string(graph).find("mask="), std::string::npos);
}

TEST_P(Matching, RepeatedKeyHeadsAreShared) {
  const auto repeated = [&] {
    return reshape(broadcast_to(unsqueeze(input({batch, 2, length, 8}), 2), {batch, 2, 3, length, 8}),
                   {batch, 6, length, 8});
  };
  const Value p = softmax(matmul(input({batch, 6, length, 8}), swapped(repeated())), -1);
  EXPECT_EQ(after({matmul(p, repeated())}, match_attention), "attention");
  EXPECT_EQ(ViewChain(graph.outputs[0].value).root.node->inputs[1].dim(1), 2);
}

TEST_P(Matching, ASoftmaxOverQueriesIsNoAttention) {
  const Dims shape{batch, 2, length, 8};
  const Value p = softmax(matmul(input(shape), swapped(input(shape))), 2);
  EXPECT_EQ(after({matmul(p, input(shape))}, match_attention), "matmul softmax matmul");
}

TEST_P(Matching, ThreeProjectionsAreOneProduct) {
  const Value x = input({batch, length, 16});
  EXPECT_EQ(after({linear(x, 8), matmul(x, weights({16, 24})), linear(x, 8)}, merge_products), "matmul map");
}

TEST_P(Matching, AGatedPairKeepsItsEpilogues) {
  const Value x = input({batch, length, 16});
  const Value gate = unary(ScalarOp::silu, matmul(x, weights({16, 8})));
  EXPECT_EQ(after({gate * matmul(x, weights({16, 8}))}, merge_products), "matmul map matmul map");
}

TEST_P(Matching, ProductsInATypeThatTheBackEndLacksAreWidened) {
  const Value y = matmul(input({batch, length, 16}, DType::f16), cast(weights({16, 8}), DType::f16));
  EXPECT_EQ(
      after(
          {y},
          [](Graph& g) { widen_products(g, [](DType) { return false; }, [](const Node&) { return true; }); },
          1e-3),
      "map matmul map");
}

TEST_P(Matching, EveryCompositeHasABodyOfMaps) {
  const Window window{{3, 2}, {2, 1}, {1, 2}, {1, 2}, {1, 0}};
  const Value image = conv(input({batch, 4, length, 6}), weights({6, 2, 3, 2}), window, 2);
  const Value pooled = graph.emit(Pool(Pool::Kind::max, window), {image});
  const Value result = graph.emit(Attention(0.5), {pooled, pooled, pooled});
  const std::string names =
      after({result}, [](Graph& g) { expand_composites(g, [](const Node&) { return false; }); });
  EXPECT_EQ(names.find_first_not_of("map "), std::string::npos) << names;
}

}  // namespace
}  // namespace ingot::testing
