// Layouts and placement, as a back end that only takes channels-last convolutions sees them.
#include "ir/ops/map.h"
#include "support/testing.h"

namespace ingot {
namespace {

class RecordingBackend final : public Backend {
 public:
  std::string target() const override { return "none"; }
  bool computes_in(DType /*type*/) const override { return false; }
  const KernelFamily* family_of(const Node& /*node*/) const override { return &regions(); }
  const KernelFamily& regions() const override {
    constexpr KernelFamily::LayoutTest kHasChannelsLast = [](const Node&, int, const Operand& operand) {
      return operand.constant || operand.layout.is_contiguous(1);
    };
    static constexpr KernelFamily kFamily{
        .takes_epilogue = true, .can_read = kHasChannelsLast, .can_write = kHasChannelsLast};
    return kFamily;
  }
  void emit(const Task& task, BlockBuilder& /*block*/) override {
    const auto* map = task.as<Map>();
    steps.emplace_back(map != nullptr && map->program.is_copy() ? "copy" : task.op->name());
  }

  std::vector<std::string> steps;
};

class Placement : public ::testing::Test {
 protected:
  Value convolved(Value x) {
    const Value filters =
        constant(graph, testing::random_array(random, DType::f32, {8, x.dim(1).value(), 3, 3}));
    return maximum(conv(x, filters, {{3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}}), 0);
  }
  static Value channels_last(Value x) { return move_axis(x, 1, -1); }

  std::string steps_for(const Values& outputs) {
    for (const Value output : outputs) graph.add_output("output", output);
    RecordingBackend backend;
    compile(graph, backend);
    return join(backend.steps, " ");
  }

  testing::Random random{1};
  Graph graph;
  Dim batch = graph.symbols().declare("batch");
  Value image = move_axis(
      graph.add_input("image", {DType::f32, {batch, 9, graph.symbols().declare("width"), 8}}), -1, 1);
};

TEST_F(Placement, ConcatenationAndSplittingCopyNothing) {
  const Value joined = concat({convolved(image), convolved(image)}, 1);
  EXPECT_EQ(steps_for({channels_last(convolved(slice(joined, 1, 4, 8)))}), "conv conv conv");
}

TEST_F(Placement, AMapWritesTheLayoutThatItsReaderWants) {
  const Value planar = graph.add_input("planar", {DType::f32, {batch, 3, 9, 9}});
  EXPECT_EQ(steps_for({channels_last(convolved(planar * 2))}), "map conv");
}

TEST_F(Placement, WhatAKernelCannotWriteInPlaceIsCopied) {
  EXPECT_EQ(steps_for({convolved(image)}), "conv copy");
}

TEST_F(Placement, AValueInTwoOutputsIsWrittenOnceAndCopiedOnce) {
  const Value y = channels_last(convolved(image));
  EXPECT_EQ(steps_for({y, y}), "conv copy");
}

}  // namespace
}  // namespace ingot
