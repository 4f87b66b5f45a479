#include "ir/ops/custom.h"

#include "ir/build.h"

namespace ingot {
namespace {

// Between the graph's sizes and those of a shape rule.
class SizeVariables {
 public:
  SymbolicSize of(const Dim& dim) {
    if (dim.is_constant()) return dim.value();
    const auto at = [&](std::int64_t SizeHint::* hint) {
      return dim.evaluate([&](const Symbol& symbol) { return symbol.hints.front().*hint; });
    };
    dims_.push_back(dim);
    return SymbolicSize::variable(static_cast<int>(dims_.size()) - 1,
                                  {at(&SizeHint::min), at(&SizeHint::opt), at(&SizeHint::max)});
  }

  // A size that is read from an output is its bound, until there are `outputs`.
  Dim dim_of(const SymbolicSize& size, const Values& outputs = {}) {
    const SymbolicSize::Expression* expression = size.expression();
    if (expression == nullptr) return size.value();
    if (expression->operands.empty()) {
      if (expression->variable >= std::ssize(dims_))
        fail(Code::bad_argument, "its shape rule gave a size of another node");
      return dims_[expression->variable];
    }
    const Dim a = dim_of(expression->operands[0], outputs);
    const Dim b = dim_of(expression->operands[1], outputs);
    using Operation = SymbolicSize::Operation;
    switch (expression->operation) {
      case Operation::add: return a + b;
      case Operation::subtract: return a - b;
      case Operation::multiply: return a * b;
      case Operation::floor_div: return floor_div(a, b);
      case Operation::ceil_div: return ceil_div(a, b);
      case Operation::min: return min(a, b);
      case Operation::max: return max(a, b);
      case Operation::equal: return is_equal(a, b);
      case Operation::read: return outputs.empty() ? a : read(outputs, b.value(), a);
      case Operation::less: break;
    }
    return is_less(a, b);
  }

 private:
  Dim read(const Values& outputs, std::int64_t index, const Dim& bound) {
    if (index < 0 || index >= std::ssize(outputs) || product(outputs[index].shape()) != 1)
      fail(Code::bad_argument, "its shape rule reads a size from output {}, which is not one number", index);
    if (!read_.contains(index)) read_[index] = read_dims(cast(outputs[index], DType::i64), true).front();
    outputs[index].graph().require(is_at_most(read_[index], bound),
                                   "the operator gave a size of {}, above its bound of {}",
                                   {read_[index], bound});
    return read_[index];
  }

  Dims dims_;
  std::map<std::int64_t, Dim> read_;
};

}  // namespace

std::string Custom::attributes() const { return fmt::format("{} #{}", recipe.name, serial); }

Arrays Custom::evaluate(const Evaluation& evaluation) const {
  Arrays inputs;
  Arrays outputs;
  OperatorCall call;
  for (const Array& input : evaluation.inputs) {
    inputs.push_back(input.dense());
    call.inputs.emplace_back(inputs.back().data, input.dtype, input.shape, Location::host);
  }
  for (int i = 0; i < std::ssize(results); ++i) {
    const Array& output = outputs.emplace_back(evaluation.allocate_output(i));
    call.outputs.emplace_back(output.data, output.dtype, output.shape, Location::host);
  }
  const std::unique_ptr<CustomOperator> instance = recipe.create();
  call_operator(recipe.name, [&] {
    const Array scratch = Array::allocate(DType::u8, {static_cast<std::int64_t>(instance->prepare(call))});
    call.scratch = scratch.data;
    instance->run_cpu(call);
  });
  return outputs;
}

Values custom(Graph& graph, const std::string& name, Attributes attributes, Values inputs) {
  SizeVariables variables;
  std::vector<TensorType> input_types;
  for (const Value input : inputs) {
    TensorType& type = input_types.emplace_back(TensorType{input.dtype()});
    for (const Dim& dim : input.shape()) type.shape.push_back(variables.of(dim));
  }

  const auto op = std::make_shared<Custom>();
  OperatorRecipe& recipe = op->recipe = {name, std::move(attributes)};
  const std::unique_ptr<CustomOperator> instance = recipe.create();
  std::vector<TensorType> output_types;
  call_operator(name, [&] {
    output_types = instance->infer(input_types);
    if (output_types.empty()) fail(Code::bad_argument, "its shape rule gave no output");
    if (input_types.size() != inputs.size())
      fail(Code::bad_argument, "its shape rule dropped or added inputs");
    if (std::optional<Attributes> saved = instance->save()) recipe.attributes = std::move(*saved);
  });

  recipe.input_count = std::ssize(inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    inputs[i] = cast(inputs[i], input_types[i].dtype);
    recipe.dtypes.push_back(inputs[i].dtype());
    recipe.ranks.push_back(inputs[i].rank());
  }
  for (const TensorType& output : output_types) {
    Type& type = op->results.emplace_back(Type{output.dtype});
    for (const SymbolicSize& size : output.shape) {
      const Dim& dim = type.shape.emplace_back(variables.dim_of(size));
      graph.require(is_at_most(0, dim), "the operator's shape rule gives a size of {}", {dim});
    }
    recipe.dtypes.push_back(type.dtype);
    recipe.ranks.push_back(std::ssize(type.shape));
  }
  op->serial = graph.node_count();
  const Values outputs = graph.add(op, std::move(inputs));

  Values results = outputs;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    Dims shape;
    for (const SymbolicSize& size : output_types[i].shape) shape.push_back(variables.dim_of(size, outputs));
    if (shape == outputs[i].shape()) continue;
    const Value room = reshape(outputs[i], {product(outputs[i].shape())});
    results[i] = reshape(slice(room, 0, 0, product(shape)), shape);
  }
  return results;
}

}  // namespace ingot
