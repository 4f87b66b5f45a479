// NVRTC needs no GPU, so every family of kernels is at least compiled wherever the tests run.
#include <array>

#include "cuda/backend.h"
#include "cuda/codegen/miscompiles.h"
#include "ir/ops/attention.h"
#include "ir/ops/composites.h"
#include "ir/ops/recurrence.h"
#include "support/testing.h"

namespace ingot::cuda {
namespace {

struct Build {
  const char* target;
  DType precision;
  const char* product_kernel;
};

// A first layer, a depthwise one and a pool; attention with a mask and a norm; an LSTM; and a sort.
void add_small_models(Graph& graph) {
  testing::Random random(1);
  const auto weights = [&](const Sizes& shape) {
    return constant(graph, testing::random_array(random, DType::f32, shape));
  };
  const Window window{{3, 3}, {2, 2}, {1, 1}, {1, 1}, {1, 1}};
  Value x = graph.add_input("image", {DType::f32, {2, 3, 64, 64}});
  x = maximum(conv(x, weights({64, 3, 3, 3}), window) + weights({64, 1, 1}), 0);
  x = unary(ScalarOp::silu, conv(x, weights({64, 1, 3, 3}), window, 64));
  x = transpose(reshape(graph.emit(Pool(Pool::Kind::max, window), {x}), {2, 64, 64}), {0, 2, 1});

  const Value heads = transpose(reshape(x, {2, 64, 2, 32}), {0, 2, 1, 3});
  const Value mask = broadcast_to(graph.add_input("mask", {DType::f32, {2, 1, 1, 64}}), {2, 2, 64, 64});
  x = reshape(transpose(attend(Attention(0.2), heads, heads, heads, {}, mask), {0, 2, 1, 3}), x.shape());
  x = reshape(matmul(x - mean(x, {2}), weights({64, 256})), {2, 64, 1, 256});

  const Value state = full(graph, {1, 64, 64}, DType::f32, 0);
  const Recurrence lstm(Recurrence::Cell::lstm, Recurrence::Direction::forward);
  x = graph.emit(lstm, {x, weights({1, 256, 64}), full(graph, {64}, DType::i32, 2), state, state});
  graph.add_output("order", argsort(scan(ScalarOp::add, x, 3), 3, true));
}

class Compiles : public ::testing::TestWithParam<Build> {};

TEST_P(Compiles, SmallModels) {
  if (std::string reason; !compiler_available(&reason, GetParam().target)) GTEST_SKIP() << reason;
  Graph graph;
  add_small_models(graph);
  const auto backend = make_backend({.target = GetParam().target, .precision = GetParam().precision});
  const plan::Plan plan = compile(graph, *backend, {.precision = GetParam().precision}).plan;

  int products = 0;
  for (const plan::Step& step : plan.blocks[0].stages[0].steps) {
    const plan::Launch& launch = step.variants.at(0);
    const plan::Bytes& cubin = plan.code.at(launch.code);
    EXPECT_EQ(std::string(reinterpret_cast<const char*>(cubin.data()), 4), "\177ELF");
    if (!step.name.starts_with("conv") && !step.name.starts_with("matmul")) continue;
    EXPECT_TRUE(launch.kernel.starts_with(GetParam().product_kernel)) << launch.kernel;
    ++products;
  }
  EXPECT_GE(products, 2);
}

INSTANTIATE_TEST_SUITE_P(
    , Compiles,
    ::testing::Values(Build{"sm_90", DType::f16, "wgmma"}, Build{"sm_90", DType::bf16, "wgmma"},
                      Build{"sm_90", DType::f32, "fma"}, Build{"sm_80", DType::f16, "mma"},
                      Build{"sm_75", DType::f16, "mma"}, Build{"sm_86", DType::bf16, "mma"},
                      Build{"sm_87", DType::f16, "mma"}, Build{"sm_89", DType::f16, "mma"},
                      Build{"sm_100", DType::f16, "mma"}, Build{"sm_120", DType::f16, "mma"},
                      Build{"sm_61", DType::f16, "fma"}, Build{"sm_70", DType::f16, "fma"},
                      Build{"sm_72", DType::f16, "fma"}),
    [](const auto& test) { return fmt::format("{}_{}", test.param.target, test.param.precision); });

bool shows_lost_policy(std::array<std::uint64_t, 2> instruction) {
  return has_lost_copy_policy({reinterpret_cast<const char*>(instruction.data()), sizeof instruction});
}

TEST(Miscompiles, ALostCopyPolicyIsSeen) {
  EXPECT_TRUE(shows_lost_policy({0x0000000030057dae, 0x0003e2000b901c40}));   // [R5+UR0], desc[UR1][R48.64]
  EXPECT_FALSE(shows_lost_policy({0x0000000040477fae, 0x0007e20009101c4c}));  // [R71], desc[UR12][R64.64]
}

// NVRTC 12.9 loses the policy in one of this model's kernels.
TEST(Miscompiles, NoKernelKeepsALostCopyPolicy) {
  if (std::string reason; !compiler_available(&reason)) GTEST_SKIP() << reason;
  Graph graph;
  const auto input = [&](const char* name, const Dim& positions, int depth) {
    return graph.add_input(name, {DType::f32, {2, 2, positions, depth}});
  };
  const Dim keys = graph.symbols().declare("keys", {{.opt = 300}});
  graph.add_output(
      "y", attend(Attention(0.4), input("q", 1, 16), input("k", keys, 16), input("v", keys, 80), {}, {}));
  const auto backend = make_backend({.target = "sm_90", .precision = DType::f16});
  const plan::Plan plan = compile(graph, *backend, {.precision = DType::f16}).plan;

  ASSERT_FALSE(plan.code.empty());
  for (const plan::Bytes& cubin : plan.code)
    EXPECT_FALSE(has_lost_copy_policy({reinterpret_cast<const char*>(cubin.data()), cubin.size()}));
}

}  // namespace
}  // namespace ingot::cuda
