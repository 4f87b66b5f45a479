// Whether a layer is worth quantising, by its bytes and its arithmetic.
#include <algorithm>

#include "cuda/compile/families.h"
#include "cuda/compile/product.h"

namespace ingot::cuda {

bool is_faster_in_8_bits(const Node& node, bool costs_a_step, const Target& target) {
  // Of one multiprocessor in a microsecond, as an H100 reaches them in FP16. Others are in like proportion.
  constexpr double kMultiplyAdds = 2.4e6;
  constexpr double kBytes = 20e3;
  constexpr double kLaunch = 2;
  // Codes halve both, but the epilogue's work stays.
  constexpr double kShareSaved = 0.4;

  const auto* conv = node.as<Conv>();
  // A first layer's step that rearranges the picture quantises it too.
  const bool is_rearranged = conv != nullptr && restated(node).inputs[0].shape() != node.inputs[0].shape();
  if (!costs_a_step || (is_rearranged && conv->groups == 1 && node.inputs[0].dim(1).value() < 8)) return true;

  const auto elements = [](Value x) { return static_cast<double>(product(x.shape()).typical()); };
  const double inputs = elements(node.inputs[0]);
  const double weights = elements(node.inputs[1]);
  const double multiply_adds =
      elements(node.output()) * weights / static_cast<double>(node.output().dim(1).value());
  const double saved = kShareSaved * std::max(multiply_adds / kMultiplyAdds, 2 * (inputs + weights) / kBytes);
  return saved > kLaunch * target.processors + 3 * inputs / kBytes;
}

}  // namespace ingot::cuda
