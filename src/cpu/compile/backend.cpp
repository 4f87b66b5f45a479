#include "cpu/compile/backend.h"

#include <algorithm>

#include "base/dtype.h"
#include "base/error.h"
#include "base/math.h"
#include "cpu/compile/emit.h"
#include "cpu/compile/integers.h"
#include "cpu/compile/product_output.h"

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

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(DType precision) : precision_(precision) {}

  std::string target() const override { return "cpu"; }
  bool computes_in(DType /*type*/) const override { return false; }

  bool has_kernel(const Node& node) const override {
    if (size_of(node.inputs[0].dtype()) == 1) return false;
    if (arithmetic_type(node.types[0].dtype) != DType::f32 && !has_integer_kernel(node)) return false;
    if (const auto* conv = node.as<Conv>()) {
      const Dims& weights = node.inputs[1].shape();
      return is_supported(conv->window) && all_constant(weights) && product(weights) != 0;
    }
    if (const auto* pool = node.as<Pool>()) return is_supported(pool->window);
    return node.as<MatMul>() != nullptr || node.as<Attention>() != nullptr ||
           node.as<Recurrence>() != nullptr;
  }

  void prepare(Graph& graph) const override { multiply_short_integers_as_floats(graph); }

  bool takes_epilogue(const Node& node) const override {
    return anchor_as<MatMul>(node) != nullptr || anchor_as<Conv>(node) != nullptr;
  }

  bool can_read(const Node& node, int index, const Operand& operand) const override {
    if (const auto* fused = node.as<Fused>(); fused != nullptr && index >= fused->anchor_inputs) return true;
    if (anchor_as<MatMul>(node) != nullptr) return index == 1 || has_contiguous_rows(operand);
    if (const auto* conv = anchor_as<Conv>(node)) {
      if (index == 1) return operand.constant || operand.layout.is_dense();
      return operand.layout.is_contiguous(1) || stages_input(*conv, node.inputs[1].dim(1));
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
    if (anchor_as<MatMul>(node) != nullptr || node.as<Attention>() != nullptr ||
        node.as<Recurrence>() != nullptr) {
      return has_contiguous_rows(operand);
    }
    return operand.layout.is_dense();
  }

  void emit(const Task& task, BlockBuilder& block) override {
    if (const auto* map = task.as<Map>()) return emit_map(*map, task.inputs, task.outputs[0], block);
    if (const auto* scan = task.as<Scan>()) return emit_scan(*scan, task, block);
    if (const auto* sort = task.as<Sort>()) return emit_sort(*sort, task, block);
    if (const auto* scatter = task.as<Scatter>()) return emit_scatter(*scatter, task, block);

    INGOT_ASSERT(task.inputs[0].dtype == DType::f32 || task.inputs[0].dtype == DType::i32);
    if (task.as<MatMul>() != nullptr) return emit_matmul(task, precision_, block);
    if (const auto* conv = task.as<Conv>()) return emit_conv(*conv, task, precision_, block);
    if (const auto* pool = task.as<Pool>()) return emit_pool(*pool, task, block);
    if (const auto* attention = task.as<Attention>())
      return emit_attention(*attention, task, precision_, block);
    if (const auto* recurrence = task.as<Recurrence>()) return emit_recurrence(*recurrence, task, block);
    fail(Code::internal, "internal error: the CPU has no kernel for {}", task.op->name());
  }

 private:
  DType precision_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(DType precision) { return std::make_unique<CpuBackend>(precision); }

}  // namespace ingot::cpu
