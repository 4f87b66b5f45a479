#include "cpu/compile/family.h"

#include <algorithm>

#include "base/dtype.h"
#include "cpu/compile/packing.h"
#include "cpu/compile/product_output.h"
#include "cpu/run/launches.h"

namespace ingot::cpu {

bool has_real_operands(const Node& node) {
  const DType type = node.inputs[0].dtype();
  return arithmetic_type(type) == DType::f32 && size_of(type) > 1;
}

bool is_supported(const Window& window) {
  constexpr std::int64_t kLargest = 1 << 20;
  const auto is_small = [](const Sizes& values) {
    return std::ranges::all_of(values, [](std::int64_t x) { return x > 0 && x < kLargest; });
  };
  return window.rank() >= 1 && window.rank() <= WindowConfig::kAxes && is_small(window.size) &&
         is_small(window.stride) && is_small(window.dilation);
}

bool has_contiguous_rows(const Node& /*node*/, int /*index*/, const Operand& operand) {
  return operand.layout.is_contiguous(operand.layout.rank() - 1);
}

bool has_contiguous_channels(const Node& /*node*/, int /*index*/, const Operand& operand) {
  return operand.layout.is_contiguous(1);
}

bool has_contiguous_pixels(const Node& /*node*/, int /*index*/, const Operand& operand) {
  return operand.layout.is_contiguous(1) && as_pixels(operand.layout).has_value();
}

bool can_read_for_matmul(const Node& node, int index, const Operand& operand) {
  if (index > 0) return true;
  return has_contiguous_rows(node, index, operand) &&
         (operand.dtype != DType::u8 || is_aligned_to_words(operand.layout, operand.layout.rank() - 1));
}

bool is_wide_layer(std::int64_t depth, std::int64_t columns) {
  constexpr std::int64_t kLeast = 32;
  return depth % 2 == 0 && std::min(depth, columns) >= kLeast;
}

}  // namespace ingot::cpu
