#include "frontend/onnx/call.h"

#include <algorithm>

#include "frontend/onnx/operators.h"
#include "frontend/onnx/scope.h"
#include "ir/ops/custom.h"

namespace ingot::onnx {
namespace {

[[noreturn]] void fail_missing(std::string_view name) {
  fail(Code::bad_model, "it lacks the attribute '{}'", name);
}

template <class T, class Stored>
T single(std::string_view name, const std::vector<Stored>* values, const std::optional<T>& fallback,
         std::string_view kind) {
  if (values == nullptr) {
    if (!fallback) fail_missing(name);
    return *fallback;
  }
  if (values->size() != 1) fail(Code::bad_model, "its attribute '{}' must be one {}", name, kind);
  return values->front();
}

}  // namespace

Results::Results(Value value) : items{value} {}
Results::Results(const Values& values) : items(values.begin(), values.end()) {}
Results::Results(std::initializer_list<Value> values) : items(values.begin(), values.end()) {}
Results::Results(Sequence sequence) : items{std::move(sequence)} {}
Results::Results(Items items) : items(std::move(items)) {}

Call::Call(Scope& scope, const NodeProto& node)
    : scope_(scope), node_(node), attributes_(scope.attributes_of(node)), read_inputs_(node.inputs.size()) {}

Items Call::lower() {
  const Operator* found = find_operator(node_);
  if (found == nullptr) return lower_custom().items;
  Items items = found->lower(*this).items;
  check_all_read();
  return items;
}

Results Call::lower_custom() {
  const std::string name = custom_operator_of(node_);
  if (name.empty()) fail(Code::unsupported, "this operator is not supported");
  ingot::Attributes given;
  for (const auto& [key, proto] : attributes_) {
    if (proto->graph) fail(Code::unsupported, "a custom operator cannot have a graph, as '{}' is", key);
    Attribute& attribute = given[std::string(key)];
    attribute.integers = proto->integers;
    attribute.reals = proto->reals;
    attribute.texts = {proto->texts.begin(), proto->texts.end()};
    attribute.is_list = proto->integers.size() + proto->reals.size() + proto->texts.size() > 1;
    if (!proto->tensor) continue;
    const Array elements = elements_of(*proto->tensor).dense();
    attribute.tensors.emplace_back(TensorView(elements.data, elements.dtype, elements.shape, Location::host),
                                   elements.owner);
  }
  // A shape rule sees only sizes, so the values that it needs come as those of an empty tensor.
  const Sizes for_shapes = integers("tensorrt_plugin_shape_input_indices");
  Values operands;
  for (int i = 0; i < input_count(); ++i) {
    if (has_input(i) && std::ranges::count(for_shapes, i) == 0) operands.push_back(input(i));
  }
  for (const std::int64_t index : for_shapes) {
    if (index < 0 || index >= input_count())
      fail(Code::bad_model, "it has no input {} for its shapes", index);
    Dims shape = sizes(static_cast<int>(index));
    shape.insert(shape.begin(), 0);
    operands.push_back(full(graph(), shape, DType::i32, 0));
  }
  return custom(graph(), name, std::move(given), std::move(operands));
}

void Call::check_all_read() const {
  for (const auto& [name, attribute] : attributes_) {
    // ONNX keeps names with two underscores for tools' own notes.
    if (!read_attributes_.contains(name) && !name.starts_with("__")) {
      fail(Code::unsupported, "its attribute '{}' is not supported", name);
    }
  }
  for (int i = 0; i < input_count(); ++i) {
    if (!read_inputs_[i] && has_input(i)) {
      fail(Code::unsupported, "its input {}, '{}', is not supported", i, node_.inputs[i]);
    }
  }
}

Graph& Call::graph() const { return scope_.graph(); }
int Call::opset() const { return scope_.opset(node_.domain); }

bool Call::has_input(int index) const {
  return index < input_count() && !node_.inputs[index].empty() &&
         !scope_.find(node_.inputs[index]).is_empty();
}

void Call::ignore_input(int index) {
  if (index < input_count()) read_inputs_[index] = true;
}

Item Call::item(int index) {
  ignore_input(index);
  return has_input(index) ? scope_.find(node_.inputs[index]) : Item();
}

Value Call::optional_input(int index) {
  const Item found = item(index);
  if (found.sequence) fail(Code::bad_type, "its input '{}' is a sequence, not a tensor", node_.inputs[index]);
  return found.tensor;
}

Value Call::input(int index) {
  const Value value = optional_input(index);
  if (!value) fail(Code::bad_model, "it lacks its input {}", index);
  return value;
}

Value Call::input_of_rank(int index, int rank) {
  const Value value = input(index);
  if (value.rank() != rank) {
    fail(Code::bad_shape, "its input '{}' is {}, but must have {} axes", node_.inputs[index], value.type(),
         rank);
  }
  return value;
}

Value Call::input_of_min_rank(int index, int rank) {
  const Value value = input(index);
  if (value.rank() < rank) {
    fail(Code::bad_shape, "its input '{}' is {}, but must have at least {} axes", node_.inputs[index],
         value.type(), rank);
  }
  return value;
}

Values Call::inputs() {
  Values values = {input(0)};
  for (int i = 1; i < input_count(); ++i) values.push_back(input(i));
  return values;
}

Sequence Call::sequence(int index) {
  std::optional<Sequence> sequence = item(index).sequence;
  if (!sequence) fail(Code::bad_type, "its input {} must be a sequence", index);
  return std::move(*sequence);
}

Dims Call::dims(int index) { return dims_in(input(index)); }
Dims Call::sizes(int index) { return sizes_in(input(index)); }

Dim Call::dim(int index) {
  const Dims elements = dims(index);
  if (elements.size() != 1) fail(Code::bad_shape, "its input '{}' must be one number", node_.inputs[index]);
  return elements.front();
}

Sizes Call::constant_integers(int index) {
  const Value value = input(index);
  if (product(value.shape()) == 0) return {};
  return constant_array(value, fmt::format("its input '{}'", node_.inputs[index])).integers();
}

std::int64_t Call::constant_integer(int index) {
  const Sizes elements = constant_integers(index);
  if (elements.size() != 1) fail(Code::bad_shape, "its input '{}' must be one number", node_.inputs[index]);
  return elements.front();
}

std::int64_t Call::constant_size(const Dim& size, std::string_view what) const {
  return onnx::constant_size(graph(), size, what);
}

bool Call::wants_output(int index) const { return index < output_count() && !node_.outputs[index].empty(); }

bool Call::has(std::string_view name) const { return attributes_.contains(name); }

const AttributeProto* Call::find(std::string_view name) {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) return nullptr;
  read_attributes_.insert(found->first);
  return found->second;
}

void Call::ignore(std::string_view name) { find(name); }

std::int64_t Call::integer(std::string_view name, std::optional<std::int64_t> fallback) {
  const AttributeProto* attribute = find(name);
  // Writers built on proto3 leave out a value of zero.
  if (attribute != nullptr && attribute->integers.empty() && attribute->reals.empty() &&
      attribute->texts.empty()) {
    return 0;
  }
  return single(name, attribute != nullptr ? &attribute->integers : nullptr, fallback, "integer");
}

bool Call::flag(std::string_view name, bool fallback) { return integer(name, fallback ? 1 : 0) != 0; }

double Call::real(std::string_view name, std::optional<double> fallback) {
  const AttributeProto* attribute = find(name);
  if (attribute != nullptr && attribute->reals.empty()) return static_cast<double>(integer(name));
  // An attribute is an f32, and so is its default.
  return static_cast<float>(
      single(name, attribute != nullptr ? &attribute->reals : nullptr, fallback, "float"));
}

std::string_view Call::text(std::string_view name, std::optional<std::string_view> fallback) {
  const AttributeProto* attribute = find(name);
  return single(name, attribute != nullptr ? &attribute->texts : nullptr, fallback, "string");
}

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  const std::string_view value = text(name, *choices.begin());
  if (std::ranges::find(choices, value) == choices.end()) {
    fail(Code::unsupported, "its attribute '{}' is '{}', but must be one of {}", name, value, join(choices));
  }
  return value;
}

int Call::axis(int rank, std::optional<std::int64_t> fallback) {
  return normalize_axis(integer("axis", fallback), rank);
}

DType Call::dtype(std::string_view name, std::optional<DType> fallback) {
  const std::int64_t number = fallback ? integer(name, 0) : integer(name);
  return number == 0 && fallback ? *fallback : dtype_of(number, fmt::format("the type in '{}'", name));
}

Sizes Call::integers(std::string_view name) {
  const AttributeProto* attribute = find(name);
  if (attribute == nullptr) return {};
  if (!attribute->reals.empty()) fail(Code::bad_model, "its attribute '{}' must hold integers", name);
  return attribute->integers;
}

std::vector<double> Call::reals(std::string_view name) {
  const AttributeProto* attribute = find(name);
  if (attribute == nullptr) return {};
  if (!attribute->integers.empty()) fail(Code::bad_model, "its attribute '{}' must hold floats", name);
  return {attribute->reals.begin(), attribute->reals.end()};
}

Names Call::texts(std::string_view name) {
  const AttributeProto* attribute = find(name);
  return attribute != nullptr ? attribute->texts : Names();
}

Array Call::tensor(std::string_view name) {
  const AttributeProto* attribute = find(name);
  if (attribute == nullptr || !attribute->tensor) fail_missing(name);
  return elements_of(*attribute->tensor);
}

const GraphProto& Call::subgraph(std::string_view name) {
  const AttributeProto* attribute = find(name);
  if (attribute == nullptr || !attribute->graph) fail_missing(name);
  return *attribute->graph;
}

}  // namespace ingot::onnx
