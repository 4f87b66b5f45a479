// Operations that move no data: each is arithmetic on a layout. Concat is placement.
#pragma once

#include "ir/graph.h"
#include "shape/layout.h"

namespace ingot {

struct View : Op {
  // The result's layout, given the input's; nothing where strides cannot express it.
  virtual std::optional<Layout> apply(const Layout& input) const = 0;
  // The same view of the leading axes of a tensor that has `trailing` further ones.
  virtual Value apply_to_leading(Value input, int trailing) const = 0;
  // If it rearranges: the view that leads back to an input of that shape.
  virtual std::shared_ptr<const View> inverted(const Dims& /*input*/) const { return nullptr; }

  Traits traits() const override { return {.form = Form::view, .picks_elements = true}; }
};

struct Reshape final : View {
  explicit Reshape(Dims shape) : shape(std::move(shape)) {}
  Dims shape;

  std::string_view name() const override { return "reshape"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  std::optional<Layout> apply(const Layout& input) const override;
  Value apply_to_leading(Value input, int trailing) const override;

  Traits traits() const override { return {.form = Form::view, .picks_elements = true, .rearranges = true}; }
  std::shared_ptr<const View> inverted(const Dims& input) const override {
    return std::make_shared<Reshape>(input);
  }
};

// Axis i of the result is axis order[i] of the input.
struct Transpose final : View {
  explicit Transpose(AxisOrder order) : order(std::move(order)) {}
  AxisOrder order;

  std::string_view name() const override { return "transpose"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  std::optional<Layout> apply(const Layout& input) const override;
  Value apply_to_leading(Value input, int trailing) const override;

  Traits traits() const override { return {.form = Form::view, .picks_elements = true, .rearranges = true}; }
  std::shared_ptr<const View> inverted(const Dims& /*input*/) const override {
    return std::make_shared<Transpose>(inverse(order));
  }

  std::optional<OperandAxes> independent_along(const Node& /*node*/, int axis) const override {
    return OperandAxes{order[axis]};
  }
};

// To a shape of the same rank. Each input size is the result's or 1, possibly known only at run time.
struct Broadcast final : View {
  explicit Broadcast(Dims shape) : shape(std::move(shape)) {}
  Dims shape;

  std::string_view name() const override { return "broadcast"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  std::optional<Layout> apply(const Layout& input) const override;
  Value apply_to_leading(Value input, int trailing) const override;

  Traits traits() const override { return {.form = Form::view, .picks_elements = true, .repeats = true}; }
  std::optional<OperandAxes> independent_along(const Node& node, int axis) const override;
};

// Elements start, start + step, ... of one axis: `size` of them, all within the input.
struct Slice final : View {
  Slice(int axis, Dim start, Dim size, Dim step)
      : axis(axis), start(std::move(start)), size(std::move(size)), step(std::move(step)) {}
  int axis;
  Dim start;
  Dim size;
  Dim step;

  std::string_view name() const override { return "slice"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  bool varies() const override { return !start.is_constant() || !step.is_constant(); }
  std::optional<Layout> apply(const Layout& input) const override;
  Value apply_to_leading(Value input, int trailing) const override;

  Dims sizes_used() const override { return {start, step}; }
  std::optional<OperandAxes> independent_along(const Node& node, int axis) const override;
};

// Its input, but not constant: what is computed from it is computed by each run, and not stored.
struct AtRunTime final : View {
  std::string_view name() const override { return "at_run_time"; }
  std::vector<Type> infer(const Values& inputs) const override { return {inputs[0].type()}; }
  Arrays evaluate(const Evaluation& evaluation) const override { return evaluation.inputs; }
  bool varies() const override { return true; }
  std::optional<Layout> apply(const Layout& input) const override { return input; }
  Value apply_to_leading(Value input, int /*trailing*/) const override {
    return input.graph().emit(*this, {input});
  }
};

struct Concat final : Op {
  explicit Concat(int axis) : axis(axis) {}
  int axis;

  std::string_view name() const override { return "concat"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;

  Traits traits() const override {
    return {.form = Form::placed, .layouts = Layouts::any, .picks_elements = true};
  }
  Role role(const Node& /*node*/, int /*operand*/) const override { return Role::alike; }
  std::optional<OperandAxes> independent_along(const Node& node, int axis) const override;
};

// The operation of a node whose Form is `view`.
inline const View& view_of(const Node& node) { return static_cast<const View&>(*node.op); }

// A value as a chain of views, in the order in which they apply, of one that is not a view.
struct ViewChain {
  explicit ViewChain(Value value);
  Value root;
  std::vector<const Node*> views;

  // The layout of the value, given the root's.
  std::optional<Layout> apply(Layout layout) const;
  // Whether the value has every element of the root once.
  bool is_invertible() const;
  // Whether the value may have some element many times, and whether it may lack some.
  bool repeats() const;
  bool takes_part() const;
};

}  // namespace ingot
