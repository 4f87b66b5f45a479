#include "cuda/families/split_attention.h"

#include <algorithm>
#include <string>

#include "base/dtype.h"
#include "base/math.h"
#include "cuda/codegen/attention_tensors.h"
#include "cuda/codegen/scores.h"
#include "ir/ops/attention.h"

namespace ingot::cuda {
namespace {

class SplitAttentionWriter {
 public:
  SplitAttentionWriter(const Emitter& emitter, const Task& task)
      : emitter_(emitter),
        task_(task),
        op_(*task.as<Attention>()),
        shape_(task.inputs[Attention::query].layout.shape),
        values_(task.inputs[Attention::value].layout.shape),
        depth_(static_cast<int>(shape_[3].value())),
        value_depth_(static_cast<int>(values_[3].value())),
        rows_(floor_div(shape_[1], values_[1]) * shape_[2]),
        groups_(shape_[0] * values_[1] * ceil_div(rows_, kGroupRows)) {
    const int largest_cluster = emitter.target.has_wgmma ? kLargestCluster : 1;
    while (warps_ > 1 && shared_bytes(largest_cluster) > emitter.target.shared_bytes) warps_ /= 2;
  }

  Dim emit() const {
    constexpr int kDeepest = 256;
    // With fewer keys, several queries keep the usual kernels busy enough.
    constexpr std::int64_t kManyKeys = 256;
    if (size_of(task_.inputs[Attention::query].dtype) != 2 || !emitter_.target.has_mma()) return 0;
    if (depth_ % 8 != 0 || value_depth_ % 8 != 0 || std::max(depth_, value_depth_) > kDeepest) return 0;
    if (shape_[2] == values_[2]) return 0;
    const Dim has_few =
        either(is_equal(shape_[2], 1), is_at_most(rows_, 2 * kGroupRows) * is_at_most(kManyKeys, values_[2]));
    if (has_few == 0) return 0;
    emitter_.target.has_wgmma ? emit_in_clusters(emitter_.only_if(has_few))
                              : emit_in_two_steps(emitter_.only_if(has_few));
    return has_few;
  }

 private:
  static constexpr int kGroupRows = 16;
  static constexpr int kLargestCluster = 8;
  static constexpr int kTileKeys = 16;

  int stage_bytes() const {
    const auto pitch = [](int depth) { return static_cast<int>(round_up(depth, 16)) * 2 + 16; };
    return warps_ * kTileKeys * (pitch(depth_) + pitch(value_depth_));
  }

  // The few blocks of the largest clusters need more of the cache on its way, to keep the memory busy.
  int stages(int cluster) const {
    constexpr int kLargestRing = 128 << 10;
    return cluster == kLargestCluster && 3 * stage_bytes() <= kLargestRing ? 3 : 2;
  }

  int shared_bytes(int cluster) const {
    constexpr int kMergedBytes = 16;
    return stages(cluster) * stage_bytes() + (cluster > 1 ? kMergedBytes * kGroupRows * value_depth_ : 0);
  }

  Dim flops() const { return 2 * shape_[0] * shape_[1] * shape_[2] * values_[2] * (depth_ + value_depth_); }
  // How many blocks could share a group's keys, and each have a tile for every warp.
  Dim most_splits() const { return ceil_div(values_[2], warps_ * kTileKeys); }

  KernelBuilder begin_kernel(const Dim& splits) const {
    KernelBuilder kernel(emitter_.target, "split_attention.cuh");
    kernel.constant("bool", "kZeroesRowsWithoutKeys", op_.zero_rows == Attention::ZeroRows::without_keys);
    kernel.constant("bool", "kZeroesUndefinedRows", op_.zero_rows == Attention::ZeroRows::all_undefined);
    kernel.constant("int", "kValueDepth", value_depth_);
    kernel.constant("int", "kHeadsPerKeyHead", floor_div(shape_[1], values_[1]));
    kernel.size("heads", shape_[1]);
    kernel.size("queries", shape_[2]);
    kernel.size("keys", values_[2]);
    splits.is_constant() ? kernel.constant("int", "splits", splits) : kernel.size("splits", splits);
    declare_attention_output(kernel, emitter_.block, task_);
    return kernel;
  }

  // A cluster of 0 writes to `partials`.
  Kernel make_kernel(int cluster, const Dim& splits, const plan::Address* partials = nullptr) const {
    KernelBuilder kernel = begin_kernel(splits);
    kernel.constant("f32", "kScale", op_.scale);
    kernel.constant("int", "kDepth", depth_);
    kernel.constant("bool", "kMasked", op_.has_visibility);
    declare_attention_inputs(kernel, emitter_.block, task_);
    if (op_.has_visibility) {
      const Operand& visible = task_.inputs[Attention::visible];
      kernel.pointer("visible", DType::u64, emitter_.block.address(visible));
      kernel.wide_size("visible_batch", visible.layout.strides[0]);
      kernel.wide_size("visible_head", visible.layout.strides[1]);
      kernel.wide_size("visible_query", visible.layout.strides[2]);
    }
    if (partials != nullptr)
      kernel.pointer("partials", "PartialAttention", *partials, KernelBuilder::Use::write);
    define_score_programs(kernel, emitter_.block, op_, std::span(task_.inputs).subspan(op_.first_extra()),
                          kTileKeys);
    const DType type = task_.inputs[Attention::query].dtype;
    kernel.use_tensor_cores(type);
    return kernel.finish(cluster == 0 ? "split keys" : fmt::format("keys split among {}", cluster),
                         fmt::format("SplitAttention<{}, {}, {}, {}, Args, Programs>::run", type, kTileKeys,
                                     stages(cluster), cluster),
                         {groups_ * splits, 32 * warps_, shared_bytes(cluster), std::max(cluster, 1),
                          std::max(depth_, value_depth_) <= 64 ? 2 : 1});
  }

  void emit_in_clusters(const Emitter& emitter) const {
    std::vector<Choice> choices;
    for (const int cluster : {kLargestCluster, 2, 1}) {
      const Dim guard = cluster == 1 ? 1
                                     : is_at_most(groups_ * cluster, 2 * emitter.target.processors) *
                                           is_less(cluster / 4 + 1, most_splits());
      if (guard != 0) choices.push_back({.guard = guard, .candidates = {make_kernel(cluster, cluster)}});
      if (guard == 1) break;
    }
    emitter.add_step("attention", std::move(choices), flops());
  }

  void emit_in_two_steps(const Emitter& emitter) const {
    constexpr std::int64_t kPartialBytes = 12;
    const Dim splits = max(min(floor_div(2 * emitter.target.processors, groups_), most_splits()), 1);
    const Dim is_split = is_less(1, splits);
    const Dim bytes =
        emitter.condition * is_split * groups_ * splits * kGroupRows * value_depth_ * kPartialBytes;
    if (is_split == 0)
      return emitter.add_step("attention", {Choice{.candidates = {make_kernel(1, 1)}}}, flops());
    const plan::Address partials = emitter.block.scratch(bytes);
    std::vector<Choice> choices{{.guard = is_split, .candidates = {make_kernel(0, splits, &partials)}}};
    if (is_split != 1) choices.push_back({.candidates = {make_kernel(1, 1)}});
    emitter.add_step("attention", std::move(choices), flops());

    KernelBuilder merge = begin_kernel(splits);
    merge.pointer("partials", "PartialAttention", partials, KernelBuilder::Use::read);
    emitter.only_if(is_split).add_step(
        "attention: merge",
        merge.finish("a block a row", "merge_attention",
                     {groups_ * kGroupRows, static_cast<int>(round_up(value_depth_, 32))}));
  }

  const Emitter& emitter_;
  const Task& task_;
  const Attention& op_;
  const Dims& shape_;   // Of the queries.
  const Dims& values_;  // Their shape.
  int depth_;
  int value_depth_;
  Dim rows_;  // The queries of all heads that share a key head.
  Dim groups_;
  int warps_ = 8;
};

}  // namespace

Dim emit_split_attention(const Emitter& emitter, const Task& task) {
  return SplitAttentionWriter(emitter, task).emit();
}

}  // namespace ingot::cuda
