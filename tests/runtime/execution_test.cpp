#include <gtest/gtest.h>

#include <numeric>
#include <thread>

#include "runtime/budget.h"
#include "runtime/fake_device.h"

namespace ingot::runtime {
namespace {

using Kind = plan::Buffer::Kind;

// y = 2a + b, through a temporary. At most 100 elements.
plan::Block twice_plus() {
  BlockWriter block;
  const Slot n = block.symbol(0);
  const auto a = block.input("a", n, 0);
  const auto b = block.input("b", n);
  block.check({block.slot(ShapeOp::less, n, block.constant(101)), "{} elements are too many", {n}});
  const auto twice = block.buffer(Kind::temporary, n);
  block.step("add", {a, a, twice});
  block.step("add", {twice, b, block.output(n)});
  return block.finish();
}

// The non-zero elements of 2x. The doubled vector lives through the read-back.
plan::Block doubled_nonzeros() {
  BlockWriter block;
  const auto x = block.input("x", block.symbol(0), 0);
  const auto twice = block.buffer(Kind::temporary, x.size);
  block.step("add", {x, x, twice});
  const auto count = block.buffer(Kind::temporary, block.constant(1));
  block.step("count", {twice, count});
  block.control(plan::ReadBack{block.port(count).address, {1}});
  block.step("keep", {twice, block.output(block.symbol(1))});
  return block.finish();
}

// Gives 2x, `outputs` times.
plan::Block doubling(int outputs) {
  BlockWriter block;
  const auto x = block.input("x", block.symbol(0));
  for (int i = 0; i < outputs; ++i) block.step("add", {x, x, block.output(x.size)});
  return block.finish();
}

template <class Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

struct Executing : ::testing::Test {
  FakeDevice device;
  Resources resources{device};
  FakeDevice host_device;
  Resources host{host_device};

  std::shared_ptr<LoadedPlan> load(std::vector<plan::Block> blocks) {
    plan::Plan plan{.symbols = std::vector<plan::SymbolInfo>(4), .blocks = std::move(blocks)};
    return std::make_shared<LoadedPlan>(resources, std::move(plan), HostWeights{});
  }

  static Binding at(Sizes& values, bool on_host) {
    return {reinterpret_cast<std::byte*>(values.data()), on_host};
  }
  static Sizes shape(const Sizes& values) { return {static_cast<std::int64_t>(values.size())}; }

  // From the host and back to it.
  static Sizes run(Execution& execution, std::vector<Sizes> inputs) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      execution.bind_input(i, at(inputs[i], true), DType::i64, shape(inputs[i]));
    }
    execution.unbind_output(0, true);
    execution.enqueue(
        {.on_fresh_memory = [](std::byte* memory, std::size_t bytes) { std::memset(memory, 0xFF, bytes); }});
    const OwnedOutput output = execution.take_output(0);
    const auto* values = reinterpret_cast<const std::int64_t*>(output.data);
    return {values, values + execution.output_shape(0).front()};
  }
};

TEST_F(Executing, ServesAnySize) {
  Execution execution(load({twice_plus()}), host.pool);
  EXPECT_EQ(run(execution, {{1, 2, 3}, {10, 20, 30}}), (Sizes{12, 24, 36}));
  EXPECT_EQ(run(execution, {{}, {}}), Sizes{});
  EXPECT_EQ(run(execution, {{4}, {1}}), Sizes{9});
}

TEST_F(Executing, AWarmRunAllocatesNothingWhicheverContextRuns) {
  const auto plan = load({twice_plus()});
  Execution first(plan, host.pool);
  run(first, {{1, 2}, {3, 4}});
  const int allocations = device.allocations;
  Execution second(plan, host.pool);
  run(second, {{1, 2}, {3, 4}});
  run(first, {{1}, {3}});
  EXPECT_EQ(device.allocations, allocations);
}

TEST_F(Executing, NamesWhatIsWrongWithAnInput) {
  Execution execution(load({twice_plus()}), host.pool);
  EXPECT_EQ(message_of([&] { run(execution, {{1}}); }), "the model also needs the input 'b' (i64[n])");
  EXPECT_EQ(message_of([&] { run(execution, {{1}, {1, 2}}); }),
            "input 'b' has shape [2], but the model takes [n]; axis 0 must be 1, as it is in input 'a'");
  EXPECT_EQ(message_of([&] { run(execution, {Sizes(200), Sizes(200)}); }), "200 elements are too many");
  EXPECT_TRUE(message_of([&] {
                execution.bind_input(0, {}, DType::f32, Sizes{1});
              }).starts_with("input 'a' is f32, but the model's is i64"));
  EXPECT_EQ(run(execution, {{4}, {1}}), Sizes{9});
}

TEST_F(Executing, StagesUnalignedDeviceMemory) {
  Execution execution(load({twice_plus()}), host.pool);
  Sizes memory = {0, 1, 2, 0, 0};
  const Binding input = {at(memory, false).data + 8, false};
  execution.bind_input(0, input, DType::i64, Sizes{2});
  execution.bind_input(1, input, DType::i64, Sizes{2});
  execution.bind_output(0, {input.data + 16, false}, DType::i64, Sizes{2});
  execution.enqueue({});
  EXPECT_EQ(memory, (Sizes{0, 1, 2, 3, 6}));
  EXPECT_GT(resources.ledger.usage().staging, 0);
}

TEST_F(Executing, ACapturedRunKeepsItsArenaThroughATrim) {
  Execution execution(load({twice_plus()}), host.pool);
  Sizes x = {1, 2};
  Sizes y(2);
  for (const int input : {0, 1}) execution.bind_input(input, at(x, false), DType::i64, shape(x));
  execution.bind_output(0, at(y, false), DType::i64, shape(y));
  device.capturing = true;
  execution.enqueue({});
  resources.pool.trim();
  EXPECT_EQ(y, (Sizes{3, 6}));
  EXPECT_EQ(resources.ledger.usage().arenas, execution.arena_bytes());
}

TEST_F(Executing, UsesTheCallersArena) {
  Execution execution(load({twice_plus()}), host.pool);
  alignas(plan::kAlignment) std::byte arena[plan::kAlignment];
  execution.set_arena(arena, sizeof arena);
  EXPECT_EQ(run(execution, {{4}, {1}}), Sizes{9});
  EXPECT_EQ(resources.ledger.usage().arenas, 0);
  EXPECT_THROW(run(execution, {Sizes(50), Sizes(50)}), Error);
}

TEST_F(Executing, ThreadsOnOneStreamKeepTheirOwnResults) {
  const auto plan = load({twice_plus()});
  std::vector<std::jthread> threads;
  for (std::int64_t id = 1; id <= 4; ++id) {
    threads.emplace_back([&, id] {
      Execution execution(plan, host.pool);
      for (int i = 0; i < 2000; ++i)
        ASSERT_EQ(run(execution, {Sizes(64, id), Sizes(64, i)}), Sizes(64, 2 * id + i));
    });
  }
}

TEST_F(Executing, SlicesABatchThatExceedsTheLimit) {
  plan::Plan plan{.symbols = {{"n"}}, .blocks = {twice_plus()}, .row_symbol = 0};
  // Room for 32 rows of the two inputs, the output and the temporary.
  Execution execution(std::make_shared<LoadedPlan>(resources, plan, HostWeights{},
                                                   Allowance{resources.make_part(kHeadroom + 1024)}),
                      host.pool);
  Sizes a(100);
  std::iota(a.begin(), a.end(), 0);
  const Sizes y = run(execution, {a, Sizes(100, 7)});
  for (int i = 0; i < 100; ++i) ASSERT_EQ(y[i], 2 * i + 7);
  EXPECT_EQ(resources.ledger.usage().peak, 1024);
}

TEST_F(Executing, StreamsWeightsThatExceedTheLimit) {
  // Adds eight weights of 2 MiB in a chain, the first of them again at the end.
  constexpr std::int64_t kCount = 1 << 18;
  BlockWriter block;
  auto sum = block.input("x", block.constant(kCount));
  const auto values = std::make_shared<Sizes>();
  std::vector<BlockWriter::Vector> weights;
  for (int i = 0; i < 8; ++i) {
    values->insert(values->end(), kCount, 1 << i);
    weights.push_back(block.buffer(Kind::weight, sum.size, i));
    const auto next = block.buffer(Kind::temporary, sum.size);
    block.step("add", {sum, weights.back(), next});
    sum = next;
  }
  block.step("add", {sum, weights.front(), block.output(sum.size)});
  HostWeights stored = {.image = {.owner = values}};
  for (int i = 0; i < 8; ++i) stored.addresses.push_back(at(*values, true).data + i * kCount * 8);

  const plan::Plan plan{.blocks = {block.finish()},
                        .weight_bytes = std::vector<std::uint64_t>(8, kCount * 8)};
  const SmallestLimits smallest = smallest_limits(plan, false);
  ASSERT_LT(smallest.streamed, smallest.resident);
  EXPECT_THROW(LoadedPlan(resources, plan, stored, {resources.make_part(smallest.streamed - 1)}), Error);
  Execution execution(std::make_shared<LoadedPlan>(resources, plan, stored,
                                                   Allowance{resources.make_part(smallest.streamed)}),
                      host.pool);
  EXPECT_EQ(run(execution, {Sizes(kCount, 1000)}), Sizes(kCount, 1256));
  EXPECT_EQ(resources.ledger.usage().peak, smallest.streamed - kHeadroom);
}

TEST_F(Executing, ReadsBackADataDependentSize) {
  Execution execution(load({doubled_nonzeros()}), host.pool);
  EXPECT_EQ(run(execution, {{0, 3, 0, 4}}), (Sizes{6, 8}));
  EXPECT_EQ(run(execution, {{0, 0, 0, 0}}), Sizes{});
  device.capturing = true;
  EXPECT_TRUE(message_of([&] { run(execution, {{1}}); }).find("cannot be captured") != std::string::npos);
}

TEST_F(Executing, BranchesToResultsOfDifferentSizes) {
  BlockWriter main;
  const auto x = main.input("x", main.symbol(0), 0);
  const Slot is_short = main.slot(ShapeOp::less, x.size, main.constant(3));
  auto result = main.buffer(Kind::result, 0);
  main.control(plan::Branch{is_short, 1, 2, {main.port(x)}, {main.port(result, 2)}});
  result.size = main.symbol(2);
  main.step("add", {result, result, main.output(result.size)});

  Execution execution(load({main.finish(), doubling(1), doubled_nonzeros()}), host.pool);
  EXPECT_EQ(run(execution, {{0, 1}}), (Sizes{0, 4}));
  EXPECT_EQ(run(execution, {{0, 1, 2}}), (Sizes{4, 8}));
}

TEST_F(Executing, LoopsCarryAndStack) {
  // Doubles x as often as it is long. The output is twice the stack of all its values.
  BlockWriter main;
  const auto x = main.input("x", main.symbol(0), 0);
  const auto last = main.buffer(Kind::result, x.size);
  auto all = main.buffer(Kind::result, 0);
  plan::Port stacked = main.port(all);
  stacked.shape = {0, x.size};
  stacked.binds = {2, -1};
  main.control(plan::Repeat{x.size, 3, 1, 1, false, {main.port(x)}, {main.port(last), stacked}});
  all.size = main.slot(ShapeOp::mul, main.symbol(2), x.size);
  main.step("add", {all, all, main.output(all.size)});

  Execution execution(load({main.finish(), doubling(2)}), host.pool);
  EXPECT_EQ(run(execution, {{1, 3}}), (Sizes{4, 12, 8, 24}));
  EXPECT_EQ(run(execution, {{}}), Sizes{});
  const Sizes long_run = run(execution, {Sizes(40, 1)});
  EXPECT_EQ(long_run.front(), 4);
  EXPECT_EQ(long_run.back(), std::int64_t{1} << 41);

  const std::atomic<bool> cancelled = true;
  Sizes input = {1};
  execution.bind_input(0, at(input, true), DType::i64, shape(input));
  EXPECT_THROW(execution.enqueue({.cancelled = &cancelled}), Error);
}

}  // namespace
}  // namespace ingot::runtime
