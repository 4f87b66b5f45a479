#include "fused_node.h"

#include <algorithm>

#include "ingot/error.h"

namespace ingot::ort {
namespace {

void* allocate_output(OrtKernelContext* call, std::size_t index, const Shape& shape) {
  OrtValue* value = nullptr;
  check(api->KernelContext_GetOutput(call, index, shape.data(), shape.size(), &value));
  void* data = nullptr;
  check(api->GetTensorMutableData(value, &data));
  return data;
}

}  // namespace

FusedNode::FusedNode(Engine engine, const OrtNode* node, int threads)
    : OrtNodeComputeInfo{}, engine_(std::move(engine)), threads_(threads) {
  const Values inputs = inputs_of(node);
  for (const TensorInfo& input : engine_.inputs()) {
    const auto found = std::ranges::find(inputs, input.name, name_of);
    if (found == inputs.end()) throw Error(Code::internal, "the fused node lacks input '" + input.name + "'");
    inputs_[input.name] = found - inputs.begin();
  }
  const Values outputs = outputs_of(node);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string name = name_of(outputs[i]);
    const auto found = std::ranges::find(engine_.outputs(), name, &TensorInfo::name);
    if (found == engine_.outputs().end())
      throw Error(Code::internal, "the engine lacks output '" + name + "'");
    outputs_[i] = *found;
  }

  ort_version_supported = kApiVersion;
  CreateState = [](OrtNodeComputeInfo*, OrtNodeComputeContext*, void** state) -> OrtStatus* {
    *state = nullptr;
    return nullptr;
  };
  ReleaseState = [](OrtNodeComputeInfo*, void*) {};
  Compute = [](OrtNodeComputeInfo* self, void*, OrtKernelContext* call) {
    return guarded([&] { static_cast<FusedNode*>(self)->compute(call); });
  };
}

void FusedNode::compute(OrtKernelContext* call) {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.push_back({engine_.create_context(threads_)});
  Runner runner = std::move(idle_.back());
  idle_.pop_back();
  lock.unlock();
  run(runner, call);
  lock.lock();
  idle_.push_back(std::move(runner));
}

void FusedNode::run(Runner& runner, OrtKernelContext* call) const {
  std::map<std::string, TensorView> inputs;
  for (const auto& [name, index] : inputs_) {
    const OrtValue* value = nullptr;
    check(api->KernelContext_GetInput(call, index, &value));
    TensorType type = type_of(value);
    inputs[name] = {get(api->GetTensorData, value), DType(type.element), std::move(type.shape),
                    Location::host};
    runner.context.bind(name, inputs[name]);
  }

  // Outputs are written in place, unless only the run tells their shapes. A context says so until it has run.
  std::map<std::string, TensorView> places;
  for (const auto& [index, output] : outputs_) {
    if (runner.sized_by_data.contains(output.name)) continue;
    Shape shape;
    try {
      shape = runner.context.output_shape(output.name);
    } catch (const Error& error) {
      if (error.code() != Code::bad_argument) throw;
      runner.sized_by_data.insert(output.name);
      continue;
    }
    places[output.name] = {allocate_output(call, index, shape), output.dtype, shape, Location::host};
  }

  const std::map<std::string, Tensor> results = runner.context.run(inputs, places);
  for (const auto& [index, output] : outputs_) {
    if (places.contains(output.name)) continue;
    const Tensor& result = results.at(output.name);
    std::copy_n(result.as<std::byte>(), result.bytes(),
                static_cast<std::byte*>(allocate_output(call, index, result.shape)));
  }
}

}  // namespace ingot::ort
