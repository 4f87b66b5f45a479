#include "cuda/codegen/expression.h"
#include "cuda/families/ordered.h"
#include "ir/ops/ordered.h"

namespace ingot::cuda {
namespace {

KernelBuilder scan_kernel(const Emitter& emitter, const Task& task) {
  const Operand& input = task.inputs[0];
  KernelBuilder kernel(emitter.target, "scan.cuh");
  kernel.pointer("input", input.dtype, emitter.block.address(input));
  kernel.wide_size("length", input.layout.shape[1]);
  kernel.wide_size("width", input.layout.shape[2]);
  define_combine(kernel, task.as<Scan>()->combine, input.dtype);
  return kernel;
}

void emit_scan_of_lines(const Emitter& emitter, const Task& task, const Dim& lines) {
  constexpr int kThreads = 64;
  const Operand& output = task.outputs[0];
  KernelBuilder kernel = scan_kernel(emitter, task);
  kernel.pointer("output", output.dtype, emitter.block.address(output), KernelBuilder::Use::write);
  kernel.wide_size("lines", lines);
  emitter.add_step(
      "scan", kernel.finish("a thread a line", fmt::format("ScanLines<{}, Combine, Args>::run", output.dtype),
                            {ceil_div(lines, kThreads), kThreads}));
}

void emit_scan_of_chunks(const Emitter& emitter, const Task& task, const Dim& lines) {
  constexpr int kBlocksPerProcessor = 8;
  const Operand& output = task.outputs[0];
  const Dim& length = output.layout.shape[1];
  const bool is_short = provably(is_at_most(length, 1024));
  const int threads = is_short ? 64 : 256;
  const int each = is_short || size_of(output.dtype) == 8 ? 8 : 16;
  const bool is_row = output.layout.shape[2] == 1;
  int lanes = is_row ? std::min(4, kChunkBytes / static_cast<int>(size_of(output.dtype))) : 1;
  while (!provably(is_multiple(length, lanes) * is_multiple(output.layout.offset, lanes))) lanes /= 2;
  const Dim tiles = ceil_div(length, threads * each);
  const Dim enough = floor_div(kBlocksPerProcessor * emitter.target.processors, max(lines, 1));
  const Dim chunks = max(min(tiles, enough), 1);
  const plan::Address totals =
      emitter.block.address(emitter.block.scratch_tensor(output.dtype, {lines, chunks}));

  const auto add_step = [&](const Dim& is_needed, bool finds_totals) {
    if (is_needed == 0) return;
    KernelBuilder kernel = scan_kernel(emitter, task);
    kernel.constant("int", "kEach", each);
    kernel.constant("bool", "kIsRow", is_row);
    kernel.constant("int", "kLanes", lanes);
    if (!finds_totals)
      kernel.pointer("output", output.dtype, emitter.block.address(output), KernelBuilder::Use::write);
    kernel.pointer("totals", output.dtype, totals,
                   finds_totals ? KernelBuilder::Use::write : KernelBuilder::Use::read);
    kernel.size("chunks", chunks);
    kernel.wide_size("chunk_length", ceil_div(tiles, chunks) * (threads * each));
    const std::string entry =
        fmt::format("ScanChunks<{}, Combine, Args>::{}", output.dtype, finds_totals ? "find_totals" : "run");
    emitter.only_if(is_needed).add_step(finds_totals ? "scan: totals" : "scan",
                                        kernel.finish("a block a chunk", entry, {lines * chunks, threads}));
  };
  add_step(is_less(1, chunks), true);
  add_step(1, false);
}

void emit_scan(const Emitter& emitter, const Task& task) {
  constexpr std::int64_t kShortLine = 32;
  constexpr std::int64_t kManyLines = 2048;
  constexpr std::int64_t kLinesPerSector = 8;
  const Dims& shape = task.inputs[0].layout.shape;
  const Dim lines = shape[0] * shape[2];
  const Dim by_lines = either(is_at_most(shape[1], kShortLine),
                              is_at_most(kManyLines, lines) * is_at_most(kLinesPerSector, shape[2]));
  if (by_lines != 0) emit_scan_of_lines(emitter.only_if(by_lines), task, lines);
  if (by_lines != 1) emit_scan_of_chunks(emitter.only_if(1 - by_lines), task, lines);
}

}  // namespace

void define_combine(KernelBuilder& kernel, ScalarOp combine, DType type) {
  const ScalarOp reduction = combine == ScalarOp::add   ? ScalarOp::reduce_sum
                             : combine == ScalarOp::mul ? ScalarOp::reduce_prod
                             : combine == ScalarOp::min ? ScalarOp::reduce_min
                                                        : ScalarOp::reduce_max;
  kernel.define(
      fmt::format("struct Combine {{\nstatic {0} identity() {{ return {1}; }}\nstatic {0} apply({0} a, {0} "
                  "b) {{ return op::{2}(a, b); }}\n}};\n",
                  type, identity_expression(reduction, type), name_of(combine)));
}

extern const Family kScanFamily{{}, is_a<Scan>, emit_scan};

}  // namespace ingot::cuda
