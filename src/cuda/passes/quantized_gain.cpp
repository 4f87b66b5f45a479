// Whether a layer is worth quantising, by its bytes and its arithmetic.
#include <algorithm>

#include "cuda/families/product.h"
#include "cuda/passes/passes.h"

namespace ingot::cuda {

bool is_faster_in_8_bits(const Node& node, CodeSource source, const Target& target) {
  if (source == CodeSource::given) return true;
  // Of one multiprocessor in a microsecond, as an H100 reaches them in FP16. Others are in like proportion.
  constexpr double kMultiplyAdds = 2.4e6;
  constexpr double kBytes = 20e3;
  constexpr double kLaunch = 2;
  // Codes halve both, but the epilogue's work stays.
  constexpr double kShareSaved = 0.4;

  const auto elements = [](Value x) { return static_cast<double>(product(x.shape()).typical()); };
  const double inputs = elements(node.inputs[0]);
  const auto* conv = node.as<Conv>();
  // A depthwise kernel computes in floats either way, so it gains only once memory is what it waits for.
  constexpr double kLargeDepthwise = 60e3;
  if (conv != nullptr && is_depthwise(*conv, node.inputs[1].shape()) &&
      inputs < kLargeDepthwise * target.processors)
    return false;
  // A row of 16 codes is half of what one instruction takes.
  if (product(node.inputs[1].shape()).value() <= 16 * node.output().dim(1).value() &&
      (conv == nullptr || conv->groups == 1))
    return false;
  // A first layer's step that rearranges the picture quantises it too.
  const bool is_rearranged = conv != nullptr && restated(node).inputs[0].shape() != node.inputs[0].shape();
  if (source == CodeSource::epilogue ||
      (is_rearranged && conv->groups == 1 && node.inputs[0].dim(1).value() < 8))
    return true;

  const double weights = elements(node.inputs[1]);
  const double multiply_adds =
      elements(node.output()) * weights / static_cast<double>(node.output().dim(1).value());
  const double saved = kShareSaved * std::max(multiply_adds / kMultiplyAdds, 2 * (inputs + weights) / kBytes);
  return saved > kLaunch * target.processors + 3 * inputs / kBytes;
}

}  // namespace ingot::cuda
