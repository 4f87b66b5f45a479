#include "cpu/compile/backend.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "base/math.h"
#include "cpu/compile/bytes.h"
#include "cpu/compile/emit.h"
#include "cpu/compile/integers.h"
#include "cpu/compile/packing.h"
#include "cpu/compile/product_output.h"
#include "cpu/kernels/amx.h"
#include "cpu/kernels/byte_product.h"

namespace ingot::cpu {
namespace {

bool is_supported(const Window& window) {
  const auto is_small = [](const Sizes& values) {
    return std::all_of(values.begin(), values.end(), [](std::int64_t x) { return x > 0 && x < (1 << 20); });
  };
  return window.rank() >= 1 && window.rank() <= WindowConfig::kAxes && is_small(window.size) &&
         is_small(window.stride) && is_small(window.dilation);
}

bool has_contiguous_rows(const Operand& operand) {
  return operand.layout.is_contiguous(operand.layout.rank() - 1);
}

bool is_matrix_product(const Node& node) {
  return anchor_as<MatMul>(node) != nullptr || anchor_as<PackedMatMul>(node) != nullptr;
}

// `weights` is their shape.
bool can_convolve(const Conv& conv, const Operand& input, const Dims& weights) {
  const Layout& image = input.layout;
  if (!image.is_contiguous(1)) return false;
  if (is_depthwise(conv, weights)) return true;
  if (input.dtype == DType::u8 && !is_aligned_to_words(image, 1)) return false;
  // A tap of a few channels is too short a run for the kernel, so a line of taps has to be one.
  const bool has_short_taps =
      conv.groups == 1 && conv.window.size.back() > 1 && weights[1].value() < kPanelWidth;
  return !has_short_taps || image.shape.back() == 1 || image.strides.back() == weights[1];
}

// It costs a pass over the left operand, which only a wide layer repays.
bool gains_from_bf16(const Task& task) {
  if (task.as<Attention>() != nullptr) return true;
  const auto* conv = task.as<Conv>();
  if ((conv == nullptr && task.as<MatMul>() == nullptr) || !task.inputs[1].constant) return false;
  constexpr std::int64_t kLeast = 32;
  const Dims& weights = task.inputs[1].layout.shape;
  const std::int64_t depth = weights[conv != nullptr ? 1 : weights.size() - 2].value();
  const std::int64_t columns = conv != nullptr ? weights[0].value() / conv->groups : weights.back().value();
  if (depth % 2 != 0 || std::min(depth, columns) < kLeast) return false;
  // Winograd's transforms would magnify the rounding, so where it is faster in f32 it stays f32.
  return conv == nullptr || has_amx() ||
         share_left_by_winograd(*conv, weights, task.outputs[0].layout.shape) > 0.4;
}

// In both choices of precision, the processor that builds stands for the one that runs.
class CpuBackend final : public Backend {
 public:
  CpuBackend(DType precision, std::vector<std::string> keep_f32)
      : precision_(precision), keep_f32_(std::move(keep_f32)) {}

  std::string target() const override { return "cpu"; }
  bool computes_in(DType /*type*/) const override { return false; }

  bool has_kernel(const Node& node) const override {
    const DType type = node.inputs[0].dtype();
    const bool is_real = arithmetic_type(type) == DType::f32 && size_of(type) > 1;
    if (!is_real && !is_byte_product(node) && !pools_bytes(node)) return false;
    if (const auto* coded = node.as<PackedMatMul>()) return has_whole_words(*coded, node.inputs[1].dim(1));
    if (const auto* conv = node.as<Conv>()) {
      const Dims& weights = node.inputs[1].shape();
      return is_supported(conv->window) && all_constant(weights) && product(weights) != 0;
    }
    if (const auto* pool = node.as<Pool>()) return is_supported(pool->window);
    return node.as<MatMul>() != nullptr || node.as<Attention>() != nullptr ||
           node.as<Recurrence>() != nullptr;
  }

  bool gains_from_8_bits(const Node& node, CodeSource /*source*/) const override {
    const auto* conv = node.as<Conv>();
    if (conv == nullptr) return true;
    // Of the time that the direct method takes in f32.
    const double share_in_8_bits = has_byte_instruction() ? 0.28 : 0.6;
    return share_in_8_bits < share_left_by_winograd(*conv, node.inputs[1].shape(), node.types[0].shape);
  }

  void prepare(Graph& graph) const override {
    prepare_byte_products(graph);
    multiply_short_integers_as_floats(graph);
  }

  bool takes_epilogue(const Node& node) const override {
    return is_matrix_product(node) || anchor_as<Conv>(node) != nullptr;
  }

  bool can_read(const Node& node, int index, const Operand& operand) const override {
    if (const auto* fused = node.as<Fused>(); fused != nullptr && index >= fused->anchor_inputs) return true;
    if (is_matrix_product(node)) {
      if (index > 0) return true;
      return has_contiguous_rows(operand) &&
             (operand.dtype != DType::u8 || is_aligned_to_words(operand.layout, 1));
    }
    if (const auto* conv = anchor_as<Conv>(node)) {
      if (index == 1) return operand.constant || operand.layout.is_dense();
      return can_convolve(*conv, operand, node.inputs[1].shape());
    }
    if (node.as<Pool>() != nullptr) return operand.layout.is_contiguous(1);
    if (node.as<Attention>() != nullptr) return index > 0 || has_contiguous_rows(operand);
    if (node.as<Recurrence>() != nullptr) {
      if (index == 1) return operand.constant || operand.layout.is_dense();
      return index == 2 || has_contiguous_rows(operand);
    }
    return operand.layout.is_dense();
  }

  bool can_write(const Node& node, int /*index*/, const Operand& operand) const override {
    if (anchor_as<Conv>(node) != nullptr || node.as<Pool>() != nullptr) {
      return operand.layout.is_contiguous(1) && as_pixels(operand.layout).has_value();
    }
    if (is_matrix_product(node) || node.as<Attention>() != nullptr || node.as<Recurrence>() != nullptr) {
      return has_contiguous_rows(operand);
    }
    return operand.layout.is_dense();
  }

  std::string precision_of_f32(const Task& task) const override {
    return operands_of(task) == DType::bf16 ? "bf16" : "fp32";
  }

  void emit(const Task& task, BlockBuilder& block) override {
    if (const auto* map = task.as<Map>()) return emit_map(*map, task.inputs, task.outputs[0], block);
    if (const auto* scan = task.as<Scan>()) return emit_scan(*scan, task, block);
    if (const auto* sort = task.as<Sort>()) return emit_sort(*sort, task, block);
    if (const auto* scatter = task.as<Scatter>()) return emit_scatter(*scatter, task, block);
    if (const auto* suppress = task.as<Suppress>()) return emit_suppress(*suppress, task, block);

    if (const auto* coded = task.as<PackedMatMul>()) return emit_coded_matmul(*coded, task, block);
    if (task.as<MatMul>() != nullptr) return emit_matmul(task, operands_of(task), block);
    if (const auto* conv = task.as<Conv>()) return emit_conv(*conv, task, operands_of(task), block);
    if (const auto* pool = task.as<Pool>()) return emit_pool(*pool, task, block);
    if (const auto* attention = task.as<Attention>())
      return emit_attention(*attention, task, operands_of(task), block);
    if (const auto* recurrence = task.as<Recurrence>()) return emit_recurrence(*recurrence, task, block);
    fail(Code::internal, "internal error: the CPU has no kernel for {}", task.op->name());
  }

 private:
  // What a product's kernel multiplies; see Product::operands.
  DType operands_of(const Task& task) const {
    if (task.inputs[0].dtype == DType::u8) return DType::u8;
    const bool is_kept = std::ranges::find_first_of(task.origins, keep_f32_) != task.origins.end();
    return precision_ == DType::bf16 && !is_kept && gains_from_bf16(task) ? DType::bf16 : DType::f32;
  }

  DType precision_;
  std::vector<std::string> keep_f32_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(DType precision, std::vector<std::string> keep_f32) {
  return std::make_unique<CpuBackend>(precision, std::move(keep_f32));
}

}  // namespace ingot::cpu
