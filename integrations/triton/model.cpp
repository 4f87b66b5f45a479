#include "model.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "buffers.h"
#include "ingot/files.h"
#include "ingot/memory.h"

namespace ingot::triton {
namespace {

constexpr std::uint32_t kConfigurationVersion = 1;

using Message = std::unique_ptr<TRITONSERVER_Message, decltype(&TRITONSERVER_MessageDelete)>;
using BufferAttributes =
    std::unique_ptr<TRITONSERVER_BufferAttributes, decltype(&TRITONSERVER_BufferAttributesDelete)>;

Json configuration_of(TRITONBACKEND_Model* model) {
  TRITONSERVER_Message* message = nullptr;
  check(TRITONBACKEND_ModelConfig(model, kConfigurationVersion, &message));
  return json_of(Message(message, TRITONSERVER_MessageDelete).get());
}

void set_configuration(TRITONBACKEND_Model* model, const Json& configuration) {
  const std::string text = configuration.dump();
  TRITONSERVER_Message* message = nullptr;
  check(TRITONSERVER_MessageNewFromSerializedJson(&message, text.data(), text.size()));
  const Message owned(message, TRITONSERVER_MessageDelete);
  check(TRITONBACKEND_ModelSetConfig(model, kConfigurationVersion, message));
}

std::filesystem::path file_of(TRITONBACKEND_Model* model, const Json& configuration) {
  TRITONBACKEND_ArtifactType type{};
  const char* repository = nullptr;
  check(TRITONBACKEND_ModelRepository(model, &type, &repository));
  const auto folder =
      std::filesystem::path(repository) / std::to_string(get(TRITONBACKEND_ModelVersion, model));
  if (const std::string named = configuration.value("default_model_filename", ""); !named.empty())
    return folder / named;
  constexpr const char* kNames[] = {"model.engine", "model.plan", "model.onnx"};
  for (const char* name : kNames) {
    if (std::filesystem::exists(folder / name)) return folder / name;
  }
  fail(Code::io, "{} holds none of {}", folder.string(), fmt::join(kNames, ", "));
}

std::string first_device(const Json& configuration) {
  const Json& group = configuration.at("instance_group").at(0);
  if (group.at("kind") == "KIND_GPU") return name_of_gpu(group.at("gpus").at(0));
  return group.at("kind") == "KIND_CPU" ? "cpu" : "auto";
}

// The largest batch of the engine's profiles.
std::int64_t largest_batch(const Engine& engine) {
  for (const DimensionInfo& dimension : engine.info().dimensions) {
    if (dimension.name == engine.inputs()[0].axes[0]) return std::ranges::max(dimension.max);
  }
  return 1;
}

// An engine that is specialised on its inputs has none before it runs.
std::size_t weight_bytes(const Engine& engine) try { return engine.memory().weights; } catch (const Error&) {
  return 0;
}

}  // namespace

Model::Model(TRITONBACKEND_Model* model)
    : model_(model),
      memory_(get(TRITONBACKEND_BackendMemoryManager, get(TRITONBACKEND_ModelBackend, model))) {
  Json configuration = configuration_of(model);
  file_ = file_of(model, configuration);
  parameters_ = parameters_of(configuration);
  const std::string device = first_device(configuration);
  signature_ = signature_of(engine_on(device), parameters_, configuration);
  if (get(TRITONBACKEND_ModelAutoCompleteConfig, model))
    complete_configuration(configuration, engine_on(device));
  check_configuration(configuration, signature_);
  read_sequence_limits(configuration);

  const std::int64_t max_batch = configuration.at("max_batch_size");
  is_batched_ = max_batch > 0;
  if (max_batch <= 1 || signature_.has_state) return;
  if (signature_.has_independent_rows) {
    tune_for_batches(device, max_batch);
  } else {
    log(TRITONSERVER_LOG_WARN,
        fmt::format("{}: each request runs alone, since the rows of a batch may affect each other. If they "
                    "cannot, set the parameter independent_rows to true",
                    configuration.at("name").get<std::string>()));
  }
}

Model::~Model() {
  std::vector<std::string> devices;
  for (const auto& [name, engine] : engines_) devices.push_back(engine.device());
  engines_.clear();
  try {
    for (const std::string& device : devices) trim_memory(device);
  } catch (const Error& error) {
    log(TRITONSERVER_LOG_ERROR, error.what());
  }
}

Engine Model::engine_on(const std::string& device) {
  const std::scoped_lock lock(mutex_);
  if (const auto loaded = engines_.find(device); loaded != engines_.end()) return loaded->second;
  Options options = parameters_.options;
  options.device = device;
  Engine engine = engines_.emplace(device, load(file_, options)).first->second;
  report_memory();
  return engine;
}

std::int64_t Model::batch_to_offer(const Engine& engine) const {
  if (parameters_.max_batch_size > 0) return parameters_.max_batch_size;
  if (const std::int64_t tuned = signature_.has_independent_rows ? largest_batch(engine) : 1; tuned > 1)
    return tuned;
  constexpr const char* kDefault = "default-max-batch-size";
  return parse_integer(kDefault, settings_of(get(TRITONBACKEND_ModelBackend, model_)).at(kDefault));
}

void Model::complete_configuration(Json& configuration, const Engine& engine) {
  complete(configuration, signature_, batch_to_offer(engine));
  check_configuration(configuration, signature_);
  set_configuration(model_, configuration);
}

// A GPU's best kernels differ with the batch, and only a first build has told that axis's name.
void Model::tune_for_batches(const std::string& device, std::int64_t max_batch) {
  std::vector<Profile>& profiles = parameters_.options.profiles;
  if (device == "cpu" || !profiles.empty() || is_engine_file(file_)) return;
  for (const std::int64_t batch : {max_batch, std::int64_t{1}}) {
    Profile& profile = profiles.emplace_back();
    for (const Port& input : signature_.inputs) {
      Shape shape = input.tensor.typical_shape;
      shape[0] = batch;
      profile[input.tensor.name] = shape;
    }
  }
  engines_.clear();
  engine_on(device);
}

void Model::read_sequence_limits(const Json& configuration) {
  const Json sequences = configuration.value("sequence_batching", Json::object());
  const int of_a_batch = std::max(configuration.at("max_batch_size").get<int>(), 1);
  sequence_slots_ = sequences.value("oldest", Json::object()).value("max_candidate_sequences", of_a_batch);
  longest_idle_ =
      std::chrono::microseconds(sequences.value("max_sequence_idle_microseconds", std::int64_t{0}));
}

void Model::report_memory() const {
  std::vector<BufferAttributes> owned;
  std::vector<TRITONSERVER_BufferAttributes*> usage;
  for (const auto& [name, engine] : engines_) {
    TRITONSERVER_BufferAttributes* attributes = nullptr;
    check(TRITONSERVER_BufferAttributesNew(&attributes));
    owned.emplace_back(attributes, TRITONSERVER_BufferAttributesDelete);
    const Place place = place_of(engine);
    check(TRITONSERVER_BufferAttributesSetMemoryType(attributes, place.type));
    check(TRITONSERVER_BufferAttributesSetMemoryTypeId(attributes, place.id));
    check(TRITONSERVER_BufferAttributesSetByteSize(attributes, weight_bytes(engine)));
    usage.push_back(attributes);
  }
  check(TRITONBACKEND_ModelReportMemoryUsage(model_, usage.data(), usage.size()));
}

}  // namespace ingot::triton
