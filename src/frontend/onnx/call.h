// One ONNX node, as the function that lowers its operator sees it.
#pragma once

#include <set>

#include "base/dtype.h"
#include "base/error.h"
#include "frontend/onnx/format/model.h"
#include "frontend/onnx/item.h"
#include "frontend/onnx/shape_values.h"
#include "ingot/network.h"
#include "ir/build.h"

namespace ingot::onnx {

class Scope;

constexpr int kAppliedOpset = 24;

// Whatever an operator returns, as a list of its outputs.
struct Results {
  // NOLINTBEGIN(google-explicit-constructor)
  Results(Value value);
  Results(const Values& values);
  Results(std::initializer_list<Value> values);
  Results(Sequence sequence);
  Results(Items items);
  // NOLINTEND(google-explicit-constructor)
  Items items;
};

// It notes which inputs and attributes are read. One that the operator never reads is an error.
class Call {
 public:
  Call(Scope& scope, const NodeProto& node);
  // Runs the node's operator.
  Items lower();

  Scope& scope() const { return scope_; }
  Graph& graph() const;
  // The version of the node's domain.
  int opset() const;

  int input_count() const { return static_cast<int>(node_.inputs.size()); }
  bool has_input(int index) const;
  Value input(int index);
  // It must have that many axes, or at least that many.
  Value input_of_rank(int index, int rank);
  Value input_of_min_rank(int index, int rank);
  // Null if it is left out.
  Value optional_input(int index);
  Values inputs();
  Item item(int index);
  Sequence sequence(int index);
  // For an input that cannot change the result.
  void ignore_input(int index);

  // An input's elements as expressions; see dims_in and sizes_in.
  Dims dims(int index);
  Dims sizes(int index);
  Dim dim(int index);
  // An input that decides a rank or an axis; see NotConstant.
  Sizes constant_integers(int index);
  std::int64_t constant_integer(int index);
  std::int64_t constant_size(const Dim& size, std::string_view what) const;

  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool wants_output(int index) const;

  // An attribute without a fallback is required.
  bool has(std::string_view name) const;
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false);
  double real(std::string_view name, std::optional<double> fallback = {});
  std::string_view text(std::string_view name, std::optional<std::string_view> fallback = {});
  // One of `choices`, of which the first is the fallback.
  std::string_view choice(std::string_view name, std::initializer_list<std::string_view> choices);
  // The attribute "axis", counted from the front.
  int axis(int rank, std::optional<std::int64_t> fallback = {});
  DType dtype(std::string_view name, std::optional<DType> fallback = {});
  // A list that is left out is empty.
  Sizes integers(std::string_view name);
  std::vector<double> reals(std::string_view name);
  Names texts(std::string_view name);
  Array tensor(std::string_view name);
  const GraphProto& subgraph(std::string_view name);
  // For an attribute that cannot change the result, such as a hint or one that only training reads.
  void ignore(std::string_view name);

  // For an operator that is defined by others, as they are in kAppliedOpset. A null input is left out.
  // `apply` gives the other only `attributes`. `delegate` also hands it those that have not been read.
  Value apply(std::string_view op, const Values& inputs, const ingot::Attributes& attributes = {});
  Values apply(std::string_view op, const Values& inputs, const ingot::Attributes& attributes, int outputs);
  Values delegate(std::string_view op, const Values& inputs, const ingot::Attributes& attributes = {});

 private:
  Values lower_other(const NetworkNode& other, const Values& inputs, bool takes_unread);
  const AttributeProto* find(std::string_view name);
  Results lower_custom();
  void check_all_read() const;

  Scope& scope_;
  const NodeProto& node_;
  std::map<std::string_view, const AttributeProto*> attributes_;
  std::set<std::string_view> read_attributes_;
  std::vector<bool> read_inputs_;
};

}  // namespace ingot::onnx
