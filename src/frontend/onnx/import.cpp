// The main graph: its inputs and outputs, and the search for what must be assumed of a feed.
#include "frontend/onnx/import.h"

#include <algorithm>
#include <utility>

#include "frontend/onnx/input_shapes.h"
#include "frontend/onnx/operators.h"
#include "frontend/onnx/scope.h"
#include "frontend/onnx/size_findings.h"
#include "frontend/onnx/specialize.h"
#include "ingot/tensor.h"
#include "ir/ops/control.h"
#include "ir/ops/sources.h"

namespace ingot::onnx {
namespace {

// An engine is built for each value of an input that is fixed, which makes sense only for a few numbers.
constexpr std::int64_t kLargestFixedInput = 64;

// An input that has an initializer is a weight, unless the feed has it.
std::vector<const ValueInfoProto*> fed_inputs(const GraphProto& graph, const Feed* feed = nullptr) {
  std::set<std::string_view> initialized;
  for (const TensorProto& tensor : graph.initializers) initialized.insert(tensor.name);
  std::vector<const ValueInfoProto*> inputs;
  for (const ValueInfoProto& input : graph.inputs) {
    if (!initialized.contains(input.name) || (feed != nullptr && feed->contains(std::string(input.name))))
      inputs.push_back(&input);
  }
  return inputs;
}

Declaration declaration_of(const ValueInfoProto& info, std::string_view role) {
  Declaration declaration = {std::string(info.name), DType::f32, info.is_sequence, info.is_optional};
  if (info.data_type != 0 || role == "input") {
    declaration.dtype = dtype_of(info.data_type, fmt::format("{} '{}'", role, info.name));
  }
  for (const DimensionProto& dimension : info.shape.value_or(std::vector<DimensionProto>())) {
    const std::int64_t size = std::max<std::int64_t>(dimension.value.value_or(-1), -1);
    declaration.shape.push_back(size);
    declaration.axes.emplace_back(size >= 0                 ? std::to_string(size)
                                  : dimension.param.empty() ? "?"
                                                            : dimension.param);
  }
  return declaration;
}

// The inputs and the symbols that something depends on.
struct Causes {
  std::set<std::string> values;
  std::set<int> symbols;

  std::size_t size() const { return values.size() + symbols.size(); }
};

// Follows a symbol that is read back to the tensor that it is read from.
Causes causes_of(Value value) {
  const Graph& graph = value.graph();
  Causes causes;
  const auto note = [&](const Dims& dims) {
    for (const Dim& dim : dims)
      dim.for_each_symbol([&](const Symbol& symbol) { causes.symbols.insert(symbol.id); });
  };
  const auto walk = [&](const Node* root) {
    for (const Node* node : nodes_behind(std::span(&root, 1))) {
      if (const auto* input = node->as<Input>()) causes.values.insert(graph.inputs[input->position].name);
      if (const auto* sizes = node->as<DimTensor>()) note(sizes->elements);
      for (const Type& type : node->types) note(type.shape);
    }
  };
  walk(value.node);
  for (auto control = graph.controls.rbegin(); control != graph.controls.rend(); ++control) {
    const auto* read = (*control)->as<ReadDims>();
    const auto is_cause = [&](const Dim& dim) { return causes.symbols.contains(dim.as_symbol()->id); };
    if (read != nullptr && std::ranges::any_of(read->symbols, is_cause)) walk(*control);
  }
  return causes;
}

// One try at importing the main graph, with some of a feed's values and sizes taken as constants.
class Attempt {
 public:
  Attempt(const Model& model, const ImportOptions& options, const Feed* feed, const Causes& fixed,
          SizeFindings findings = {})
      : import_{model, options},
        feed_(feed),
        fixed_(fixed),
        findings_(std::move(findings)),
        scope_(import_, *result_.graph) {}

  // Throws NotConstant.
  Specialization run() {
    const GraphProto& main = import_.model.graph;
    const std::vector<const ValueInfoProto*> inputs = fed_inputs(main, feed_);
    InputShapes shapes(inputs, import_.options.profiles, graph().symbols(), feed_, findings_);
    for (const ValueInfoProto* input : inputs) scope_.define(input->name, add_input(*input, shapes));
    const Items outputs = scope_.run(main);
    const std::vector<std::string>& chosen = import_.options.outputs;
    for (std::size_t i = 0; chosen.empty() && i < outputs.size(); ++i)
      add_output(main.outputs[i], outputs[i]);
    for (const std::string& name : chosen) {
      if (const Value tensor = scope_.find(name).tensor) graph().add_output(name, tensor);
    }
    result_.assumptions.conditions = std::move(import_.assumed);
    return std::move(result_);
  }

  // What to fix as well, so that `value` becomes a constant.
  Causes remedy_for(Value value) const {
    if (&value.graph() != result_.graph.get()) return {};
    Causes causes = causes_of(value);
    std::erase_if(causes.symbols, [&](int id) { return !input_symbols_.contains(id); });
    const auto is_large = [&](const NamedValue& input) {
      const Dim count = product(input.value.shape());
      const std::int64_t known = feed_ != nullptr      ? feed_->at(input.name).count()
                                 : count.is_constant() ? count.value()
                                                       : 0;
      return causes.values.contains(input.name) && known > kLargestFixedInput;
    };
    if (std::ranges::any_of(result_.graph->inputs, is_large)) causes.values.clear();
    return causes;
  }

 private:
  Graph& graph() const { return *result_.graph; }

  Item add_input(const ValueInfoProto& input, InputShapes& shapes) {
    const Declaration declared = declaration_of(input, "input");
    const std::string& name = declared.name;
    std::optional<Dims> shape = input.is_sequence ? std::nullopt : shapes.shape_of(input);
    if (feed_ == nullptr) {
      if (input.is_optional || !shape)
        throw NeedsInputs(fmt::format("input '{}' is not a tensor of a declared rank", name));
      return add_tensor(name, declared.dtype, *shape);
    }
    const auto given_shape = [&](const std::string& tensor) {
      return shapes.shape_like(tensor, feed_->at(tensor).shape);
    };
    if (!input.is_sequence && feed_->contains(name))
      return add_tensor(name, declared.dtype, shape ? *shape : given_shape(name));
    Sequence sequence = {declared.dtype};
    for (std::string element;
         input.is_sequence && feed_->contains(element = element_name(name, sequence.parts.size()));) {
      sequence.parts.push_back({add_tensor(element, declared.dtype, given_shape(element))});
    }
    if (input.is_optional && sequence.parts.empty()) return {};
    if (!input.is_sequence) fail(Code::bad_argument, "input '{}' is missing", name);
    return sequence;
  }

  Value add_tensor(const std::string& name, DType dtype, Dims shape) {
    for (const Dim& size : shape)
      size.for_each_symbol([&](const Symbol& symbol) { input_symbols_.insert(symbol.id); });
    if (feed_ == nullptr) return graph().add_input(name, {dtype, shape});
    const Array& given = feed_->at(name);
    if (given.shape.size() != shape.size()) {
      fail(Code::bad_shape, "input '{}' has shape {}, but the model takes {}", name, bracketed(given.shape),
           bracketed(shape));
    }
    result_.assumptions.shapes[name] = shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const Symbol* symbol = shape[axis].as_symbol();
      if (symbol == nullptr) continue;
      const std::int64_t size = import_.input_sizes.emplace(symbol->id, given.shape[axis]).first->second;
      if (fixed_.symbols.contains(symbol->id))
        import_.assumed.push_back(is_equal(std::exchange(shape[axis], size), size));
    }
    const Value input = graph().add_input(name, {dtype, shape});
    return fixed_.values.contains(name) ? fixed_value(name, input.type()) : input;
  }

  Value fixed_value(const std::string& name, const Type& type) {
    const Array& given = feed_->at(name);
    if (given.dtype != type.dtype)
      fail(Code::bad_type, "input '{}' is {}, but the model takes {}", name, given.dtype, type.dtype);
    if (given.data == nullptr && given.count() > 0) {
      fail(Code::bad_argument, "input '{}' decides a rank or an axis, so it must be on the host", name);
    }
    const Array copy = Array::allocate(given.dtype, given.shape);
    copy_elements(given, copy);
    result_.assumptions.values[name] = copy;
    return constant(graph(), copy);
  }

  void add_output(const ValueInfoProto& declared, const Item& item) {
    const std::string name(declared.name);
    if (feed_ == nullptr && !item.tensor) throw NeedsInputs(fmt::format("output '{}' is not a tensor", name));
    if (item.tensor) graph().add_output(name, item.tensor);
    if (!item.sequence) return;
    if (!declared.is_sequence)
      fail(Code::bad_model, "output '{}' is a sequence, but is not declared as one", name);
    for (std::size_t i = 0; i < item.sequence->parts.size(); ++i) {
      const Sequence::Part& part = item.sequence->parts[i];
      graph().add_output(element_name(name, i), part.value);
      if (part.is_stack) result_.stacked_parts.insert(element_name(name, i));
    }
  }

  Import import_;
  const Feed* feed_;
  const Causes& fixed_;
  SizeFindings findings_;
  Specialization result_ = {std::make_unique<Graph>()};
  Scope scope_;
  std::set<int> input_symbols_;
};

std::unique_ptr<Graph> import_with(const Model& model, const ImportOptions& options,
                                   const SizeFindings& findings) {
  const Causes nothing;
  Attempt attempt(model, options, nullptr, nothing, findings);
  try {
    return attempt.run().graph;
  } catch (const NotConstant& error) {
    if (attempt.remedy_for(error.value).size() > 0) throw NeedsInputs(error.what());
    throw Error(error.code(), error.what());
  }
}

}  // namespace

std::unique_ptr<Graph> import_model(const Model& model, const ImportOptions& options) {
  check_size(model, stored_bytes_of(model, options));
  check_operators(model);
  std::unique_ptr<Graph> graph = import_with(model, options, {});
  SizeFindings findings = required_sizes(*graph, options);
  if (const auto tied = with_growing_mask(findings, fed_inputs(model.graph), options)) {
    std::unique_ptr<Graph> growing = import_with(model, options, *tied);
    if (grows_as_its_mask(*growing, *tied, options)) return growing;
  }
  return findings.sizes.empty() ? std::move(graph) : import_with(model, options, findings);
}

Specialization import_for(const Model& model, const Feed& feed, const ImportOptions& options) {
  check_size(model, stored_bytes_of(model, options));
  check_operators(model);
  for (Causes fixed;;) {
    Attempt attempt(model, options, &feed, fixed);
    try {
      return attempt.run();
    } catch (const NotConstant& error) {
      Causes more = attempt.remedy_for(error.value);
      if (more.size() == 0) throw Error(error.code(), error.what());
      fixed.values.merge(more.values);
      fixed.symbols.merge(more.symbols);
    }
  }
}

std::vector<Declaration> declared_inputs(const Model& model) {
  std::vector<Declaration> inputs;
  for (const ValueInfoProto* input : fed_inputs(model.graph))
    inputs.push_back(declaration_of(*input, "input"));
  return inputs;
}

std::set<std::string, std::less<>> inputs_with_defaults(const Model& model) {
  std::set<std::string, std::less<>> names;
  for (const ValueInfoProto& input : model.graph.inputs) names.emplace(input.name);
  for (const ValueInfoProto* input : fed_inputs(model.graph)) names.erase(std::string(input->name));
  return names;
}

std::vector<Declaration> declared_initializers(const Model& model) {
  std::vector<Declaration> initializers;
  for (const TensorProto& tensor : model.graph.initializers) {
    Declaration& declared = initializers.emplace_back(Declaration{std::string(tensor.name)});
    declared.dtype = dtype_of(tensor.data_type, declared.name);
    declared.shape = tensor.shape;
    for (const std::int64_t size : tensor.shape) declared.axes.push_back(std::to_string(size));
  }
  return initializers;
}

std::vector<Declaration> declared_outputs(const Model& model) {
  std::vector<Declaration> outputs;
  outputs.reserve(model.graph.outputs.size());
  for (const ValueInfoProto& output : model.graph.outputs)
    outputs.push_back(declaration_of(output, "output"));
  return outputs;
}

}  // namespace ingot::onnx
