// Attention has no epilogue, but it can scale each channel of its result and store 8 bits.
#include <cmath>
#include <optional>
#include <vector>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/ops/attention.h"
#include "ir/ops/quantized.h"
#include "passes/match/patterns.h"
#include "passes/quantize/quantization.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// The reciprocals of steps that have attention's shape, if they vary only with the head and the depth.
Value factors_of_heads(Value steps) {
  const ViewChain chain(steps);
  if (!chain.root.is_constant()) return {};
  const std::optional<Layout> layout = chain.apply(Layout::dense(chain.root.shape()));
  if (!layout || layout->strides[0] != 0 || layout->strides[2] != 0) return {};
  const Dims sizes{steps.dim(1), steps.dim(3), layout->offset, layout->strides[1], layout->strides[3]};
  if (!all_constant(sizes)) return {};

  const std::vector<double> stored = evaluate_constant(chain.root).reals();
  const Sizes shape{steps.dim(1).value(), steps.dim(3).value()};
  std::vector<double> factors;
  for (std::int64_t head = 0; head < shape[0]; ++head) {
    const std::int64_t first = layout->offset.value() + head * layout->strides[1].value();
    for (std::int64_t i = 0; i < shape[1]; ++i)
      factors.push_back(1 / stored[first + i * layout->strides[3].value()]);
  }
  return constant(steps.graph(), Array::from_reals(DType::f32, shape, factors));
}

// Whether nothing but the reader, and conversions on the way there, reads the value.
bool only_leads_to(const Node& reader, Value value, const Uses& uses) {
  const Node* next = uses.sole_reader(value);
  if (next == nullptr || next == &reader) return next != nullptr;
  return next == reader.inputs[0].node && uses.sole_reader(next->output()) == &reader;
}

}  // namespace

void quantize_in_attention(Graph& graph, const QuantizedKernels& kernels) {
  const Uses uses(graph);
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    const auto* op = node.as<Quantize>();
    if (op == nullptr || node.constant) return {};
    const ViewChain chain(skip_conversions(inputs[0]));
    const Node& source = *chain.root.node;
    const std::optional<double> zero = uniform_value(inputs[2]);
    const bool has_type = op->to == DType::u8 || op->to == DType::i8 || op->to == DType::f8e4m3fn;
    if (source.as<Attention>() == nullptr || !has_type || !zero || *zero != std::round(*zero)) return {};
    if (!chain.is_invertible() || !kernels.stores_codes(source) ||
        !only_leads_to(node, ViewChain(skip_conversions(node.inputs[0])).root, uses))
      return {};
    const Value factors = factors_of_heads(undo_views(chain, inputs[1]));
    if (!factors) return {};

    Attention attention = *source.as<Attention>();
    Values operands = source.inputs;
    operands.insert(operands.begin() + attention.factors(), factors);
    attention.codes = {op->to, static_cast<int>(*zero)};
    graph.current_origins = source.origins;
    return {apply_views(chain, graph.emit(attention, operands))};
  });
}

}  // namespace ingot
