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

void emit_recurrence(const Emitter& emitter, const Task& task) {
  const Recurrence& op = *task.as<Recurrence>();
  const DType type = task.inputs[0].dtype;
  const Dims& shape = task.outputs[0].layout.shape;  // [steps, batch, directions, hidden]
  const std::int64_t hidden = shape[3].value();
  // A cluster has at most eight blocks, of 32 units each.
  const bool in_cluster = emitter.target.has_async_store() && size_of(type) == 2 && hidden % 32 == 0 &&
                          hidden >= 64 && hidden <= 256;

  KernelBuilder kernel(emitter.target, in_cluster ? "cluster_recurrence.cuh" : "recurrence.cuh");
  kernel.constant("bool", "kIsLstm", op.cell == Recurrence::Cell::lstm);
  kernel.constant("bool", "kBackwards", op.direction == Recurrence::Direction::backward);
  kernel.constant("bool", "kConstantWeights", static_cast<bool>(task.inputs[1].stored));
  kernel.constant("int", "kDirections", shape[2]);
  kernel.constant("int", "kHidden", hidden);
  constexpr const char* kInputs[] = {"projected", "weights", "lengths", "first_h", "first_c"};
  constexpr const char* kOutputs[] = {"y", "last_h", "last_c"};
  for (size_t i = 0; i < task.inputs.size(); ++i)
    kernel.pointer(kInputs[i], task.inputs[i].dtype, emitter.block.address(task.inputs[i]));
  for (size_t i = 0; i < task.outputs.size(); ++i) {
    kernel.pointer(kOutputs[i], type, emitter.block.address(task.outputs[i]), KernelBuilder::Use::write);
  }
  kernel.size("steps", shape[0]);
  kernel.size("batch", shape[1]);

  const auto cluster = static_cast<int>(hidden / 32);
  const auto shared_bytes = static_cast<int>(16 + 16 * (2 * hidden + 16));
  Kernel made = in_cluster
                    ? kernel.finish("weights in a cluster's registers",
                                    fmt::format("ClusterRecurrence<{}, Args>::run", type),
                                    {ceil_div(shape[1], 8) * shape[2] * cluster, 256, shared_bytes, cluster})
                    : kernel.finish("weights from L2", fmt::format("PlainRecurrence<{}, Args>::run", type),
                                    {shape[1] * shape[2], hidden > 64 ? 1024 : 256});
  emitter.add_step(op.cell == Recurrence::Cell::lstm ? "lstm" : "gru",
                   {Choice{.candidates = {std::move(made)}}}, 2 * product(shape) * op.gates() * hidden);
}

}  // namespace

extern const Family kRecurrenceFamily{
    {.can_read = is_dense_from_a_chunk, .can_write = is_dense_result}, accepts_recurrence, emit_recurrence};

}  // namespace ingot::cuda
