// The two ends of the CPU's range, on one thread: large products beside a loop of nothing but fused
// multiply-adds, and the cost of calling a model of one node.
#include <ingot/ingot.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <vector>

namespace {

using ingot::DType;

template <class Work>
double seconds_of(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// Independent sums in registers, enough to fill every unit. Gives the operations done.
template <class Vector>
[[gnu::always_inline]] inline double multiply_and_add(std::int64_t steps) {
  constexpr int kSums = 12;
  // Numbers that the compiler cannot know, and a result that it cannot drop.
  volatile float unknown = 0.7F;
  const Vector factor = Vector{} + unknown;
  Vector sums[kSums];
  for (Vector& sum : sums) sum = Vector{} + unknown;
  for (std::int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  for (int i = 1; i < kSums; ++i) sums[0] += sums[i];
  for (std::size_t lane = 0; lane < sizeof(Vector) / sizeof(float); ++lane) unknown = sums[0][lane];
  return 2.0 * kSums * sizeof(Vector) / sizeof(float) * static_cast<double>(steps);
}

#if defined(__x86_64__)
using Floats16 = float __attribute__((vector_size(64)));
using Floats8 = float __attribute__((vector_size(32)));
[[gnu::target("avx512f")]] double with_avx512(std::int64_t steps) {
  return multiply_and_add<Floats16>(steps);
}
[[gnu::target("avx2,fma")]] double with_avx2(std::int64_t steps) { return multiply_and_add<Floats8>(steps); }
double at_full_width(std::int64_t steps) {
  return __builtin_cpu_supports("avx512f") ? with_avx512(steps) : with_avx2(steps);
}
#else
using Floats4 = float __attribute__((vector_size(16)));
double at_full_width(std::int64_t steps) { return multiply_and_add<Floats4>(steps); }
#endif

double peak_gigaflops() {
  double operations = 0;
  const double seconds = seconds_of([&] { operations = at_full_width(5'000'000); });
  return operations / seconds / 1e9;
}

ingot::Tensor random_matrix(std::int64_t rows, std::int64_t columns) {
  ingot::Tensor matrix = ingot::Tensor::allocate(DType::f32, {rows, columns});
  std::mt19937 generator(1);
  std::normal_distribution<float> normal;
  std::generate_n(matrix.as<float>(), matrix.count(), [&] { return normal(generator); });
  return matrix;
}

ingot::Context on_one_thread(const ingot::Network& network) {
  ingot::Options options;
  options.device = "cpu";
  return ingot::build(network.to_onnx(), options).create_context(1);
}

// The two alternate, since a shared host's clock moves from second to second.
void report_product(std::int64_t rows, std::int64_t depth, std::int64_t columns) {
  ingot::Network network;
  const std::string input = network.add_input("x", DType::f32, {rows, depth});
  network.add_output(network.add("MatMul", {input, network.add_constant(random_matrix(depth, columns))}),
                     "y");
  ingot::Context context = on_one_thread(network);
  const ingot::Tensor x = random_matrix(rows, depth);
  const ingot::Tensor y = random_matrix(rows, columns);
  context.bind("x", x);
  context.bind("y", y);

  const double operations = 2.0 * static_cast<double>(rows * depth * columns);
  std::vector<double> speeds;
  std::vector<double> peaks;
  std::vector<double> shares;
  for (int round = 0; round < 21; ++round) {
    peaks.push_back(peak_gigaflops());
    speeds.push_back(operations / seconds_of([&] { context.enqueue(); }) / 1e9);
    shares.push_back(speeds.back() / peaks.back());
  }
  std::printf("| %ldx%ldx%ld | %.0f | %.0f | %.0f%% |\n", rows, depth, columns, median(speeds), median(peaks),
              100 * median(shares));
}

template <class Call>
void report_call(const char* name, const Call& call) {
  constexpr int kCalls = 20'000;
  std::vector<double> rounds(21);
  for (double& round : rounds) {
    round = seconds_of([&] {
      for (int i = 0; i < kCalls; ++i) call();
    });
  }
  std::printf("| %s | %.2f |\n", name, 1e6 * median(rounds) / kCalls);
}

void report_calls() {
  ingot::Network network;
  network.add_output(network.add("Relu", {network.add_input("x", DType::f32, {1, 16})}), "y");
  ingot::Context context = on_one_thread(network);
  const ingot::Tensor x = random_matrix(1, 16);
  const ingot::Tensor y = random_matrix(1, 16);

  std::puts("\n| A one-node model | A call, us |\n|---|--:|");
  report_call("`Context::run`", [&] { context.run({{"x", x}}); });
  context.bind("x", x);
  context.bind("y", y);
  report_call("`Context::enqueue`", [&] { context.enqueue(); });
}

}  // namespace

int main() {
  std::puts("| Rows x depth x columns | GFLOP/s | Peak | Share |\n|---|--:|--:|--:|");
  report_product(1024, 1024, 1024);
  report_product(2048, 2048, 2048);
  report_product(1024, 768, 3072);
  report_product(1024, 3072, 768);
  report_calls();
}
