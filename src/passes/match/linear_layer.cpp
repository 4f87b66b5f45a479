#include "passes/match/linear_layer.h"

#include <algorithm>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/map.h"
#include "ir/ops/products.h"
#include "passes/match/patterns.h"

namespace ingot {

Value as_repeated_row(Value value) {
  const ViewChain chain(value);
  if (value.rank() == 0 || !chain.root.is_constant() || !value.dim(-1).is_constant()) return {};
  const std::optional<Layout> layout = chain.apply(Layout::dense(chain.root.shape()));
  if (!layout || !layout->is_contiguous(value.rank() - 1) || !layout->offset.is_constant()) return {};
  for (int axis = 0; axis + 1 < value.rank(); ++axis) {
    if (layout->strides[axis] != 0 && value.dim(axis) != 1) return {};
  }
  return slice(reshape(chain.root, {product(chain.root.shape())}), 0, layout->offset, value.dim(-1));
}

Value as_constant_by_filter(Value value) { return as_repeated_row(move_axis(value, 1, -1)); }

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
    if (is_direct && sum.rank() > 0 && sum.dim(-1) == product.output().dim(1))
      bias = as_repeated_row((*terms)[1 - side]);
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
