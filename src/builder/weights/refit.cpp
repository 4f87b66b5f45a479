// The model is lowered again with its new weights, which packs them, and the kernels are those of the old
// plan.
#include "ingot/refit.h"

#include <algorithm>

#include "api/engine_state.h"
#include "base/dtype.h"
#include "base/error.h"
#include "builder/compilation.h"
#include "builder/compiler.h"
#include "builder/weights/counterparts.h"
#include "builder/weights/torch_names.h"

namespace ingot {
namespace {

using builder::SourceModel;
using builder::stored_model;
using State = api::EngineState;

std::vector<api::Target> targets_of(const State& state) {
  const std::vector<api::Target> targets = api::planned_targets(state.file);
  return targets.empty() ? api::resolve_targets({.device = "cpu"}) : targets;
}

// `model_for` may rename what the options name.
void replace_model(
    Engine& engine,
    const std::function<SourceModel(const engine::EngineFile&, Options&, Holding)>& model_for) {
  api::EngineHandle::of(engine).replace([&](const State& old) {
    Options options = old.file.manifest().options;
    options.memory_limit = old.memory_limit;
    const SourceModel model = model_for(old.file, options, api::holding_for(targets_of(old), options));
    const builder::Compilation compilation(model, targets_of(old), options, &old.file);
    std::shared_ptr<const State> next = api::state_of(
        api::activate({compilation.to_image(), "the engine"}, old.device, options, {}, &builder::compiler()));
    if (next->loaded && next->loaded->streams_weights() && !old.loaded->streams_weights()) {
      fail(Code::out_of_memory,
           "the memory limit has no room for the new weights beside the old; raise it while refitting");
    }
    return next;
  });
}

void refit_from(Engine& engine, const api::Source& source) {
  replace_model(engine, [&](const engine::EngineFile& file, Options& options, Holding how) {
    SourceModel model(source, how);
    builder::Counterparts(*stored_model(file), model.proto(), source.name()).rename(options);
    return model;
  });
}

Array checked_weight(const std::string& name, const TensorView& given,
                     const std::vector<TensorInfo>& weights) {
  const auto found = std::ranges::find(weights, name, &TensorInfo::name);
  if (found == weights.end()) {
    fail(Code::bad_argument, "the model has no weight named '{}'; use the names of its ONNX initializers{}",
         name, weights.empty() ? "" : ", such as '" + weights.front().name + "'");
  }
  if (given.location == Location::device)
    fail(Code::bad_argument, "weight '{}' is on a device; copy it to the host", name);
  if (given.shape != found->shape) {
    fail(Code::bad_shape, "weight '{}' has shape {}, but the model's has {}", name, bracketed(given.shape),
         bracketed(found->shape));
  }
  if (given.dtype != found->dtype && !(is_float(given.dtype) && is_float(found->dtype)))
    fail(Code::bad_type, "weight '{}' is {}, but the model's is {}", name, given.dtype, found->dtype);
  if (given.data == nullptr && given.count() > 0)
    fail(Code::bad_argument, "weight '{}' has a null address", name);
  return Array::borrow(given.dtype, given.shape, given.data, nullptr).converted(found->dtype);
}

}  // namespace

std::vector<TensorInfo> weights_of(const Engine& engine) {
  const std::shared_ptr<const State> state = api::state_of(engine);
  std::vector<TensorInfo> weights;
  for (const onnx::Declaration& declared : onnx::declared_initializers(*stored_model(state->file))) {
    weights.push_back({declared.name, declared.dtype, declared.shape, declared.axes, declared.shape});
  }
  return weights;
}

void refit(Engine& engine, const std::map<std::string, TensorView>& weights) try {
  const std::vector<TensorInfo> known = weights_of(engine);
  std::map<std::string, Array> replacements;
  const auto linear = builder::linear_weights_by_torch_name(*stored_model(api::state_of(engine)->file));
  for (const auto& [name, view] : weights) {
    const auto exported = linear.find(name);
    if (exported == linear.end()) {
      replacements[name] = checked_weight(name, view, known);
      continue;
    }
    TensorInfo in_torch = *std::ranges::find(known, exported->second, &TensorInfo::name);
    in_torch.name = name;
    std::ranges::reverse(in_torch.shape);
    replacements[exported->second] =
        checked_weight(name, view, {in_torch}).transposed(std::array{1, 0}).dense();
  }
  replace_model(engine, [&](const engine::EngineFile& file, Options&, Holding how) {
    return SourceModel(file, how, replacements);
  });
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

void refit(Engine& engine, const std::filesystem::path& model) try {
  refit_from(engine, api::Source(model));
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}
void refit(Engine& engine, const Bytes& model) try {
  refit_from(engine, api::Source(model));
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

}  // namespace ingot
