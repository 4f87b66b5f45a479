#include "passes/precision/precision_choice.h"

#include <algorithm>
#include <cmath>

#include "base/dtype.h"
#include "ir/ops/map.h"
#include "ir/ops/products.h"
#include "passes/quantize/quantization.h"

namespace ingot {
namespace {

// For inputs that are larger than ordinary, and for elements that pass the typical size of their channel.
constexpr double kHeadroom = 64;
// A spike is already the worst case, but for a norm's uneven scales.
constexpr double kHeadroomOfSpike = 2;
// Beyond these, a constant is a table of positions or a mask's fill, rather than a trained weight.
constexpr double kLargestOrdinary = 256;
constexpr double kLargestLiteral = 1e4;
// Smaller constants are not worth their rounding.
constexpr std::int64_t kLargeConstant = 16384;

// Whether the result is of a kind that has no ordinary size: a power, a sum, a count or a fill.
bool is_unbounded(const Node& node) {
  if (node.op->region() == nullptr) return false;
  const Program* program = &node.op->region()->program;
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

// Whether a region's input becomes a position to sample at or, with `or_an_angle`, the argument of a sine.
bool takes_as_position(const Node& reader, int input, bool or_an_angle) {
  if (reader.op->region() == nullptr || reader.role(input) != Role::element) return false;
  const Program& program = reader.op->region()->program;
  std::vector<int> positions;
  for (const Instruction& at : program.code) {
    const bool is_angle = at.op == ScalarOp::sin || at.op == ScalarOp::cos || at.op == ScalarOp::tan;
    const bool is_index = at.op == ScalarOp::load && !at.args.empty();
    if (is_index || at.op == ScalarOp::floor || (is_angle && or_an_angle))
      positions.insert(positions.end(), at.args.begin(), at.args.end());
  }
  const std::vector<bool> needed = program.needed_for(positions);
  const auto own_input = input - static_cast<int>(reader.inputs.size() - region_inputs(reader).size());
  for (int i = 0; i <= program.result(); ++i) {
    if (needed[i] && program.code[i].op == ScalarOp::load && program.code[i].input == own_input) return true;
  }
  return false;
}

// Whether its result has the type of its operands, whatever that is.
bool follows_operands(const Node& node) {
  return node.is(Form::kernel) && node.op->region() == nullptr && !node.traits.takes_epilogue;
}

}  // namespace

PrecisionChoice::PrecisionChoice(const Graph& graph, DType narrow, const NodePredicate& keeps_f32)
    : narrow_(narrow), uses_(graph), weights_(graph), magnitudes_(graph, weights_) {
  std::vector<const Node*> nodes = graph.nodes();
  std::erase_if(nodes, [](const Node* node) {
    return node->constant || !(node->is(Form::kernel) || node->is(Form::placed));
  });
  for (const Node* node : nodes) {
    if (!node->traits.is_product || node->inputs[0].dtype() != DType::f32) continue;
    if (const std::optional<Wide> reason = keeps_f32(*node) ? Wide::by_request : objection_to(*node)) {
      wide_products_[node] = *reason;
    } else {
      narrow_products_.insert(node);
    }
  }
  // The last first, since a chain of them may be too long to follow by recursion.
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if ((*node)->is(Form::placed)) concat_readers_[*node] = readers_of((*node)->output());
  }
  for (const Node* node : nodes) {
    if (node->types[0].dtype == DType::f32 && !keeps_f32(*node) && should_narrow(*node))
      narrow_results_.insert(node);
  }
}

std::optional<Wide> PrecisionChoice::why_wide(const Node& product) const {
  const auto found = wide_products_.find(&product);
  return found != wide_products_.end() ? std::optional(found->second) : std::nullopt;
}

bool PrecisionChoice::is_large_weight(Value input) const {
  const Value root = ViewChain(input).root;
  return root.is_constant() && !root.node->generated && root.dtype() == DType::f32 &&
         product(root.shape()).value() >= kLargeConstant &&
         weights_.size_of(root).largest <= kLargestOrdinary;
}

bool PrecisionChoice::may_overflow(Value value) const {
  const Magnitude magnitude = magnitudes_.of(value);
  return std::max(magnitude.peak * kHeadroom, magnitude.spike * kHeadroomOfSpike) > largest_finite(narrow_);
}

bool PrecisionChoice::derives_from_positions(Value value) const {
  const Magnitude magnitude = magnitudes_.of(value);
  return magnitude.counts && !magnitude.is_feature;
}

std::optional<Wide> PrecisionChoice::objection_to(const Node& product) const {
  // An outer product of positions and frequencies, say. So few terms gain nothing from matrix units.
  const auto is_feature = [&](Value input) { return magnitudes_.of(input).is_feature; };
  if (is_shallow_product(product) && !is_feature(product.inputs[0]) && !is_feature(product.inputs[1]))
    return Wide::for_digits;

  std::optional<Wide> objection;
  for (int i = 0; i < std::ssize(product.inputs); ++i) {
    if (!is_multiplied(product.role(i))) continue;
    const Value operand = product.inputs[i];
    if (ViewChain(operand).root.is_constant()) {
      const double largest = i == 1 && is_layer(product) ? weights_.gain_of(product).largest_weight
                                                         : weights_.size_of(operand).largest;
      if (largest > largest_finite(narrow_)) objection = Wide::for_range;
    } else if (derives_from_positions(operand)) {
      return Wide::for_digits;
    } else if (may_overflow(operand)) {
      objection = Wide::for_range;
    }
  }
  return objection;
}

// A Concat stands for its own readers.
PrecisionChoice::Readers PrecisionChoice::readers_of(Value value) const {
  Readers all;
  for (const Use& use : uses_.through_views(value)) {
    Readers one{.all_products = false, .needs_f32 = true};
    if (use.node != nullptr && use.node->is(Form::placed)) {
      one = concat_readers_.at(use.node);
    } else if (use.node != nullptr) {
      const Role role = use.node->role(use.input);
      const bool multiplies = is_multiplied(role) && computes_narrow(*use.node);
      // What bears rounding to 8 bits bears a narrow type.
      one = {.some_product = multiplies || quantized_input(*use.node) == use.input,
             .all_products = multiplies,
             .needs_f32 = !multiplies && !takes_any_type(role) && role != Role::alike,
             .needs_digits = takes_as_position(*use.node, use.input, !magnitudes_.of(value).is_feature)};
    }
    all = {all.some_product || one.some_product, all.all_products && one.all_products,
           all.needs_f32 || one.needs_f32, all.needs_digits || one.needs_digits};
  }
  return all;
}

bool PrecisionChoice::is_narrow(Value input) const {
  const Value root = ViewChain(input).root;
  return stores_narrow(*root.node) ||
         (!root.is_constant() && is_float(root.dtype()) && size_of(root.dtype()) == 2);
}

bool PrecisionChoice::should_narrow(const Node& node) const {
  if (follows_operands(node)) {
    if (node.traits.is_product) return computes_narrow(node);
    return !node.inputs.empty() && node.role(0) == Role::alike && is_narrow(node.inputs[0]);
  }
  const bool holds_raw_sums = multiplies_codes(node) && node.op->region() == nullptr;
  if (holds_raw_sums || why_wide(node) == Wide::by_request) return false;

  // Products that read it have had their say on its range and digits, and would round it anyway.
  const Readers readers = readers_of(node.output());
  if (readers.some_product && readers.all_products) return true;
  if (readers.needs_f32 || may_overflow(node.output()) || derives_from_positions(node.output())) return false;
  if (readers.some_product) return true;
  return !readers.needs_digits && is_harmless_to_round(node);
}

// For a tensor that no product reads: whether it is of a kind with those that are narrow.
bool PrecisionChoice::is_harmless_to_round(const Node& node) const {
  const auto narrow = [&](Value input) { return is_narrow(input); };
  if (node.is(Form::placed)) return std::ranges::all_of(node.inputs, narrow);

  const bool has_been_rounded =
      node.traits.is_product ? why_wide(node) != Wide::for_digits : std::ranges::any_of(node.inputs, narrow);
  const bool is_statistic = node.op->region() != nullptr && node.op->region()->one_per_row();
  return has_been_rounded && !is_statistic && !is_unbounded(node) && !reads_unbounded_tensor(node);
}

// A wide tensor computed at run time stayed wide for a reason, and a constant can be looked at.
bool PrecisionChoice::reads_unbounded_tensor(const Node& node) const {
  return std::ranges::any_of(region_inputs(node), [&](Value input) {
    const Value root = ViewChain(input).root;
    if (root.dtype() != DType::f32 || is_narrow(root)) return false;
    return root.is_constant() ? weights_.size_of(root).largest >= kLargestLiteral : is_unbounded(*root.node);
  });
}

}  // namespace ingot
