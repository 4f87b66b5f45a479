#include "cuda/codegen/attention_tensors.h"

#include <string>
#include <utility>

#include "ir/build.h"
#include "ir/ops/attention.h"

namespace ingot::cuda {
namespace {

void declare_head_strides(KernelBuilder& kernel, const std::string& name, const Operand& tensor) {
  kernel.wide_size(name + "_batch", tensor.layout.strides[0]);
  kernel.wide_size(name + "_head", tensor.layout.strides[1]);
  kernel.wide_size(name + "_position", tensor.layout.strides[2]);
}

}  // namespace

void declare_attention_inputs(KernelBuilder& kernel, BlockBuilder& block, const Task& task) {
  for (const auto& [name, index] :
       {std::pair{"query", Attention::query}, {"key", Attention::key}, {"value", Attention::value}}) {
    kernel.pointer(name, task.inputs[index].dtype, block.address(task.inputs[index]));
    declare_head_strides(kernel, name, task.inputs[index]);
  }
}

void declare_attention_output(KernelBuilder& kernel, BlockBuilder& block, const Task& task) {
  const Attention& op = *task.as<Attention>();
  const Operand& output = task.outputs[0];
  std::string type = kernel.type(output.dtype);
  kernel.constant("bool", "kQuantizes", op.codes.has_value());
  if (op.codes) {
    constexpr std::int64_t kWidestTile = 256;  // It may reach beyond the last head.
    const Value factors = task.inputs[op.factors()].constant;
    const Dim count = product(factors.shape());
    kernel.pointer("factors", DType::f32,
                   block.weight(pad_to(reshape(factors, {count}), 0, count + kWidestTile)));
    kernel.size("zero", op.codes->zero);
    kernel.include("saturating.cuh");
    type = fmt::format("Saturating<{}>", type);
  }
  kernel.pointer("output", type, block.address(output), KernelBuilder::Use::write);
  declare_head_strides(kernel, "output", output);
}

}  // namespace ingot::cuda
