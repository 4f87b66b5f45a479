// Programs compute in f32 whatever is stored, so reduced precision is only a choice of storage. A tensor is
// narrowed if it comes from or goes to a product, unless something says that it may leave the narrow range.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <unordered_set>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/ops/attention.h"
#include "ir/ops/composites.h"
#include "ir/ops/map.h"
#include "ir/ops/quantized.h"
#include "ir/ops/sources.h"
#include "passes/passes.h"
#include "passes/quantize/quantization.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// Beyond this, a constant is a mask's fill, or a table of positions, rather than a trained weight.
constexpr double kLargestOrdinary = 256;
constexpr double kLargestLiteral = 1e4;
// Smaller constants are not worth their rounding.
constexpr std::int64_t kLargeConstant = 16384;

double largest_magnitude(Value constant, int levels = 2) {
  const Value root = ViewChain(constant).root;
  if (producer<Concat>(root) != nullptr && levels > 0) {
    double largest = 0;
    for (const Value part : root.node->inputs)
      largest = std::max(largest, largest_magnitude(part, levels - 1));
    return largest;
  }
  Array elements = evaluate_constant(root).converted(DType::f32);
  if (!elements.is_dense()) elements = elements.dense();
  // Magnitudes order as their bits do, with NaN on top.
  std::uint32_t largest = 0;
  for (std::int64_t i = 0, count = elements.count(); i < count; ++i) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, elements.data + i * sizeof bits, sizeof bits);
    largest = std::max(largest, bits & 0x7fffffffU);
  }
  return std::bit_cast<float>(std::min(largest, 0x7f800000U));
}

const Program* program_of(const Node& node) {
  return node.op->region() != nullptr ? &node.op->region()->program : nullptr;
}
bool is_matrix_operand(const Node& node, int input) {
  return is_multiplied(node.role(input)) || (node.role(input) == Role::alike && node.is(Form::kernel));
}

// Whether the result is of a kind that leaves the range of f16, or needs more than its digits.
bool may_be_vast(const Node& node) {
  const Program* program = program_of(node);
  if (program == nullptr) return false;
  std::vector<bool> vast;
  for (const Instruction& at : program->code) {
    const bool inherits =
        std::any_of(at.args.begin(), at.args.end(), [&](int argument) { return vast[argument]; });
    switch (at.op) {
      case ScalarOp::literal:
        vast.push_back(is_float(at.type) && std::abs(at.real) >= kLargestLiteral && std::isfinite(at.real));
        break;
      case ScalarOp::cast:
        vast.push_back(bit_width(program->code[at.args[0]].type) > 8 &&
                       (inherits || !is_float(program->code[at.args[0]].type)));
        break;
      case ScalarOp::exp:
      case ScalarOp::pow:
      case ScalarOp::reduce_sum:
      case ScalarOp::reduce_prod: vast.push_back(true); break;
      // Sums of codes are vast until they are scaled.
      case ScalarOp::mul:
        vast.push_back(at.args[0] == at.args[1] || (inherits && !multiplies_codes(node)));
        break;
      // A quotient by something vast is a normalisation; the curves are bounded.
      case ScalarOp::div: vast.push_back(vast[at.args[0]] && !vast[at.args[1]]); break;
      case ScalarOp::load:
      case ScalarOp::sigmoid:
      case ScalarOp::tanh:
      case ScalarOp::erf:
      case ScalarOp::log:
      case ScalarOp::log1p:
      case ScalarOp::sin:
      case ScalarOp::cos: vast.push_back(false); break;
      default: vast.push_back(inherits && at.type != DType::boolean);
    }
  }
  return vast.back();
}

Value store_as(Value value, DType type) {
  if (value.dtype() == type) return value;
  const auto convert = [&](Value x) {
    return x.graph().emit(Map(x.shape(), Program::copy(type), type), {x});
  };
  // Before the views, unless they take only a part of what is computed at run time.
  const ViewChain chain(value);
  const auto slices = [](const Node* view) { return view->as<Slice>() != nullptr; };
  const auto repeats = [](const Node* view) { return view->as<Broadcast>() != nullptr; };
  const bool takes_part = std::any_of(chain.views.begin(), chain.views.end(), slices) &&
                          std::none_of(chain.views.begin(), chain.views.end(), repeats);
  return takes_part && !chain.root.is_constant() ? convert(value) : apply_views(chain, convert(chain.root));
}

class PrecisionChoice {
 public:
  PrecisionChoice(const Graph& graph, DType narrow, const NodePredicate& keeps_f32) : uses_(graph) {
    const std::vector<const Node*> nodes = graph.nodes();
    for (const Node* node : nodes) {
      if (!node->traits.is_product || node->constant || node->inputs[0].dtype() != DType::f32 ||
          keeps_f32(*node))
        continue;
      bool weights_fit = true;
      for (int i = 0; i < std::ssize(node->inputs); ++i) {
        const Value root = ViewChain(node->inputs[i]).root;
        if (is_matrix_operand(*node, i) && root.is_constant())
          weights_fit = weights_fit && largest_magnitude(root) <= largest_finite(narrow);
      }
      if (weights_fit) narrow_products_.insert(node);
    }
    // The last first, since a chain of them may be too long to follow by recursion.
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
      if ((*node)->as<Concat>() != nullptr) survey((*node)->output(), concat_readers_[*node]);
    }
    for (const Node* node : nodes) {
      if (node->constant || node->is(Form::view) || node->types.empty() || keeps_f32(*node)) continue;
      if (node->types[0].dtype == DType::f32 && should_narrow(*node)) narrow_results_.insert(node);
    }
  }

  bool computes_narrow(const Node& node) const { return narrow_products_.contains(&node); }
  bool stores_narrow(const Node& node) const { return narrow_results_.contains(&node); }

 private:
  struct Readers {
    bool some_product = false;
    bool all_products = true;
    bool needs_f32 = false;
  };

  // A Concat stands for its own readers.
  void survey(Value value, Readers& readers) const {
    for (const Use& use : uses_.through_views(value)) {
      if (use.node != nullptr && use.node->is(Form::placed)) {
        survey_concat(*use.node, readers);
        continue;
      }
      const bool multiplies =
          use.node != nullptr && computes_narrow(*use.node) && is_matrix_operand(*use.node, use.input);
      const bool takes_any = use.node != nullptr &&
                             (use.node->as<Pool>() != nullptr ||
                              (program_of(*use.node) != nullptr && !is_matrix_operand(*use.node, use.input)));
      // What bears rounding to codes bears a narrow type.
      const bool quantizes =
          takes_any && use.node->as<Map>() != nullptr && quantized_input(*use.node) == use.input;
      readers.some_product = readers.some_product || multiplies || quantizes;
      readers.all_products = readers.all_products && multiplies;
      readers.needs_f32 = readers.needs_f32 || (!multiplies && !takes_any);
    }
  }

  void survey_concat(const Node& concat, Readers& readers) const {
    const Readers& own = concat_readers_.at(&concat);
    readers = {readers.some_product || own.some_product, readers.all_products && own.all_products,
               readers.needs_f32 || own.needs_f32};
  }

  bool is_narrow(Value input) const {
    const Value root = ViewChain(input).root;
    return stores_narrow(*root.node) ||
           (!root.is_constant() && is_float(root.dtype()) && size_of(root.dtype()) == 2);
  }

  bool should_narrow(const Node& node) const {
    const bool reads_narrow =
        std::any_of(node.inputs.begin(), node.inputs.end(), [&](Value input) { return is_narrow(input); });
    if (node.as<Pool>() != nullptr) return reads_narrow;
    if (node.traits.is_product && node.as<Fused>() == nullptr && node.as<MatMul>() == nullptr &&
        node.as<Conv>() == nullptr && node.as<PackedMatMul>() == nullptr) {
      return computes_narrow(node);
    }
    if (program_of(node) == nullptr && !node.traits.is_product && !node.is(Form::placed)) return false;
    if (multiplies_codes(node) ? node.as<Fused>() == nullptr
                               : node.traits.is_product && !computes_narrow(node))
      return false;

    Readers readers;
    survey(node.output(), readers);
    if (readers.some_product && readers.all_products) return true;
    if (readers.needs_f32) return false;
    if (readers.some_product) return true;
    if (node.is(Form::placed)) {
      return std::all_of(node.inputs.begin(), node.inputs.end(),
                         [&](Value input) { return is_narrow(input); });
    }
    const bool is_statistic = node.as<Map>() != nullptr && node.as<Map>()->one_per_row();
    return (node.traits.is_product || reads_narrow) && !is_statistic && !may_be_vast(node) &&
           !reads_vast_tensor(node);
  }

  // A wide tensor computed at run time stayed wide for a reason, and a constant can be looked at.
  bool reads_vast_tensor(const Node& node) const {
    for (int i = 0; i < std::ssize(node.inputs); ++i) {
      const Value root = ViewChain(node.inputs[i]).root;
      if (is_matrix_operand(node, i) || root.dtype() != DType::f32 || is_narrow(root)) continue;
      if (root.is_constant() ? largest_magnitude(root) >= kLargestLiteral : may_be_vast(*root.node))
        return true;
    }
    return false;
  }

  Uses uses_;
  std::unordered_set<const Node*> narrow_products_;
  std::unordered_set<const Node*> narrow_results_;
  std::unordered_map<const Node*, Readers> concat_readers_;
};

bool is_large_weight(Value input) {
  const Value root = ViewChain(input).root;
  return root.is_constant() && !root.node->generated && root.dtype() == DType::f32 &&
         product(root.shape()).value() >= kLargeConstant && largest_magnitude(root) <= kLargestOrdinary;
}

}  // namespace

void assign_precision(Graph& graph, DType narrow, const NodePredicate& keeps_f32) {
  const PrecisionChoice choice(graph, narrow, keeps_f32);
  std::vector<DType> output_types;
  for (const NamedValue& output : graph.outputs) output_types.push_back(output.value.dtype());

  rewrite(graph, [&](const Node& node, Values inputs) -> Values {
    if (node.constant || node.is(Form::view) || node.as<Input>() != nullptr) return {};
    const bool narrow_result = choice.stores_narrow(node);
    const bool narrow_operands = node.traits.is_product ? choice.computes_narrow(node) : narrow_result;
    for (int i = 0; i < std::ssize(inputs); ++i) {
      const DType declared = node.inputs[i].dtype();
      if (is_matrix_operand(node, i) || node.is(Form::placed)) {
        inputs[i] = store_as(inputs[i], narrow_operands ? narrow : declared);
      } else if (program_of(node) == nullptr || (anchor_as<PackedMatMul>(node) != nullptr && i < 4)) {
        inputs[i] = store_as(inputs[i], declared);
      } else if (!keeps_f32(node) && is_large_weight(inputs[i])) {
        inputs[i] = store_as(inputs[i], narrow);
      }
    }

    if (narrow_result && node.op->region() != nullptr) {
      Region region = *node.op->region();
      region.stores.front().dtype = narrow;
      return graph.add(node.op->with_region(region), inputs);
    }
    if (narrow_operands && !narrow_result && node.as<Fused>() == nullptr) {
      const Program keep_sums{{{.op = ScalarOp::accumulator, .type = DType::f32}}};
      return {
          graph.emit(Fused(node.op, static_cast<int>(inputs.size()), Region(keep_sums, DType::f32)), inputs)};
    }
    if (node.types.empty()) return {};  // A read-back takes integers.
    return graph.add(node.op, inputs);
  });
  for (size_t i = 0; i < output_types.size(); ++i)
    graph.outputs[i].value = store_as(graph.outputs[i].value, output_types[i]);
}

}  // namespace ingot
