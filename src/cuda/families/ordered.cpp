#include "ir/ops/ordered.h"

#include "cuda/codegen/expression.h"
#include "cuda/families/family.h"

namespace ingot::cuda {
namespace {

using Use = KernelBuilder::Use;
constexpr int kThreads = 256;

void define_combine(KernelBuilder& kernel, ScalarOp combine, DType type) {
  const ScalarOp reduction = combine == ScalarOp::mul ? ScalarOp::reduce_prod : ScalarOp::reduce_sum;
  kernel.define(
      fmt::format("struct Combine {{\nstatic {0} identity() {{ return {1}; }}\nstatic {0} apply({0} a, {0} "
                  "b) {{ return op::{2}(a, b); }}\n}};\n",
                  type, identity_expression(reduction, type), name_of(combine)));
}

// A length that is not known is taken to be long.
int threads_for(const Dim& length, int elements_each) {
  return length.is_constant() && length.value() <= 128 * elements_each ? 128 : 1024;
}

void emit_scan(const Emitter& emitter, const Scan& scan, const Operand& input, const Operand& output) {
  KernelBuilder kernel(emitter.target, "ordered.cuh");
  kernel.pointer("input", input.dtype, emitter.block.address(input));
  kernel.pointer("output", output.dtype, emitter.block.address(output), Use::write);
  kernel.wide_size("length", input.layout.shape[1]);
  define_combine(kernel, scan.combine, input.dtype);
  emitter.add_step(
      "scan", kernel.finish("a block a row", fmt::format("ScanRows<{}, Combine, Args>::run", input.dtype),
                            {input.layout.shape[0], threads_for(input.layout.shape[1], 8)}));
}

void emit_sort(const Emitter& emitter, bool descending, const Operand& input, const Operand& output) {
  const Dims& shape = input.layout.shape;
  const Dims twice{2 * product(shape)};
  KernelBuilder kernel(emitter.target, "ordered.cuh");
  kernel.constant("bool", "kDescending", descending);
  kernel.pointer("input", input.dtype, emitter.block.address(input));
  kernel.pointer("output", DType::i64, emitter.block.address(output), Use::write);
  kernel.pointer("keys", input.dtype, emitter.block.address(emitter.block.scratch_tensor(input.dtype, twice)),
                 Use::update);
  kernel.pointer("positions", DType::i32,
                 emitter.block.address(emitter.block.scratch_tensor(DType::i32, twice)), Use::update);
  kernel.size("length", shape[1]);
  emitter.add_step(
      "sort",
      kernel.finish("merge by rank", fmt::format("SortRows<{}, Args>::run", input.dtype),
                    {.blocks = shape[0], .threads = threads_for(shape[1], 2), .prefers_cache = true}));
}

// Each row takes its last update, if it has one.
void emit_replacing(const Emitter& emitter, const Task& task) {
  const Operand& data = task.inputs[0];
  const Operand& updates = task.inputs[2];
  const Dims& shape = data.layout.shape;
  const Dim& count = updates.layout.shape[0];
  Operand last = emitter.block.scratch_tensor(DType::i64, {shape[0], 1});
  emit_region(emitter, Map(last.layout.shape, {{Instruction::literal(DType::i64, -1)}}, DType::i64), {},
              {&last, 1});

  KernelBuilder kernel(emitter.target, "ordered.cuh");
  kernel.pointer("targets", DType::i64, emitter.block.address(task.inputs[1]));
  kernel.pointer("last", DType::i64, emitter.block.address(last), Use::update);
  kernel.wide_size("rows", shape[0]);
  kernel.wide_size("count", count);
  emitter.add_step("scatter: find updates", kernel.finish("atomic maximum", "FindLastUpdates<Args>::run",
                                                          {ceil_div(count, kThreads), kThreads}));

  last.layout = last.layout.broadcast_to(shape);
  Operand table = updates;
  table.layout = {{shape[0], shape[1], count},
                  {0, updates.layout.strides[1], updates.layout.strides[0]},
                  updates.layout.offset};
  Program program;
  const int position = program.append({.op = ScalarOp::load, .type = DType::i64, .input = 0});
  const int is_untouched = program.append(
      {ScalarOp::less, DType::boolean, {position, program.append(Instruction::literal(DType::i64, 0))}});
  const int old = program.append({.op = ScalarOp::load, .type = data.dtype, .input = 1});
  const int update = program.append({ScalarOp::load, data.dtype, {position}, 2});
  program.append({ScalarOp::select, data.dtype, {is_untouched, old, update}});
  emit_region(emitter, Map(shape, program, data.dtype), std::vector{last, data, table}, task.outputs);
}

// Updates are sorted by target, so that each row combines its own in order, and the result never varies.
void emit_combining(const Emitter& emitter, const Task& task, ScalarOp combine) {
  const Operand& data = task.inputs[0];
  Operand targets = task.inputs[1];
  const Dim count = targets.layout.shape[0];
  targets.layout = *targets.layout.reshaped({1, count});
  const Operand order = emitter.block.scratch_tensor(DType::i64, {1, count});
  emit_sort(emitter, false, targets, order);

  KernelBuilder kernel(emitter.target, "ordered.cuh");
  kernel.pointer("data", data.dtype, emitter.block.address(data));
  kernel.pointer("targets", DType::i64, emitter.block.address(targets));
  kernel.pointer("order", DType::i64, emitter.block.address(order));
  kernel.pointer("updates", data.dtype, emitter.block.address(task.inputs[2]));
  kernel.pointer("output", data.dtype, emitter.block.address(task.outputs[0]), Use::write);
  kernel.wide_size("rows", data.layout.shape[0]);
  kernel.wide_size("width", data.layout.shape[1]);
  kernel.wide_size("count", count);
  define_combine(kernel, combine, data.dtype);
  emitter.add_step("scatter", kernel.finish("in sorted order",
                                            fmt::format("CombineUpdates<{}, Combine, Args>::run", data.dtype),
                                            {ceil_div(product(data.layout.shape), kThreads), kThreads}));
}

}  // namespace

extern const Family kScanFamily{{}, is_a<Scan>, [](const Emitter& emitter, const Task& task) {
                                  emit_scan(emitter, *task.as<Scan>(), task.inputs[0], task.outputs[0]);
                                }};

extern const Family kSortFamily{{}, is_a<Sort>, [](const Emitter& emitter, const Task& task) {
                                  emit_sort(emitter, task.as<Sort>()->descending, task.inputs[0],
                                            task.outputs[0]);
                                }};

extern const Family kScatterFamily{{}, is_a<Scatter>, [](const Emitter& emitter, const Task& task) {
                                     const std::optional<ScalarOp> combine = task.as<Scatter>()->combine;
                                     combine ? emit_combining(emitter, task, *combine)
                                             : emit_replacing(emitter, task);
                                   }};

}  // namespace ingot::cuda
