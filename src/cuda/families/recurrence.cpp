#include "ir/ops/recurrence.h"

#include "base/math.h"
#include "cuda/families/family.h"

namespace ingot::cuda {

namespace {

bool is_dense_from_a_chunk(const Node& /*node*/, int /*index*/, const Operand& operand) {
  return operand.layout.is_dense() && provably(is_multiple(operand.layout.offset, kChunkBytes / 2));
}

bool is_dense_result(const Node& /*node*/, int /*index*/, const Operand& operand) {
  return operand.layout.is_dense();
}

bool accepts_recurrence(const Node& node, const Setting& setting) {
  if (!is_a<Recurrence>(node, setting)) return false;
  constexpr std::int64_t kMostThreads = 1024;
  const DType type = node.inputs[0].dtype();
  const Dim& hidden = node.inputs[1].dim(2);
  return (type == DType::f32 || size_of(type) == 2) && hidden.is_constant() && hidden.value() > 0 &&
         hidden.value() <= kMostThreads;
}

// With the arguments that every kernel takes.
KernelBuilder recurrence_kernel(const Emitter& emitter, const Task& task, std::string_view header) {
  const Recurrence& op = *task.as<Recurrence>();
  const DType type = task.inputs[0].dtype;
  const Dims& shape = task.outputs[0].layout.shape;  // [steps, batch, directions, hidden]
  KernelBuilder kernel(emitter.target, header);
  kernel.constant("int", "kGates", op.gates());
  kernel.constant("bool", "kBackwards", op.direction == Recurrence::Direction::backward);
  kernel.constant("bool", "kConstantWeights", static_cast<bool>(task.inputs[1].stored));
  kernel.constant("int", "kDirections", shape[2]);
  kernel.constant("int", "kHidden", shape[3]);
  constexpr const char* kInputs[] = {"projected", "weights", "lengths", "first_h", "first_c"};
  constexpr const char* kOutputs[] = {"y", "last_h", "last_c"};
  for (size_t i = 0; i < task.inputs.size(); ++i)
    kernel.pointer(kInputs[i], task.inputs[i].dtype, emitter.block.address(task.inputs[i]));
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    kernel.pointer(kOutputs[i], type, emitter.block.address(task.outputs[i]), KernelBuilder::Use::write);
  }
  kernel.size("steps", shape[0]);
  kernel.size("batch", shape[1]);
  return kernel;
}

// A cluster has at most eight blocks.
constexpr std::int64_t kUnitsPerClusterBlock = 32;
constexpr std::int64_t kMostClusterUnits = 8 * kUnitsPerClusterBlock;
constexpr std::int64_t kUnitsPerSlice = 8;

Kernel in_a_cluster(const Emitter& emitter, const Task& task) {
  const Dims& shape = task.outputs[0].layout.shape;
  const std::int64_t hidden = shape[3].value();
  const auto cluster = static_cast<int>(hidden / kUnitsPerClusterBlock);
  const auto shared_bytes = static_cast<int>(16 + 16 * (2 * hidden + 16));
  return recurrence_kernel(emitter, task, "cluster_recurrence.cuh")
      .finish("weights in a cluster's registers",
              fmt::format("ClusterRecurrence<{}, Args>::run", task.inputs[0].dtype),
              {ceil_div(shape[1], 8) * shape[2] * cluster, 256, shared_bytes, cluster});
}

Kernel across_the_grid(const Emitter& emitter, const Task& task) {
  constexpr std::int64_t kCounterWords = 3 * 32;  // Each has a cache line.
  const DType type = task.inputs[0].dtype;
  const Dims& shape = task.outputs[0].layout.shape;
  const Dims two_for_each_cell = {2, shape[1], shape[2], shape[3]};
  BlockBuilder& block = emitter.block;
  const Operand counters = block.scratch_tensor(DType::u32, {kCounterWords});
  emit_region(emitter, Map(counters.layout.shape, {{Instruction::literal(DType::u32, 0)}}, DType::u32), {},
              {&counters, 1});

  KernelBuilder kernel = recurrence_kernel(emitter, task, "grid_recurrence.cuh");
  kernel.pointer("counters", DType::u32, block.address(counters), KernelBuilder::Use::update);
  kernel.pointer("states", type, block.address(block.scratch_tensor(type, two_for_each_cell)),
                 KernelBuilder::Use::update);
  kernel.pointer("saved", DType::f32, block.address(block.scratch_tensor(DType::f32, two_for_each_cell)),
                 KernelBuilder::Use::update);
  const Dim slices = floor_div(shape[2] * shape[3], kUnitsPerSlice);
  constexpr std::int64_t kMostBytesOfSharedRows = 2048;  // Longer ones take all of a processor's registers.
  const bool shares_processors = slices.value() > emitter.target.processors &&
                                 shape[3].value() * std::int64_t(size_of(type)) <= kMostBytesOfSharedRows;
  return kernel.finish("weights in the grid's registers", fmt::format("GridRecurrence<{}, Args>::run", type),
                       {.blocks = slices, .threads = 256, .blocks_per_processor = shares_processors ? 2 : 1});
}

Kernel in_a_block(const Emitter& emitter, const Task& task) {
  const Dims& shape = task.outputs[0].layout.shape;
  return recurrence_kernel(emitter, task, "recurrence.cuh")
      .finish("weights from L2", fmt::format("PlainRecurrence<{}, Args>::run", task.inputs[0].dtype),
              {shape[1] * shape[2], shape[3].value() > 64 ? 1024 : 256});
}

void emit_recurrence(const Emitter& emitter, const Task& task) {
  // Below this, a block reads the weights in less time than the grid takes to wait for itself.
  constexpr std::int64_t kFewestGridUnits = 200;
  const Recurrence& op = *task.as<Recurrence>();
  const DType type = task.inputs[0].dtype;
  const Dims& shape = task.outputs[0].layout.shape;
  const std::int64_t hidden = shape[3].value();
  const Target& target = emitter.target;
  const bool has_tensor_cores =
      (type == DType::f16 && target.has_mma()) || (type == DType::bf16 && target.has_bf16());
  const bool fits_cluster = target.has_async_store() && hidden % kUnitsPerClusterBlock == 0 &&
                            hidden > kUnitsPerClusterBlock && hidden <= kMostClusterUnits;
  const bool fits_grid = hidden % kUnitsPerSlice == 0 && hidden >= kFewestGridUnits;
  Kernel made = has_tensor_cores && fits_cluster                        ? in_a_cluster(emitter, task)
                : (has_tensor_cores || type == DType::f32) && fits_grid ? across_the_grid(emitter, task)
                                                                        : in_a_block(emitter, task);
  emitter.add_step(std::string(op.cell_name()), {Choice{.candidates = {std::move(made)}}},
                   2 * product(shape) * op.gates() * hidden);
}

}  // namespace

extern const Family kRecurrenceFamily{
    {.can_read = is_dense_from_a_chunk, .can_write = is_dense_result}, accepts_recurrence, emit_recurrence};

}  // namespace ingot::cuda
