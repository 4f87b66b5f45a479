#include <sstream>

#include "c_api/boundary.h"

namespace ingot::c_api {
namespace {

std::map<std::string, std::string> to_pairs(const char* text) {
  std::map<std::string, std::string> pairs;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines >> std::ws, line);) {
    const std::size_t equals = line.find('=');
    pairs[equals == std::string::npos ? "" : line.substr(0, equals)] = line.substr(equals + 1);
  }
  return pairs;
}

Options to_options(const IngotOptions* given) {
  Options options;
  if (given == nullptr) return options;
  const IngotOptions fields = read_struct(given, INGOT_SIZE_THROUGH(IngotOptions, user_data), "options");
  if (fields.device != nullptr) options.device = fields.device;
  if (fields.memory_limit != nullptr) options.memory_limit = fields.memory_limit;
  if (fields.precision != nullptr) options.precision = fields.precision;
  if (fields.state != nullptr) options.state = to_pairs(fields.state);
  options.map_files = fields.map_files != 0;
  if (fields.note == nullptr) return options;
  options.log = [fields](Verbosity verbosity, std::string_view message) {
    if (verbosity == Verbosity::note) fields.note(fields.user_data, std::string(message).c_str());
  };
  return options;
}

template <class Source>
void load_into(const Source& source, const IngotOptions* options, IngotEngine** engine) {
  required(engine, "engine");
  *engine = new IngotEngine{load(source, to_options(options))};
}

void describe(const std::vector<TensorInfo>& tensors, size_t index, const char* role, IngotTensorInfo* info) {
  if (index >= tensors.size())
    fail(Code::bad_argument, "there is no {} number {}; the model has {}", role, index, tensors.size());
  const TensorInfo& tensor = tensors[index];
  const bool has_typical_shape = tensor.typical_shape.size() == tensor.shape.size();
  write_struct<IngotTensorInfo>(
      {.name = tensor.name.c_str(),
       .shape = tensor.shape.data(),
       .typical_shape = (has_typical_shape ? tensor.typical_shape : tensor.shape).data(),
       .rank = tensor.shape.size(),
       .dtype = static_cast<IngotDType>(tensor.dtype),
       .is_sequence = tensor.is_sequence,
       .is_optional = tensor.is_optional},
      info, INGOT_SIZE_THROUGH(IngotTensorInfo, is_optional), "info");
}

}  // namespace
}  // namespace ingot::c_api

using ingot::c_api::guarded;
using ingot::c_api::required;

IngotStatus ingot_engine_load(const char* path, const IngotOptions* options, IngotEngine** engine) {
  return guarded(
      [&] { ingot::c_api::load_into(std::filesystem::path(required(path, "path")), options, engine); });
}

IngotStatus ingot_engine_load_bytes(const void* data, size_t size, const IngotOptions* options,
                                    IngotEngine** engine) {
  return guarded(
      [&] { ingot::c_api::load_into(ingot::Bytes(required(data, "data"), size), options, engine); });
}

IngotStatus ingot_engine_save(const IngotEngine* engine, const char* path) {
  return guarded([&] { required(engine, "engine")->engine.save(required(path, "path")); });
}

void ingot_engine_destroy(IngotEngine* engine) { delete engine; }

const char* ingot_engine_device(const IngotEngine* engine) {
  return engine != nullptr ? engine->device.c_str() : "";
}

const char* ingot_engine_metadata(const IngotEngine* engine, const char* key) {
  if (engine == nullptr || key == nullptr) return nullptr;
  for (const auto& [name, value] : engine->engine.metadata()) {
    if (name == key) return value.c_str();
  }
  return nullptr;
}

const char* ingot_engine_state_name(const IngotEngine* engine, size_t index) {
  if (engine == nullptr || index >= engine->engine.state().size()) return nullptr;
  return std::next(engine->engine.state().begin(), static_cast<std::ptrdiff_t>(index))->second.c_str();
}

size_t ingot_engine_input_count(const IngotEngine* engine) {
  return engine != nullptr ? engine->engine.inputs().size() : 0;
}

size_t ingot_engine_output_count(const IngotEngine* engine) {
  return engine != nullptr ? engine->engine.outputs().size() : 0;
}

IngotStatus ingot_engine_input_info(const IngotEngine* engine, size_t index, IngotTensorInfo* info) {
  return guarded(
      [&] { ingot::c_api::describe(required(engine, "engine")->engine.inputs(), index, "input", info); });
}

IngotStatus ingot_engine_output_info(const IngotEngine* engine, size_t index, IngotTensorInfo* info) {
  return guarded(
      [&] { ingot::c_api::describe(required(engine, "engine")->engine.outputs(), index, "output", info); });
}
