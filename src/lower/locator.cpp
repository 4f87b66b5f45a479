#include "lower/locator.h"

#include <algorithm>

#include "base/error.h"
#include "ir/build.h"
#include "ir/ops/sources.h"

namespace ingot {
namespace {

Value stored_as(Value constant, const Layout& layout) {
  AxisOrder order = layout.order();
  Value stored = transpose(constant, order);
  std::erase_if(order, [&](int axis) { return layout.shape[axis] == 1; });
  if (order.empty() || product(layout.shape) == 0) return stored;
  // As [rows, pitch], where a row is one element if the innermost axis, of size 1, is the padded one.
  const bool has_rows = layout.strides[order.back()] == 1;
  if (has_rows && order.size() == 1) return stored;
  const Dim length = has_rows ? layout.shape[order.back()] : 1;
  stored = reshape(stored, {floor_div(product(layout.shape), length), length});
  return pad_to(stored, 1, layout.strides[order[order.size() - (has_rows ? 2 : 1)]]);
}

std::optional<Layout> layout_before(const Node& view, const Layout& after) {
  return view_of(view).inverted(view.inputs[0].shape())->apply(after);
}

}  // namespace

Operand Locator::locate(Value value) {
  if (const auto found = homes_.find(value); found != homes_.end()) return found->second;
  Operand operand{.dtype = value.dtype(), .layout = Layout::dense(value.shape())};
  if (value.node->is(Form::view)) {
    operand = apply_view(view_of(*value.node), value.node->inputs[0]);
  } else if (producer<Iota>(value) != nullptr) {
    operand.is_iota = true;
  } else {
    operand.stored = value;
  }
  operand.constant = value.is_constant() ? value : Value();
  return homes_[value] = operand;
}

Operand Locator::apply_view(const View& view, Value source) {
  Operand operand = locate(source);
  std::optional<Layout> layout = view.apply(operand.layout);
  if (!layout) {
    // A broadcast may be vast. What it repeats is not, and in row-major order it usually has strides.
    const ViewChain chain(source);
    const auto repeat = std::find_if(chain.views.begin(), chain.views.end(),
                                     [](const Node* at) { return at->traits.repeats; });
    if (repeat != chain.views.end()) {
      const Value repeated = (*repeat)->inputs[0];
      ViewChain rest = chain;
      rest.views.assign(repeat, chain.views.end());
      if (const std::optional<Layout> before = rest.apply(Layout::dense(repeated.shape())))
        layout = view.apply(*before);
      if (layout) source = repeated;
    }
    operand = relaid(source, Layout::dense(source.shape()));
    if (!layout) layout = view.apply(operand.layout);
  }
  INGOT_ASSERT(layout.has_value());
  operand.layout = *layout;
  return operand;
}

// The value in a dense layout, which may be padded.
Operand Locator::relaid(Value value, const Layout& layout) {
  for (const Operand& copy : copies_[value]) {
    if (copy.layout == layout) return copy;
  }
  Operand operand{
      .dtype = value.dtype(), .layout = layout, .constant = value.is_constant() ? value : Value()};
  if (value.is_constant()) {
    operand.stored = stored_as(value, layout);
  } else {
    operand = add_temporary(block_, value.dtype(), layout);
    copy_(locate(value), operand);
  }
  copies_[value].push_back(operand);
  return operand;
}

Operand Locator::dense(Value value) {
  const Operand operand = locate(value);
  // Nested blocks, like the main one, count on aligned inputs.
  const bool fits = !operand.is_iota && operand.layout.is_dense() && operand.layout.offset == 0;
  return fits ? operand : relaid(value, Layout::dense(value.shape()));
}

Operand Locator::readable(const Node& node, int index) {
  const Value input = node.inputs[index];
  if (node.traits.layouts == Layouts::dense) return dense(input);
  if (is_read_by_program(node.role(index))) return locate(input);
  const Layout natural = natural_input_layout(backend_, node, index);
  const auto can_read = [&](const Operand& operand) {
    return !operand.is_iota && backend_.family_of(node)->can_read(node, index, operand);
  };
  // A copy that a reshape needs anyway can give the kernel its layout, and save it a second one.
  const std::optional<Layout> copied = layout_after_copy(input, natural);
  if (copied && !can_read({.dtype = input.dtype(), .layout = *copied})) {
    const Operand place = add_temporary(block_, input.dtype(), natural);
    deliver(input, place);
    return homes_[input] = place;
  }
  const Operand operand = locate(input);
  return can_read(operand) ? operand : relaid(input, natural);
}

// Where `locate` would put the value, if it would copy it for a view that `deliver` can undo in `place`.
std::optional<Layout> Locator::layout_after_copy(Value value, Layout place) {
  std::vector<const Node*> views;
  for (; is_pending_view(value); value = value.node->inputs[0]) {
    const std::optional<Layout> before = layout_before(*value.node, place);
    if (!before) break;
    views.insert(views.begin(), value.node);
    place = *before;
  }
  Layout layout = locate(value).layout;
  bool is_copied = false;
  for (const Node* view : views) {
    const std::optional<Layout> after = view_of(*view).apply(layout);
    is_copied = is_copied || !after;
    layout = after.value_or(Layout::dense(view->output().shape()));
  }
  return is_copied ? std::optional(layout) : std::nullopt;
}

bool Locator::is_pending_view(Value value) const {
  return value.node->traits.rearranges && !value.is_constant() && !homes_.contains(value);
}

void Locator::deliver(Value value, Operand place) {
  // A reshape may need a copy of its own, so it is the place that is reshaped.
  while (is_pending_view(value)) {
    const std::optional<Layout> layout = layout_before(*value.node, place.layout);
    if (!layout) break;
    value = value.node->inputs[0];
    place.layout = *layout;
  }
  const Operand found = locate(value);
  const bool in_place =
      !found.is_iota && !found.stored && found.buffer == place.buffer && found.layout == place.layout;
  if (!in_place) copy_(found, place);
}

}  // namespace ingot
