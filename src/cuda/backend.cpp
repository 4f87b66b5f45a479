#include "cuda/backend.h"

#include <algorithm>
#include <array>
#include <limits>

#include "cuda/families/family.h"
#include "cuda/families/few_rows.h"
#include "cuda/families/product.h"
#include "cuda/finish.h"
#include "cuda/passes/passes.h"
#include "ir/ops/map.h"

namespace ingot::cuda {

// A node goes to the first family that accepts it.
#define INGOT_CUDA_FAMILIES(X) \
  X(kRegionFamily)             \
  X(kDepthwiseFamily)          \
  X(kSeparableFamily)          \
  X(kChainFamily)              \
  X(kProductFamily)            \
  X(kPackedProductFamily)      \
  X(kAttentionFamily)          \
  X(kGroupMomentsFamily)       \
  X(kRecurrenceFamily)         \
  X(kScanFamily)               \
  X(kSortFamily)               \
  X(kTopKFamily)               \
  X(kTruePositionsFamily)      \
  X(kFourierFamily)            \
  X(kBlendFamily)              \
  X(kUpdateFamily)             \
  X(kScatterFamily)            \
  X(kSuppressFamily)

#define INGOT_DECLARE(family) extern const Family family;
INGOT_CUDA_FAMILIES(INGOT_DECLARE)

namespace {

#define INGOT_LIST(family) &family,
constexpr const Family* kFamilies[] = {INGOT_CUDA_FAMILIES(INGOT_LIST)};

const Family* find_family(const Node& node, const Setting& setting) {
  const auto found =
      std::ranges::find_if(kFamilies, [&](const Family* family) { return family->accepts(node, setting); });
  return found != std::end(kFamilies) ? *found : nullptr;
}

struct Effort {
  int candidates = 0;       // For each step.
  int further_kernels = 0;  // For the whole model; see limit_candidates.
};
constexpr int kNoLimit = std::numeric_limits<int>::max();
constexpr std::array kEfforts = {Effort{1, 0}, Effort{kUsualCandidates, 64}, Effort{24, kNoLimit},
                                 Effort{1000, kNoLimit}};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(BackendOptions options)
      : options_(std::move(options)), target_(Target::parse(options_.target)) {
    if (compiler_available(nullptr, target_.name)) target_.nvrtc = compiler_release(target_.name);
  }

  std::string target() const override { return target_.name; }

  bool computes_in(DType type) const override {
    return type == DType::f16 || (type == DType::bf16 && target_.has_bf16());
  }

  const KernelFamily* family_of(const Node& node) const override {
    return find_family(node, {target_, computes_in(options_.precision) ? options_.precision : DType::f32});
  }
  bool runs_as_typed(const Node& node) const override {
    return find_family(node, {target_, DType::f32}) != nullptr;
  }

  const KernelFamily& regions() const override { return kRegionFamily; }

  bool fuses_rows(const Node& node) const override {
    return can_fuse_rows(node, target_) || can_fuse_packed_rows(node, target_);
  }

  bool gains_from_8_bits(const Node& node, CodeSource source) const override {
    return is_faster_in_8_bits(node, source, target_);
  }

  bool stores_codes(const Node& node) const override {
    return family_of(node) == &kAttentionFamily && provably(is_multiple(node.output().dim(-1), kChunkBytes));
  }

  void prepare_to_quantize(Graph& graph) const override { merge_shortcuts(graph); }
  void prepare(Graph& graph) const override {
    prepare_graph(graph, target_);
    refine_shapes(graph);
  }

  std::string precision_of_f32(const Task& task) const override { return uses_tf32(task) ? "tf32" : "fp32"; }

  void emit(const Task& task, BlockBuilder& block) override {
    const bool is_tuning = times_candidates();
    const int most = is_on_trial ? kLeadingCandidates : effort().candidates;
    const Emitter emitter{target_, block, table_, most, is_tuning, uses_tf32(task)};
    family_for(task).emit(emitter, task);
  }

  std::optional<bool> settles_fusion(const std::string& kind, bool is_likely_gain) const override {
    if (options_.forced_candidate) return true;
    if (options_.earlier != nullptr) return std::ranges::count(options_.earlier->fusions, kind) > 0;
    return times_candidates() && options_.effort > 0 ? std::nullopt : std::optional(is_likely_gain);
  }

  std::optional<std::vector<StepTime>> time_savings(const plan::Plan& parts,
                                                    const plan::Plan& fused) override {
    table_.last_ran_backwards = false;  // The next plan must not depend on these.
    return cuda::time_savings(parts, fused, table_, cubins(), options_);
  }

  std::optional<double> time_run(plan::Plan& plan) override {
    table_.last_ran_backwards = false;
    keep_branches_apart(plan.blocks[0]);
    return cuda::time_run(plan, table_, cubins(), options_);
  }

  void finish(plan::Plan& plan) override {
    limit_candidates(plan, table_, effort().further_kernels);
    finish_plan(plan, table_, cubins(), options_);
    plan.code_release = target_.nvrtc.first;
    plan.was_timed = times_candidates();
  }

 private:
  static const Family& family_for(const Task& task) { return static_cast<const Family&>(*task.family); }

  bool uses_tf32(const Task& task) const {
    return (options_.tf32 || (task.fused != nullptr && task.fused->rounds_operands)) && target_.has_tf32() &&
           family_for(task).has_tf32;
  }

  Cubins& cubins() { return cubins_ ? *cubins_ : cubins_.emplace(table_, target_, options_); }

  Effort effort() const {
    if (options_.forced_candidate) return kEfforts.back();
    return kEfforts[times_candidates() ? std::clamp<int>(options_.effort, 0, kEfforts.size() - 1) : 0];
  }

  // A refit lists the candidates that its earlier plan chose among.
  bool times_candidates() const {
    if (options_.earlier != nullptr) return options_.earlier->was_timed;
    return options_.tuning_device >= 0 && !options_.forced_candidate;
  }

  BackendOptions options_;
  Target target_;
  CandidateTable table_;
  std::optional<Cubins> cubins_;  // Made late, since passes run without NVRTC.
};

}  // namespace

std::unique_ptr<Backend> make_backend(BackendOptions options) {
  return std::make_unique<CudaBackend>(std::move(options));
}

}  // namespace ingot::cuda
