#include "ir/ops/in_place.h"

#include <algorithm>
#include <bit>

#include "base/dtype.h"
#include "cuda/families/ordered.h"

namespace ingot::cuda {
namespace {

constexpr int kUpdatingThreads = 256;

Geometry a_thread_for_each(const Dim& count) { return {ceil_div(count, kUpdatingThreads), kUpdatingThreads}; }

// How many elements of a row a thread can move at once.
int lanes_of_rows(const Operand& output) {
  int lanes = kChunkBytes / static_cast<int>(size_of(output.dtype));
  while (!provably(is_multiple(output.layout.shape.back(), lanes) * is_multiple(output.layout.offset, lanes)))
    lanes /= 2;
  return lanes;
}

int lanes_of_rows(const Operand& output, const Operand& source) {
  int lanes = lanes_of_rows(output);
  const std::span<const Dim> outer = std::span(source.layout.strides).first(source.layout.rank() - 1);
  const auto is_whole = [&](const Dim& size) { return provably(is_multiple(size, lanes)); };
  while (!is_whole(source.layout.offset) || !std::ranges::all_of(outer, is_whole)) lanes /= 2;
  return lanes;
}

// For a kernel that only moves rows. Its `width` counts the pieces that a thread moves.
Dim declare_rows(KernelBuilder& kernel, const Emitter& emitter, const Operand& output,
                 const std::string& name, const Operand& source) {
  const int lanes = lanes_of_rows(output, source);
  const std::size_t bytes = lanes * size_of(output.dtype);
  const std::string piece = bytes == kChunkBytes ? "uint4" : fmt::format("u{}", 8 * bytes);
  kernel.pointer(name, piece, emitter.block.address(source), KernelBuilder::Use::read);
  kernel.pointer("output", piece, emitter.block.address(output), KernelBuilder::Use::update);
  const Dim width = floor_div(output.layout.shape.back(), lanes);
  kernel.wide_size("width", width);
  return width;
}

void emit_replacing(const Emitter& emitter, const Task& task) {
  const Operand& output = task.outputs[0];
  const Dim& count = task.inputs[1].layout.shape[0];
  const plan::Address last =
      emitter.block.address(emitter.block.scratch_tensor(DType::i64, {output.layout.shape[0]}));
  for (const std::string_view stage : {"clear", "claim", "copy"}) {
    const bool copies = stage == "copy";
    KernelBuilder kernel(emitter.target, "scatter.cuh");
    kernel.pointer("targets", DType::i64, emitter.block.address(task.inputs[1]));
    kernel.pointer("last", DType::i64, last, copies ? KernelBuilder::Use::read : KernelBuilder::Use::update);
    kernel.wide_size("rows", output.layout.shape[0]);
    kernel.wide_size("count", count);
    const Dim width = copies ? declare_rows(kernel, emitter, output, "updates", task.inputs[2]) : 1;
    emitter.add_step(copies ? "scatter" : fmt::format("scatter: {} rows", stage),
                     kernel.finish("the last update wins", fmt::format("ReplaceRows<Args>::{}", stage),
                                   a_thread_for_each(count * width)));
  }
}

// The threads that share the updates of one row. Each should have several, and the GPU enough threads.
int members_for(const Dim& count, const Dim& rows, const Dim& groups, const Target& target) {
  constexpr std::int64_t kUpdatesPerMember = 8;
  constexpr std::int64_t kThreadsPerProcessor = 2048;
  const std::int64_t by_updates =
      count.typical() / std::max<std::int64_t>(rows.typical(), 1) / kUpdatesPerMember;
  const std::int64_t by_threads =
      kThreadsPerProcessor * target.processors / std::max<std::int64_t>(groups.typical(), 1);
  const std::int64_t members =
      std::clamp<std::int64_t>(std::min(by_updates, by_threads), 1, kUpdatingThreads);
  return static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(members)));
}

// The updates are sorted by target, so that each row combines its own in a fixed order, without atomics.
void emit_combining(const Emitter& emitter, const Task& task, ScalarOp combine) {
  const Operand& output = task.outputs[0];
  const Dim& rows = output.layout.shape[0];
  const Dim& count = task.inputs[1].layout.shape[0];
  const RankedList sorted = emit_sort_of_targets(emitter, task.inputs[1], rows);
  const plan::Address starts = emitter.block.address(emitter.block.scratch_tensor(DType::i32, {rows + 1}));
  const auto kernel_with = [&](KernelBuilder::Use use_of_starts) {
    KernelBuilder kernel(emitter.target, "scatter.cuh");
    kernel.pointer("sorted", sorted.type, sorted.address, KernelBuilder::Use::read);
    kernel.pointer("starts", DType::i32, starts, use_of_starts);
    kernel.size("count", count);
    kernel.size("rows", rows);
    return kernel;
  };
  emitter.add_step("scatter: find updates",
                   kernel_with(KernelBuilder::Use::write)
                       .finish("binary search", "FindUpdates<Args>::run", a_thread_for_each(rows + 1)));

  const int lanes = lanes_of_rows(output);
  const Dim groups = floor_div(product(output.layout.shape), lanes);
  const int members = members_for(count, rows, groups, emitter.target);
  KernelBuilder kernel = kernel_with(KernelBuilder::Use::read);
  kernel.constant("int", "kLanes", lanes);
  kernel.constant("int", "kMembers", members);
  kernel.pointer("updates", output.dtype, emitter.block.address(task.inputs[2]));
  kernel.pointer("output", output.dtype, emitter.block.address(output), KernelBuilder::Use::update);
  kernel.wide_size("width", output.layout.shape[1]);
  define_combine(kernel, combine, output.dtype);
  emitter.add_step(
      "scatter",
      kernel.finish("in sorted order", fmt::format("CombineUpdates<{}, Combine, Args>::run", output.dtype),
                    a_thread_for_each(groups * members)));
}

void emit_combining_by_runs(const Emitter& emitter, const Task& task, const Scatter& op, const Dim& length) {
  const Operand& output = task.outputs[0];
  KernelBuilder kernel(emitter.target, "scatter.cuh");
  kernel.pointer("targets", DType::i64, emitter.block.address(task.inputs[1]));
  kernel.pointer("updates", output.dtype, emitter.block.address(task.inputs[2]));
  kernel.pointer("output", output.dtype, emitter.block.address(output), KernelBuilder::Use::update);
  kernel.size("rows", output.layout.shape[0]);
  kernel.size("runs", op.runs);
  kernel.size("length", length);
  define_combine(kernel, *op.combine, output.dtype);
  emitter.add_step("scatter", kernel.finish("a warp a run",
                                            fmt::format("CombineRuns<{}, Combine, Args>::run", output.dtype),
                                            a_thread_for_each(op.runs * 32)));
}

void emit_scatter(const Emitter& emitter, const Task& task) {
  // A warp takes about as long for this many updates as it takes to start a sort.
  constexpr std::int64_t kShortRun = 1024;
  constexpr std::int64_t kManyRuns = 512;
  const Scatter& op = *task.as<Scatter>();
  const Dim& count = task.inputs[1].layout.shape[0];
  const Dim has_updates = is_less(0, count);
  if (has_updates == 0) return;
  if (!op.combine) return emit_replacing(emitter.only_if(has_updates), task);
  const Dim length = floor_div(count, max(op.runs, 1));
  const Dim by_runs = task.outputs[0].layout.shape[1] == 1
                          ? either(is_at_most(length, kShortRun), is_at_most(kManyRuns, op.runs))
                          : 0;
  if (by_runs != 0) emit_combining_by_runs(emitter.only_if(has_updates * by_runs), task, op, length);
  if (by_runs != 1) emit_combining(emitter.only_if(has_updates * (1 - by_runs)), task, *op.combine);
}

void emit_update(const Emitter& emitter, const Task& task) {
  const Dims& shape = task.outputs[0].layout.shape;
  const Dim& count = task.inputs[1].layout.shape[2];
  if (count == 0) return;
  KernelBuilder kernel(emitter.target, "scatter.cuh");
  kernel.constant("bool", "kWraps", task.as<Update>()->wraps);
  kernel.pointer("starts", DType::i64, emitter.block.address(task.inputs[2]));
  const Dim width = declare_rows(kernel, emitter, task.outputs[0], "part", task.inputs[1]);
  const int lanes = lanes_of_rows(task.outputs[0], task.inputs[1]);
  const Dims& strides = task.inputs[1].layout.strides;
  kernel.wide_size("part_batch", floor_div(strides[0], lanes));
  kernel.wide_size("part_matrix", floor_div(strides[1], lanes));
  kernel.wide_size("part_row", floor_div(strides[2], lanes));
  kernel.wide_size("matrices", shape[0] * shape[1]);
  kernel.wide_size("matrices_per_start", shape[1]);
  kernel.wide_size("length", shape[2]);
  kernel.wide_size("count", count);
  emitter.only_if(is_less(0, count))
      .add_step("update", kernel.finish("in place", "UpdateSlice<Args>::run",
                                        a_thread_for_each(shape[0] * shape[1] * count * width)));
}

bool accepts_update(const Node& node, const Setting& /*setting*/) { return writes_slice(node); }

bool can_read_for_update(const Node& /*node*/, int index, const Operand& operand) {
  return index == 1 ? operand.layout.is_contiguous(3) : operand.layout.is_dense();
}

bool can_write_update(const Node& /*node*/, int /*index*/, const Operand& operand) {
  return operand.layout.is_dense();
}

}  // namespace

extern const Family kScatterFamily{{}, is_a<Scatter>, emit_scatter};
extern const Family kUpdateFamily{
    {.can_read = can_read_for_update, .can_write = can_write_update}, accepts_update, emit_update};

}  // namespace ingot::cuda
