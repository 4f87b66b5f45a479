// Code for SSE, such as libm's, runs many times slower while the upper halves of the vector registers are in
// use.
#include <gtest/gtest.h>

#include <array>
#include <vector>

#include "ingot/ingot.h"

#ifdef __x86_64__

namespace ingot {
namespace {

bool are_upper_halves_clean() {
  std::array<std::uint64_t, 4> register_bits = {};
  // XXH3 and the kernels all use the first ones.
  asm volatile(
      "vorps %%ymm0, %%ymm1, %%ymm15\n"
      "vorps %%ymm2, %%ymm15, %%ymm15\n"
      "vorps %%ymm3, %%ymm15, %%ymm15\n"
      "vmovups %%ymm15, %0\n"
      "vzeroupper"
      : "=m"(register_bits)
      :
      : "xmm15");
  return register_bits[2] == 0 && register_bits[3] == 0;
}

TEST(VectorRegisters, AreCleanAfterEveryCall) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "the processor has no AVX2";
  constexpr std::int64_t kWidth = 256;
  const std::vector<float> values(kWidth * kWidth, 0.01F);
  const TensorView matrix(values.data(), DType::f32, {kWidth, kWidth});
  Network network;
  const std::string x = network.add_input("x", DType::f32, matrix.shape);
  const std::string product =
      network.add_node({"MatMul", {x, network.add_constant({matrix, nullptr})}, {"p"}}).front();
  network.add_output(network.add_node({"Softmax", {product}, {"y"}}).front());

  const Engine built = build(network.to_onnx(), {.device = "cpu"});
  EXPECT_TRUE(are_upper_halves_clean());
  const Engine loaded = load(built.to_bytes(), {.device = "cpu"});
  EXPECT_TRUE(are_upper_halves_clean());
  loaded.create_context().run({{"x", matrix}});
  EXPECT_TRUE(are_upper_halves_clean());
}

}  // namespace
}  // namespace ingot

#endif
