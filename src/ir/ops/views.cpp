#include "ir/ops/views.h"

#include <algorithm>

#include "base/error.h"

namespace ingot {
namespace {

Dims with_trailing(Dims leading, Value input, int trailing) {
  leading.insert(leading.end(), input.shape().end() - trailing, input.shape().end());
  return leading;
}

}  // namespace

std::string Reshape::attributes() const { return bracketed(shape); }
std::vector<Type> Reshape::infer(const Values& inputs) const { return {{inputs[0].dtype(), shape}}; }
std::optional<Layout> Reshape::apply(const Layout& input) const { return input.reshaped(shape); }

Arrays Reshape::evaluate(const Evaluation& evaluation) const {
  return {evaluation.inputs[0].reshaped(evaluation.output_shape())};
}

Value Reshape::apply_to_leading(Value input, int trailing) const {
  return input.graph().emit(Reshape(with_trailing(shape, input, trailing)), {input});
}

std::string Transpose::attributes() const { return bracketed(order); }
std::optional<Layout> Transpose::apply(const Layout& input) const { return input.transposed(order); }
Arrays Transpose::evaluate(const Evaluation& evaluation) const {
  return {evaluation.inputs[0].transposed(order)};
}

std::vector<Type> Transpose::infer(const Values& inputs) const {
  Dims shape;
  for (const int axis : order) shape.push_back(inputs[0].dim(axis));
  return {{inputs[0].dtype(), shape}};
}

Value Transpose::apply_to_leading(Value input, int /*trailing*/) const {
  AxisOrder whole = row_major(input.rank());
  std::copy(order.begin(), order.end(), whole.begin());
  return input.graph().emit(Transpose(whole), {input});
}

std::string Broadcast::attributes() const { return bracketed(shape); }
std::optional<Layout> Broadcast::apply(const Layout& input) const { return input.broadcast_to(shape); }

std::vector<Type> Broadcast::infer(const Values& inputs) const {
  INGOT_ASSERT(inputs[0].shape().size() == shape.size());
  return {{inputs[0].dtype(), shape}};
}

Arrays Broadcast::evaluate(const Evaluation& evaluation) const {
  Array result = evaluation.inputs[0];
  for (int axis = 0; axis < result.rank(); ++axis) {
    if (result.shape[axis] == 1) result.strides[axis] = 0;
  }
  result.shape = evaluation.output_shape();
  return {result};
}

Value Broadcast::apply_to_leading(Value input, int trailing) const {
  return input.graph().emit(Broadcast(with_trailing(shape, input, trailing)), {input});
}

std::optional<OperandAxes> Broadcast::independent_along(const Node& node, int axis) const {
  return OperandAxes{node.inputs[0].dim(axis) == shape[axis] ? axis : kWhole};
}

std::optional<OperandAxes> Slice::independent_along(const Node& node, int along) const {
  return along_all_but(axis, node, along);
}

std::string Slice::attributes() const {
  return fmt::format("axis={} start={} size={} step={}", axis, start, size, step);
}
std::optional<Layout> Slice::apply(const Layout& input) const {
  return input.sliced(axis, start, size, step);
}
Value Slice::apply_to_leading(Value input, int /*trailing*/) const {
  return input.graph().emit(*this, {input});
}

std::vector<Type> Slice::infer(const Values& inputs) const {
  Type type = inputs[0].type();
  type.shape[axis] = size;
  return {type};
}

Arrays Slice::evaluate(const Evaluation& evaluation) const {
  const auto& symbols = evaluation.symbols;
  return {evaluation.inputs[0].sliced(axis, start.evaluate(symbols), size.evaluate(symbols),
                                      step.evaluate(symbols))};
}

std::optional<OperandAxes> Concat::independent_along(const Node& node, int along) const {
  return along_all_but(axis, node, along);
}

std::string Concat::attributes() const { return fmt::format("axis={}", axis); }

std::vector<Type> Concat::infer(const Values& inputs) const {
  Type type = inputs[0].type();
  for (size_t i = 1; i < inputs.size(); ++i) type.shape[axis] = type.shape[axis] + inputs[i].dim(axis);
  return {type};
}

Arrays Concat::evaluate(const Evaluation& evaluation) const {
  const Array result = Array::allocate(evaluation.inputs[0].dtype, evaluation.output_shape());
  std::int64_t start = 0;
  for (const Array& part : evaluation.inputs) {
    copy_elements(part, result.sliced(axis, start, part.shape[axis]));
    start += part.shape[axis];
  }
  return {result};
}

ViewChain::ViewChain(Value value) : root(value) {
  for (; root.node->is(Form::view); root = root.node->inputs[0]) views.push_back(root.node);
  std::reverse(views.begin(), views.end());
}

std::optional<Layout> ViewChain::apply(Layout layout) const {
  std::optional<Layout> result = std::move(layout);
  for (const Node* view : views) {
    if (result) result = view_of(*view).apply(*result);
  }
  return result;
}

bool ViewChain::is_invertible() const {
  return std::ranges::all_of(views, [](const Node* view) { return view->traits.rearranges; });
}

bool ViewChain::repeats() const {
  return std::ranges::any_of(views, [](const Node* view) { return view->traits.repeats; });
}

bool ViewChain::takes_part() const {
  return std::ranges::any_of(views, [](const Node* view) { return view->as<Slice>() != nullptr; });
}

}  // namespace ingot
