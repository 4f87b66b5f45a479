#include "ir/ops/sources.h"

#include <numeric>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/fold.h"
#include "ir/ops/map.h"

namespace ingot {

std::string Input::attributes() const { return fmt::format("{} {}", position, type); }
std::vector<Type> Input::infer(const Values& /*inputs*/) const { return {type}; }

std::string Constant::attributes() const {
  const std::string label = initializer.empty() ? "" : fmt::format("'{}' ", initializer);
  const std::string type = to_string(array.dtype) + bracketed(array.shape);
  if (array.count() > kSmallTensor) {
    return fmt::format("{}{} at {} by {}", label, type, static_cast<const void*>(array.data),
                       bracketed(array.strides));
  }
  return label + type + " " +
         (is_float(array.dtype) ? bracketed(array.reals()) : bracketed(array.integers()));
}

std::vector<Type> Constant::infer(const Values& /*inputs*/) const {
  return {{array.dtype, to_dims(array.shape)}};
}
Arrays Constant::evaluate(const Evaluation& /*evaluation*/) const { return {array}; }

std::string DimTensor::attributes() const {
  return fmt::format("{}{} {}", dtype, bracketed(shape), bracketed(elements));
}
std::vector<Type> DimTensor::infer(const Values& /*inputs*/) const { return {{dtype, to_dims(shape)}}; }

Arrays DimTensor::evaluate(const Evaluation& evaluation) const {
  return {Array::from_integers(dtype, shape, ingot::evaluate(elements, evaluation.symbols))};
}

Value DimTensor::expand_in(Graph& graph) const {
  Program program;
  const auto size = [&](const Dim& dim) {
    return program.append({.op = ScalarOp::size, .type = DType::i64, .size = dim});
  };
  Values inputs;
  int result = size(elements.front());
  if (elements.size() > 1) {
    inputs.push_back(reshape(iota(graph, std::ssize(elements)), to_dims(shape)));
    const int position = program.append({.op = ScalarOp::load, .type = DType::i64});
    for (size_t i = 1; i < elements.size(); ++i) {
      const int index = program.append(Instruction::literal(DType::i64, static_cast<double>(i)));
      const int is_this = program.append({ScalarOp::equal, DType::boolean, {position, index}});
      result = program.append({ScalarOp::select, DType::i64, {is_this, size(elements[i]), result}});
    }
  }
  if (dtype != DType::i64) program.append({ScalarOp::cast, dtype, {result}});
  return graph.emit(Map(to_dims(shape), std::move(program), dtype), inputs);
}

std::string Iota::attributes() const { return fmt::format("{} {}", dtype, count); }
std::vector<Type> Iota::infer(const Values& /*inputs*/) const { return {{dtype, {count}}}; }

Arrays Iota::evaluate(const Evaluation& evaluation) const {
  const Array positions = Array::allocate(DType::i64, evaluation.output_shape());
  std::iota(positions.as<std::int64_t>(), positions.as<std::int64_t>() + positions.count(), std::int64_t{0});
  return {positions.converted(dtype)};
}

}  // namespace ingot
