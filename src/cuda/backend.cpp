#include "cuda/backend.h"

#include <algorithm>

#include "base/error.h"
#include "cuda/families/families.h"
#include "cuda/families/product.h"
#include "cuda/finish.h"
#include "ir/ops/composites.h"
#include "ir/ops/quantized.h"
#include "ir/ops/recurrence.h"

namespace ingot::cuda {
namespace {

bool is_matrix_product(const Node& node) {
  return anchor_as<MatMul>(node) != nullptr || anchor_as<Conv>(node) != nullptr ||
         anchor_as<PackedMatMul>(node) != nullptr;
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(BackendOptions options)
      : options_(std::move(options)), target_(Target::parse(options_.target)) {}

  std::string target() const override { return target_.name; }

  bool computes_in(DType type) const override {
    return (type == DType::f16 && target_.has_mma()) || (type == DType::bf16 && target_.has_bf16());
  }

  bool has_kernel(const Node& node) const override {
    if (node.as<PackedMatMul>() != nullptr) return can_multiply_packed(node);
    // Products of codes are asked about before they are prepared, too.
    if (node.as<Conv>() != nullptr && size_of(node.inputs[0].dtype()) == 1 &&
        can_multiply(restated(node), target_))
      return true;
    if (is_matrix_product(node)) return can_multiply(node, target_);
    if (node.as<Recurrence>() != nullptr) return can_recur(node);
    const DType type = node.types[0].dtype;
    return node.as<Attention>() != nullptr && computes_in(type == DType::f32 ? options_.precision : type) &&
           can_attend(node, target_);
  }

  bool gains_from_8_bits(const Node& node, CodeSource source) const override {
    return is_faster_in_8_bits(node, source, target_);
  }

  bool regions_store_twice() const override { return true; }

  void prepare(Graph& graph) const override { prepare_graph(graph, target_); }

  bool takes_epilogue(const Node& node) const override { return is_matrix_product(node); }

  bool can_read(const Node& node, int index, const Operand& operand) const override {
    if (is_matrix_product(node)) return can_read_for_product(node, index, operand);
    if (node.as<Attention>() != nullptr) return index == 3 || is_attention_layout(operand);
    return operand.layout.is_dense() && provably(is_multiple(operand.layout.offset, 8));
  }

  bool can_write(const Node& node, int /*index*/, const Operand& operand) const override {
    // A product can write anywhere, but scattering a large result costs more than a copy of it.
    constexpr std::int64_t kSmallResult = 1 << 20;
    if (is_matrix_product(node)) {
      const int columns = anchor_as<Conv>(node) != nullptr ? 1 : operand.layout.rank() - 1;
      return operand.layout.is_contiguous(columns) || product(operand.layout.shape).typical() <= kSmallResult;
    }
    return node.as<Attention>() != nullptr ? is_attention_layout(operand) : operand.layout.is_dense();
  }

  int pitch_multiple(const Node& node, DType type) const override {
    return node.as<Recurrence>() != nullptr ? 1 : 16 / static_cast<int>(size_of(type));
  }

  std::string precision_of_f32(const Task& task) const override {
    const auto* conv = task.as<Conv>();
    const bool is_gemm =
        conv != nullptr ? !is_depthwise(*conv, task.inputs[1].layout.shape) : task.as<MatMul>() != nullptr;
    return is_gemm && options_.tf32 && target_.has_tf32() ? "tf32" : "fp32";
  }

  void emit(const Task& task, BlockBuilder& block) override {
    constexpr int kCandidatesByEffort[] = {1, 10, 24, 1000};
    const bool is_tuning = times_candidates();
    const int effort = options_.forced_candidate ? 3 : is_tuning ? std::clamp(options_.effort, 0, 3) : 0;
    const Emitter emitter{target_, block, table_, kCandidatesByEffort[effort], is_tuning, options_.tf32};
    if (const auto* map = task.as<Map>()) return emit_region(emitter, *map, task.inputs, task.outputs);
    if (task.as<MatMul>() != nullptr || task.as<Conv>() != nullptr) return emit_product(emitter, task);
    if (task.as<PackedMatMul>() != nullptr) return emit_packed_product(emitter, task);
    if (task.as<Recurrence>() != nullptr) return emit_recurrence(emitter, task);
    if (task.as<Attention>() == nullptr) return emit_ordered(emitter, task);
    if (task.inputs[0].dtype == DType::f32) {
      fail(Code::unsupported,
           "an attention's constant keys or values do not fit in {}; build with --precision fp32",
           options_.precision);
    }
    emit_attention(emitter, task);
  }

  void finish(plan::Plan& plan) override {
    finish_plan(plan, table_, target_, options_);
    plan.was_timed = times_candidates();
  }

 private:
  // A refit lists the candidates that its earlier plan chose among.
  bool times_candidates() const {
    if (options_.earlier != nullptr) return options_.earlier->was_timed;
    return options_.tuning_device >= 0 && !options_.forced_candidate;
  }

  BackendOptions options_;
  Target target_;
  CandidateTable table_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(BackendOptions options) {
  return std::make_unique<CudaBackend>(std::move(options));
}

}  // namespace ingot::cuda
