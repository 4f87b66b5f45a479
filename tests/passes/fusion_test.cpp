#include <cmath>

#include "pass_test.h"
#include "passes/passes.h"

namespace ingot::testing {
namespace {

INGOT_PASS_SUITE(Fusion);

void fuse(Graph& graph) {
  const auto is_matrix_product = [](const Node& node) {
    return anchor_as<MatMul>(node) != nullptr || anchor_as<Conv>(node) != nullptr;
  };
  expand_composites(graph, is_matrix_product);
  fuse_elementwise(graph, is_matrix_product);
  fuse_epilogues(graph, is_matrix_product);
  fuse_regions(graph);
}

void fuse_in_f16(Graph& graph) {
  fuse(graph);
  Reasons reasons;
  assign_precision(graph, DType::f16, [](const Node&) { return false; }, reasons);
}

Value layer_norm(Value x) {
  const Value centred = x - mean(x, {-1});
  return centred / unary(ScalarOp::sqrt, mean(centred * centred, {-1}) + 1e-5);
}

bool holds(const Graph& graph, std::string_view text) {
  return to_string(graph).find(text) != std::string::npos;
}

TEST_P(Fusion, ANormWithItsGatherIsOneRegion) {
  const Value ids = input({batch, length, 1}, DType::i64);
  const Value rows = gather(weights({10, 24}), {ids, 2}, {batch, length, 24});
  EXPECT_EQ(after({layer_norm(rows) * weights({24})}, fuse), "map");
}

TEST_P(Fusion, ASoftmaxAlongAnyAxisIsOneRegion) {
  EXPECT_EQ(after({softmax(input({batch, length, 5}) * 3, GetParam() % 3)}, fuse), "map");
}

TEST_P(Fusion, AResidualBecomesAnEpilogueAndTheNormAfterItDoesNot) {
  const Value x = input({batch, length, 16});
  EXPECT_EQ(after({layer_norm(linear(x, 16) + x)}, fuse), "matmul+ map");
}

TEST_P(Fusion, AnActivationThatReadsItsProductSeveralTimesIsOneInstruction) {
  const Value y = matmul(input({batch, length, 16}), weights({16, 8}));
  const Value inner = (y + binary(ScalarOp::pow, y, scalar_like(y, 3)) * 0.044715) * std::sqrt(2 / M_PI);
  EXPECT_EQ(after({y * 0.5 * (unary(ScalarOp::tanh, inner) + 1)}, fuse), "matmul+");
  EXPECT_TRUE(holds(graph, "gelu_tanh"));
}

TEST_P(Fusion, ANearMissIsNoActivation) {
  const Value x = input({batch, length});
  EXPECT_EQ(after({x * 0.5 * (unary(ScalarOp::erf, x * 0.707) + 1)}, fuse), "map");
  EXPECT_FALSE(holds(graph, "gelu"));
}

TEST_P(Fusion, EachOfTwoSummedProductsKeepsItsBias) {
  const Value x = input({batch, length, 16});
  EXPECT_EQ(after({maximum(linear(x, 8) + linear(x, 8), 0)}, fuse), "matmul+ matmul+");
}

TEST_P(Fusion, AValueThatIsAlsoAnOutputIsStored) {
  const Value y = linear(input({batch, length, 16}), 8);
  EXPECT_EQ(after({y, maximum(y, 0)}, fuse), "matmul+ map");
}

TEST_P(Fusion, WhatIsCostlyIsNotComputedAgainForEachRepetition) {
  const Value gate = unary(ScalarOp::sigmoid, input({batch, 1}));
  EXPECT_EQ(after({input({batch, length}) * gate}, fuse), "map map");
}

TEST_P(Fusion, ViewsBetweenMapsMoveToTheInputs) {
  const Value x = unary(ScalarOp::exp, input({batch, length, 12}) + weights({12}));
  const Value viewed = slice(transpose(reshape(x, {batch, length, 3, 4}), {0, 2, 1, 3}), 3, 3, 2, -2);
  EXPECT_EQ(after({viewed * 2}, fuse), "map");
}

TEST_P(Fusion, ReducedPrecisionNarrowsWhatLiesBetweenProducts) {
  const Value hidden = maximum(linear(input({batch, length, 16}), 32), 0);
  EXPECT_EQ(after({linear(hidden, 8)}, fuse_in_f16, 3e-3), "map matmul+ matmul+");
  EXPECT_TRUE(holds(graph, "f16[batch*length, 32]"));
}

TEST_P(Fusion, ReducedPrecisionLeavesVastValuesInF32) {
  const Value y = linear(input({batch, length, 16}), 8);
  const Value vast = y * 1e9;
  after({reduce(ScalarOp::reduce_max, vast, {2}), reduce(ScalarOp::reduce_min, vast, {0}),
         matmul(y, weights({8, 8}) * 1e7)},
        fuse_in_f16, 5e-3);
}

}  // namespace
}  // namespace ingot::testing
