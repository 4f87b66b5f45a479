#include "cpu/compile/backend.h"

#include <algorithm>

#include "cpu/compile/byte_tensors.h"
#include "cpu/compile/bytes.h"
#include "cpu/compile/coordinates.h"
#include "cpu/compile/family.h"
#include "cpu/compile/integers.h"
#include "cpu/compile/narrow_matrices.h"
#include "cpu/compile/tied_tables.h"
#include "cpu/kernels/byte_product.h"

namespace ingot::cpu {

// A node goes to the first family that accepts it.
#define INGOT_CPU_FAMILIES(X) \
  X(kMapFamily)               \
  X(kMatMulFamily)            \
  X(kPlainMatMulFamily)       \
  X(kPackedMatMulFamily)      \
  X(kConvFamily)              \
  X(kPoolFamily)              \
  X(kAttentionFamily)         \
  X(kRecurrenceFamily)        \
  X(kScanFamily)              \
  X(kSortFamily)              \
  X(kTopKFamily)              \
  X(kTruePositionsFamily)     \
  X(kBlendFamily)             \
  X(kUpdateFamily)            \
  X(kScatterFamily)           \
  X(kSuppressFamily)

#define INGOT_DECLARE(family) extern const Family family;
INGOT_CPU_FAMILIES(INGOT_DECLARE)

namespace {

#define INGOT_LIST(family) &family,
constexpr const Family* kFamilies[] = {INGOT_CPU_FAMILIES(INGOT_LIST)};

// In both choices of precision, the processor that builds stands for the one that runs.
class CpuBackend final : public Backend {
 public:
  CpuBackend(DType precision, std::vector<std::string> keep_f32, std::function<void()> drop_pages)
      : precision_(precision), keep_f32_(std::move(keep_f32)), drop_pages_(std::move(drop_pages)) {}

  std::string target() const override { return "cpu"; }
  bool computes_in(DType /*type*/) const override { return false; }

  const KernelFamily* family_of(const Node& node) const override {
    const auto found =
        std::ranges::find_if(kFamilies, [&](const Family* family) { return family->accepts(node); });
    return found != std::end(kFamilies) ? *found : nullptr;
  }

  const KernelFamily& regions() const override { return kMapFamily; }

  bool gains_from_8_bits(const Node& node, CodeSource /*source*/) const override {
    const auto* conv = node.as<Conv>();
    if (conv == nullptr) return true;
    // Of the time that the direct method takes in f32.
    const double share_in_8_bits = has_byte_instruction() ? 0.28 : 0.5;
    return share_in_8_bits < share_left_by_winograd(*conv, node.inputs[1].shape(), node.types[0].shape);
  }

  void prepare(Graph& graph) const override {
    prepare_byte_products(graph);
    multiply_byte_tensors(graph);
    multiply_short_integers_as_floats(graph);
    take_narrow_matrices(graph);
    tabulate_coordinates(graph);
    const auto stored_by = [&](const Node& node) { return exact_matrices_of(node); };
    join_twin_tables(graph, stored_by, drop_pages_);
    gather_from_panels(graph, stored_by);
  }

  std::string precision_of_f32(const Task& task) const override {
    return operands_of(task) == DType::bf16 ? "bf16" : "fp32";
  }

  void emit(const Task& task, BlockBuilder& block) override {
    family_for(task).emit(task, operands_of(task), block);
  }

 private:
  static const Family& family_for(const Task& task) { return static_cast<const Family&>(*task.family); }

  // Panels in bf16 have lost digits that a gather must give.
  std::vector<PackedMatrix> exact_matrices_of(const Node& node) const {
    const auto* family = static_cast<const Family*>(family_of(node));
    if (node.constant || family == nullptr || family->packed_matrices == nullptr) return {};
    if (precision_ == DType::bf16 && family->gains_from_bf16 != nullptr) return {};
    return family->packed_matrices(node);
  }

  // What a product's kernel multiplies; see Product::operands.
  DType operands_of(const Task& task) const {
    if (!task.inputs.empty() && task.inputs[0].dtype == DType::u8) return DType::u8;
    const bool is_kept = std::ranges::find_first_of(task.origins, keep_f32_) != task.origins.end();
    const auto gains = family_for(task).gains_from_bf16;
    return precision_ == DType::bf16 && !is_kept && gains != nullptr && gains(task) ? DType::bf16
                                                                                    : DType::f32;
  }

  DType precision_;
  std::vector<std::string> keep_f32_;
  std::function<void()> drop_pages_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(DType precision, std::vector<std::string> keep_f32,
                                      std::function<void()> drop_pages) {
  return std::make_unique<CpuBackend>(precision, std::move(keep_f32), std::move(drop_pages));
}

}  // namespace ingot::cpu
