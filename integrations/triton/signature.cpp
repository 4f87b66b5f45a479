#include "signature.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "ingot/convert.h"
#include "notation/engine_keys.h"

namespace ingot::triton {
namespace {

// For a model with state whose configuration has no `sequence_batching`.
constexpr int kSequencesOfAnInstance = 64;
constexpr std::int64_t kIdleMicroseconds = 60'000'000;

Json list_in(const Json& object, const char* key) { return object.value(key, Json::array()); }

Json sequence_list(const Json& configuration, const char* key) {
  return list_in(configuration.value("sequence_batching", Json::object()), key);
}

// The tensors that the server's scheduler feeds and keeps, and no client sees.
std::set<std::string> sequence_tensors(const Json& configuration, const char* state_key) {
  std::set<std::string> names;
  for (const Json& state : sequence_list(configuration, "state")) names.insert(state.value(state_key, ""));
  for (const Json& control : sequence_list(configuration, "control_input"))
    names.insert(control.value("name", ""));
  return names;
}

Tensor pad_element(const Port& input, const std::string& text) {
  const std::string what = "pad_value." + input.name;
  const DType dtype = input.tensor.dtype;
  if (dtype == DType::f16 || dtype == DType::bf16 || dtype == DType::f32 || dtype == DType::f64) {
    const double value = parse_real(what, text);
    return converted({&value, DType::f64, {}}, dtype);
  }
  const std::int64_t value = parse_integer(what, text);
  Tensor element = converted({&value, DType::i64, {}}, dtype);
  if (*converted(element, DType::i64).as<std::int64_t>() != value)
    fail(Code::bad_argument, "{} is {}, which {} cannot hold", what, value, to_string(dtype));
  return element;
}

std::vector<Port> ports_of(const std::vector<TensorInfo>& tensors, const Engine& engine) {
  const auto& notes = engine.metadata();
  std::vector<Port> ports;
  for (const TensorInfo& tensor : tensors) {
    if (notes.contains(notation::key::kDebugTensor + tensor.name) ||
        notes.contains(notation::key::kWrittenInput + tensor.name))
      continue;
    const auto alias = notes.find(notation::key::kAlias + tensor.name);
    const std::string& name = alias == notes.end() ? tensor.name : alias->second;
    if (tensor.is_sequence || tensor.is_optional)
      fail(Code::unsupported, "'{}' is a sequence or an optional value, and Triton passes only tensors",
           name);
    if (element_type(tensor.dtype) == nullptr) {
      fail(Code::unsupported,
           "Triton has no type for '{}', which is {}; give it another format, such as fp16", name,
           to_string(tensor.dtype));
    }
    const auto format = notes.find(notation::key::kFormat + tensor.name);
    if (format != notes.end() && format->second != "0")
      fail(Code::unsupported, "'{}' is not in the linear format; build the engine with that one", name);
    ports.push_back({name, tensor});
  }
  return ports;
}

template <class Ports>
auto& port_named(Ports& ports, const std::string& name, const char* role) {
  const auto found = std::ranges::find(ports, name, &Port::name);
  if (found != ports.end()) return *found;
  std::vector<std::string> names;
  for (const Port& port : ports) names.push_back(port.name);
  fail(Code::bad_argument, "the configuration names the {} '{}', but the model's are '{}'", role, name,
       fmt::join(names, "', '"));
}

// The shape in which the back end gets or gives the tensor, but for the batch. Empty if it is left open.
std::optional<Shape> declared_shape(const Json& entry) {
  if (entry.contains("reshape")) return list_in(entry["reshape"], "shape").get<Shape>();
  if (list_in(entry, "dims").empty()) return std::nullopt;
  return entry["dims"].get<Shape>();
}

// Whether a tensor is declared with all of its axes, so that there is none left for the batch.
bool declares_whole_shape(const Json& entries, const std::vector<Port>& ports, const char* role) {
  return std::ranges::any_of(entries, [&](const Json& entry) {
    const std::optional<Shape> shape = declared_shape(entry);
    return shape && shape->size() == port_named(ports, entry.at("name"), role).tensor.shape.size();
  });
}

void complete_entry(Json& entry, const Port& port, bool is_batched) {
  if (entry.value("data_type", "TYPE_INVALID") == "TYPE_INVALID")
    entry["data_type"] = element_type(port.tensor.dtype)->name;
  if (port.pad_value && is_batched) entry["allow_ragged_batch"] = true;
  if (declared_shape(entry)) return;
  Shape shape = port.tensor.shape;
  if (is_batched && !shape.empty()) shape.erase(shape.begin());
  // Triton has no scalars.
  entry["dims"] = shape.empty() ? Shape{1} : shape;
  if (shape.empty() && is_batched) entry["reshape"]["shape"] = Json::array();
}

void complete_entries(Json& entries, const std::vector<Port>& ports, const std::set<std::string>& hidden,
                      bool is_batched) {
  for (const Port& port : ports) {
    auto entry = std::ranges::find_if(entries, [&](const Json& own) { return own.at("name") == port.name; });
    if (entry == entries.end() && hidden.contains(port.name)) continue;
    if (entry == entries.end()) entry = entries.insert(entry, Json{{"name", port.name}});
    complete_entry(*entry, port, is_batched);
  }
}

void check_entry(const Json& entry, const Port& port, std::int64_t max_batch) {
  const std::string type = entry.value("data_type", "TYPE_INVALID");
  if (const char* own = element_type(port.tensor.dtype)->name; type != own)
    fail(Code::bad_type, "the configuration gives '{}' {}, but the model has {}", port.name, type, own);
  if (max_batch > 0 && entry.value("is_shape_tensor", false))
    fail(Code::unsupported, "'{}' is a shape tensor, which needs max_batch_size: 0", port.name);

  const Shape& own = port.tensor.shape;
  Shape given = declared_shape(entry).value_or(Shape());
  if (max_batch > 0) given.insert(given.begin(), max_batch == 1 ? 1 : -1);
  const auto fits = [](std::int64_t declared, std::int64_t size) { return size < 0 || declared == size; };
  if (std::ranges::equal(given, own, fits) || (own.empty() && max_batch == 0 && given == Shape{1})) return;
  fail(Code::bad_shape, "the configuration gives '{}' the shape [{}]{}, but the model has [{}]", port.name,
       fmt::join(given, ", "), max_batch > 0 ? ", with the batch" : "", fmt::join(port.tensor.axes, ", "));
}

}  // namespace

Signature signature_of(const Engine& engine, const Parameters& parameters, const Json& configuration) {
  Signature signature{ports_of(engine.inputs(), engine), ports_of(engine.outputs(), engine)};
  for (const auto& [name, text] : parameters.pad_values) {
    Port& input = port_named(signature.inputs, name, "input");
    input.pad_value = pad_element(input, text);
  }
  for (const Json& state : sequence_list(configuration, "state"))
    port_named(signature.outputs, state.at("output_name"), "output").is_kept_by_server = true;
  signature.has_state = !engine.state().empty();

  const auto leads_with_batch = [&](const Port& port) {
    if (port.tensor.shape.empty() || port.tensor.shape[0] >= 0) return false;
    // The proof allows for an input that all rows share.
    return parameters.promises_independent_rows || port.tensor.axes[0] == engine.outputs()[0].axes[0];
  };
  signature.has_independent_rows = (parameters.promises_independent_rows || engine.has_independent_rows()) &&
                                   !signature.has_state && !signature.inputs.empty() &&
                                   std::ranges::all_of(signature.inputs, leads_with_batch) &&
                                   std::ranges::all_of(signature.outputs, leads_with_batch);
  return signature;
}

void complete(Json& configuration, const Signature& signature, std::int64_t batch) {
  Json& inputs = configuration["input"];
  Json& outputs = configuration["output"];
  Json& max_batch = configuration["max_batch_size"];
  const bool has_scheduler =
      configuration.contains("dynamic_batching") || configuration.contains("sequence_batching");
  if (max_batch == 0 && signature.has_independent_rows && !configuration.contains("sequence_batching") &&
      !declares_whole_shape(inputs, signature.inputs, "input") &&
      !declares_whole_shape(outputs, signature.outputs, "output")) {
    max_batch = batch;
  }
  complete_entries(inputs, signature.inputs, sequence_tensors(configuration, "input_name"), max_batch > 0);
  // A configuration that lists some outputs means to leave out the others.
  std::set<std::string> hidden = sequence_tensors(configuration, "output_name");
  for (const Port& output : outputs.empty() ? std::vector<Port>() : signature.outputs)
    hidden.insert(output.name);
  complete_entries(outputs, signature.outputs, hidden, max_batch > 0);

  if (has_scheduler) return;
  if (signature.has_state) {
    configuration["sequence_batching"] = {{"max_sequence_idle_microseconds", kIdleMicroseconds},
                                          {"oldest", {{"max_candidate_sequences", kSequencesOfAnInstance}}}};
  } else if (max_batch > 1 && signature.has_independent_rows) {
    configuration["dynamic_batching"] = Json::object();
  }
}

void check_configuration(const Json& configuration, const Signature& signature) {
  if (!list_in(configuration, "batch_input").empty() || !list_in(configuration, "batch_output").empty())
    fail(Code::unsupported, "Ingot has no batch_input or batch_output; give a pad_value for ragged inputs");
  if (configuration.value("model_transaction_policy", Json::object()).value("decoupled", false))
    fail(Code::unsupported, "Ingot gives one response to each request, so its models are not decoupled");
  if (signature.has_state && !configuration.contains("sequence_batching"))
    fail(Code::bad_argument, "the model has state, so its configuration needs sequence_batching");

  const std::int64_t max_batch = configuration.at("max_batch_size");
  std::set<std::string> fed = sequence_tensors(configuration, "input_name");
  for (const Json& entry : configuration.at("input")) {
    check_entry(entry, port_named(signature.inputs, entry.at("name"), "input"), max_batch);
    fed.insert(entry.at("name").get<std::string>());
  }
  for (const Json& entry : configuration.at("output"))
    check_entry(entry, port_named(signature.outputs, entry.at("name"), "output"), max_batch);
  for (const Port& input : signature.inputs) {
    if (!fed.contains(input.name))
      fail(Code::bad_argument, "the configuration lacks the model's input '{}'", input.name);
  }
}

}  // namespace ingot::triton
