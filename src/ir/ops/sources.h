// Operations without inputs.
#pragma once

#include <optional>

#include "ir/graph.h"

namespace ingot {

struct Input final : Op {
  Input(int position, Type type) : position(position), type(std::move(type)) {}
  int position;
  Type type;

  std::string_view name() const override { return "input"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  bool varies() const override { return true; }

  Traits traits() const override { return {.form = Form::given}; }
};

struct Constant final : Op {
  explicit Constant(Array array, std::string initializer = {})
      : array(std::move(array)), initializer(std::move(initializer)) {}
  Array array;
  std::string initializer;  // Its name in the source model, if it is one of the main graph's.

  std::string_view name() const override { return "constant"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;

  Traits traits() const override { return {.form = Form::given}; }
};

// A small tensor of integers or bools whose elements are expressions: a shape, or what is made of one.
struct DimTensor final : Op {
  DimTensor(DType dtype, Sizes shape, Dims elements)
      : dtype(dtype), shape(std::move(shape)), elements(std::move(elements)) {}
  DType dtype;
  Sizes shape;
  Dims elements;

  std::string_view name() const override { return "dims"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;
  // The same tensor as a Map of `size` instructions.
  Value expand_in(Graph& graph) const;
  bool varies() const override { return true; }

  Dims sizes_used() const override { return elements; }
};

// The two u32 words that a run's random numbers come from. They differ from run to run; the reference
// evaluator's are zeros.
struct Seed final : Op {
  std::string_view name() const override { return "seed"; }
  std::vector<Type> infer(const Values& /*inputs*/) const override { return {{DType::u32, {2}}}; }
  Arrays evaluate(const Evaluation& /*evaluation*/) const override { return {Array::zeros(DType::u32, {2})}; }
  bool varies() const override { return true; }

  Traits traits() const override { return {.layouts = Layouts::dense}; }
};

// 0, 1, ..., count - 1, as i32 or i64. A Map reads it, through any views, without its being stored.
struct Iota final : Op {
  Iota(Dim count, DType dtype) : count(std::move(count)), dtype(dtype) {}
  Dim count;
  DType dtype;

  std::string_view name() const override { return "iota"; }
  std::string attributes() const override;
  std::vector<Type> infer(const Values& inputs) const override;
  Arrays evaluate(const Evaluation& evaluation) const override;

  Traits traits() const override { return {.form = Form::given}; }
};

}  // namespace ingot
