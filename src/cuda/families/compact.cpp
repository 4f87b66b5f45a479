#include "cuda/families/family.h"
#include "ir/ops/ordered.h"

namespace ingot::cuda {
namespace {

void emit_true_positions(const Emitter& emitter, const Task& task) {
  constexpr int kCompactingThreads = 1024;  // And the most blocks, since a thread reads each one's total.
  constexpr int kEach = 16;
  const Dim& length = task.inputs[0].layout.shape[0];
  const Dim& count = task.outputs[0].layout.shape[0];
  const Dim all_rounds = max(ceil_div(length, std::int64_t{kEach} * kCompactingThreads), 1);
  const Dim blocks = min(all_rounds, kCompactingThreads);
  const plan::Address totals = emitter.block.address(emitter.block.scratch_tensor(DType::i64, {blocks}));

  const auto add_step = [&](const Dim& is_needed, bool counts) {
    if (is_needed == 0) return;
    KernelBuilder kernel(emitter.target, "compact.cuh");
    kernel.constant("int", "kEach", kEach);
    kernel.pointer("mask", DType::u8, emitter.block.address(task.inputs[0]));
    kernel.pointer("totals", DType::i64, totals,
                   counts ? KernelBuilder::Use::write : KernelBuilder::Use::read);
    kernel.wide_size("length", length);
    kernel.wide_size("rounds", ceil_div(all_rounds, blocks));
    if (!counts) {
      kernel.pointer("output", DType::i64, emitter.block.address(task.outputs[0]), KernelBuilder::Use::write);
      kernel.wide_size("count", count);
    }
    emitter.only_if(is_needed).add_step(
        counts ? "true positions: totals" : "true positions",
        kernel.finish("a block a chunk", counts ? "Compact<Args>::count" : "Compact<Args>::run",
                      {blocks, kCompactingThreads}));
  };
  add_step(is_less(1, blocks), true);
  add_step(1, false);
}

}  // namespace

extern const Family kTruePositionsFamily{{}, is_a<TruePositions>, emit_true_positions};

}  // namespace ingot::cuda
