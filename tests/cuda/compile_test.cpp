// NVRTC needs no GPU, so every family of kernels is at least compiled wherever the tests run.
#include "cuda/backend.h"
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

}  // namespace
}  // namespace ingot::cuda
