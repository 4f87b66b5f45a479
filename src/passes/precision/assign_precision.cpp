// Gives the graph the types that PrecisionChoice has chosen.

#include "ir/ops/map.h"
#include "passes/passes.h"
#include "passes/precision/precision_choice.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

Value store_as(Value value, DType type) {
  if (value.dtype() == type) return value;
  const auto convert = [&](Value x) {
    return x.graph().emit(Map(x.shape(), Program::copy(type), type), {x});
  };
  // Before the views, unless they take only a part of what is computed at run time.
  const ViewChain chain(value);
  const bool takes_part = chain.takes_part() && !chain.repeats() && !chain.root.is_constant();
  return takes_part ? convert(value) : apply_views(chain, convert(chain.root));
}

// A product's sums are f32, and only an epilogue can store them in another type than its operands have.
Fused with_epilogue(const Node& product) {
  if (const auto* fused = product.as<Fused>()) return *fused;
  const Program keep_sums{{{.op = ScalarOp::accumulator, .type = DType::f32}}};
  return {product.op, static_cast<int>(product.inputs.size()), Region(keep_sums, DType::f32)};
}

class Narrowing {
 public:
  Narrowing(const Graph& graph, DType narrow, const NodePredicate& keeps_f32)
      : choice_(graph, narrow, keeps_f32), narrow_(narrow), keeps_f32_(keeps_f32) {}

  const PrecisionChoice& choice() const { return choice_; }

  Values apply(const Node& node, Values inputs) const {
    if (node.constant || node.is(Form::view) || node.is(Form::given)) return {};
    for (int i = 0; i < std::ssize(inputs); ++i)
      inputs[i] = store_as(inputs[i], operand_type(node, i, inputs[i]));
    return node.graph->add(operation_for(node), inputs);
  }

 private:
  DType operand_type(const Node& node, int operand, Value now) const {
    const Role role = node.role(operand);
    const DType declared = node.inputs[operand].dtype();
    if (is_multiplied(role)) return choice_.computes_narrow(node) ? narrow_ : declared;
    if (role == Role::alike) return choice_.stores_narrow(node) ? narrow_ : declared;
    if (role == Role::exact) return declared;
    return !keeps_f32_(node) && choice_.is_large_weight(now) ? narrow_ : now.dtype();
  }

  std::shared_ptr<const Op> operation_for(const Node& node) const {
    const bool is_narrow = choice_.stores_narrow(node);
    const bool rounds_operands = choice_.why_wide(node) == Wide::for_range;
    const bool has_sums =
        node.traits.is_product && (node.traits.takes_epilogue || node.op->region() != nullptr);
    if (has_sums && (rounds_operands || is_narrow != choice_.computes_narrow(node))) {
      Fused fused = with_epilogue(node);
      fused.rounds_operands = rounds_operands;
      if (is_narrow) fused.epilogue.stores.front().dtype = narrow_;
      return std::make_shared<Fused>(std::move(fused));
    }
    if (!is_narrow || node.op->region() == nullptr) return node.op;
    Region region = *node.op->region();
    region.stores.front().dtype = narrow_;
    return node.op->with_region(region);
  }

  PrecisionChoice choice_;
  DType narrow_;
  const NodePredicate& keeps_f32_;
};

void explain_wide_products(const Graph& graph, const PrecisionChoice& choice, Reasons& reasons) {
  for (const Node* node : graph.nodes()) {
    if (choice.why_wide(*node) == Wide::for_range)
      explain(*node, "an operand may be too large for 16 bits", reasons);
    if (choice.why_wide(*node) == Wide::for_digits)
      explain(*node, "an operand needs more digits than 16 bits have", reasons);
  }
}

}  // namespace

void assign_precision(Graph& graph, DType narrow, const NodePredicate& keeps_f32, Reasons& reasons) {
  const Narrowing narrowing(graph, narrow, keeps_f32);
  explain_wide_products(graph, narrowing.choice(), reasons);
  std::vector<DType> output_types;
  for (const NamedValue& output : graph.outputs) output_types.push_back(output.value.dtype());
  rewrite(graph, [&](const Node& node, const Values& inputs) { return narrowing.apply(node, inputs); });
  for (size_t i = 0; i < output_types.size(); ++i)
    graph.outputs[i].value = store_as(graph.outputs[i].value, output_types[i]);
}

}  // namespace ingot
