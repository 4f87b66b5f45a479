#include "passes/match/linear_layer.h"

#include <algorithm>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/map.h"
#include "ir/ops/products.h"
#include "passes/match/patterns.h"

namespace ingot {
namespace {

// The vector, if `value` repeats a constant one along all axes but its last.
Value as_bias(Value value, const Dim& columns) {
  const Value source = value.node->traits.repeats ? value.node->inputs[0] : value;
  const bool fits = source.is_constant() && source.rank() > 0 && source.dim(-1) == columns &&
                    product(source.shape()) == columns;
  return fits ? reshape(source, {columns}) : Value();
}

}  // namespace

bool is_linear_layer(const Node& node) {
  return node.as<MatMul>() != nullptr && !node.constant && is_float(node.output().dtype()) &&
         node.inputs[1].is_constant() && node.inputs[1].rank() == 2;
}

LinearLayer::LinearLayer(const Node& product, const Uses& uses) : product(&product), last(&product) {
  const Node* reader = uses.sole_reader(product.output());
  const std::optional<Values> terms =
      reader != nullptr && reader->types.size() == 1 ? match(reader->output(), ScalarOp::add) : std::nullopt;
  for (int side = 0; terms && side < 2 && !bias; ++side) {
    const Value sum = (*terms)[side];
    const bool is_direct =
        sum.node == &product || (producer<Reshape>(sum) != nullptr && sum.node->inputs[0].node == &product);
    if (is_direct) bias = as_bias((*terms)[1 - side], product.output().dim(1));
    if (bias) last = reader;
  }
}

bool LinearLayer::is_large() const {
  constexpr std::int64_t kLargeResult = 4 << 20;
  return ingot::product(product->output().shape()).typical() >= kLargeResult;
}

bool feeds_arithmetic(Value value, const Uses& uses) {
  return std::ranges::all_of(uses.through_views(value), [&](const Use& use) {
    const Region* region = use.node != nullptr ? use.node->op->region() : nullptr;
    return region != nullptr && region->program.is_elementwise() && use.value.rank() > 0 &&
           use.value.dim(-1) == value.dim(-1) &&
           ViewChain(use.value).views.size() <= ViewChain(value).views.size() + 1;
  });
}

}  // namespace ingot
