// A task is the queries of all heads that share a key head, over a part of the keys. So a cache is read once,
// where it lies, and by all threads.
#include "cpu/run/split_attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/kernels/attention.h"
#include "cpu/kernels/few_queries.h"
#include "cpu/run/attention_scores.h"
#include "cpu/run/blocking.h"
#include "cpu/run/scratch.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

// The keys and the values of a block stay in the first-level cache.
constexpr int64_t kKeysOfBlock = 64;

struct GroupSizes {
  GroupSizes(const Call& call, const AttentionConfig& config)
      : key_heads(call[config.key_heads]),
        heads(call[config.heads] / key_heads),
        queries(call[config.queries]),
        rows(heads * queries),
        depth(call[config.depth]),
        value_depth(call[config.value_depth]),
        value_pitch(round_up(value_depth, kPanelWidth)) {}

  int64_t floats_of_partial() const { return rows * value_pitch + round_up(2 * rows, kPanelWidth); }

  RunningSoftmax partial_at(float* space, int64_t row = 0) const {
    float* largest = space + rows * value_pitch;
    return {largest + row, largest + rows + row, tile_of(space + row * value_pitch, value_pitch),
            value_depth};
  }

  int64_t key_heads;
  int64_t heads;  // Of a group.
  int64_t queries;
  int64_t rows;  // Head by head.
  int64_t depth;
  int64_t value_depth;
  int64_t value_pitch;
};

class GroupAttention {
 public:
  GroupAttention(const Call& call, const AttentionConfig& config, const GroupSizes& sizes, Scratch& scratch)
      : call_(call),
        config_(config),
        sizes_(sizes),
        queries_(tile_of(scratch.take<float>(sizes.rows * round_up(sizes.depth, kPanelWidth)),
                         round_up(sizes.depth, kPanelWidth))),
        scores_(tile_of(scratch.take<float>(sizes.rows * kKeysOfBlock), kKeysOfBlock)),
        finisher_(call, config, scratch) {}

  void gather(int64_t group, int64_t part, int64_t parts, const RunningSoftmax& running) {
    const int64_t image = group / sizes_.key_heads;
    const int64_t key_head = group % sizes_.key_heads;
    const VisibleKeys seen = begin(image, key_head * sizes_.heads, running);
    const Split split(std::max<int64_t>(seen.end - seen.first, 0), parts, kPanelWidth);
    if (part >= split.parts()) return;
    const int64_t end = seen.first + split[part].end();
    const auto rows_from = [&](const TensorRef& tensor, int64_t first, int64_t depth) {
      return KeyRows{
          tile_of(call_.at(tensor, {image, key_head, std::min(first, end)}), call_[tensor.strides[2]]),
          std::min(end - first, kKeysOfBlock), depth};
    };

    for (int64_t first = seen.first + split[part].first; first < end; first += kKeysOfBlock) {
      const KeyRows values = rows_from(config_.value, first, sizes_.value_depth);
      score_keys(queries_, sizes_.rows, rows_from(config_.key, first, sizes_.depth), values, scores_);
      float factor = 1;
      for (int64_t head = 0; head < sizes_.heads; ++head) {
        factor = finisher_.finish(tile_of(scores_.row<float>(head * sizes_.queries), kKeysOfBlock), image,
                                  key_head * sizes_.heads + head, {0, sizes_.queries}, {first, values.count},
                                  seen.is_plain);
      }
      weigh_scores(scores_, sizes_.rows, values.count, factor, running);
      add_weighted_values(scores_, sizes_.rows, values,
                          rows_from(config_.key, first + kKeysOfBlock, sizes_.depth), running.values);
    }
  }

 private:
  // Gives the keys that any of the group's queries can see.
  VisibleKeys begin(int64_t image, int64_t first_head, const RunningSoftmax& running) const {
    std::fill_n(running.largest, sizes_.rows, -std::numeric_limits<float>::infinity());
    std::fill_n(running.total, sizes_.rows, 0.0F);
    std::fill_n(running.values.row<float>(0), sizes_.rows * sizes_.value_pitch, 0.0F);
    VisibleKeys all{call_[config_.keys], 0};
    for (int64_t row = 0; row < sizes_.rows; ++row) {
      const int64_t head = first_head + row / sizes_.queries;
      float* end = std::copy_n(call_.at(config_.query, {image, head, row % sizes_.queries}), sizes_.depth,
                               queries_.row<float>(row));
      std::fill(end, queries_.row<float>(row + 1), 0.0F);
      all = joined(all, finisher_.seen_by(image, head, row % sizes_.queries));
    }
    return all;
  }

  const Call& call_;
  const AttentionConfig& config_;
  const GroupSizes& sizes_;
  Tile queries_;
  Tile scores_;
  ScoreFinisher finisher_;
};

void merge_into(const RunningSoftmax& all, const RunningSoftmax& more, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row) {
    const float largest = std::max(all.largest[row], more.largest[row]);
    const float shift = std::isinf(largest) && largest < 0 ? 0 : largest;
    const float own = std::exp(all.largest[row] - shift);
    const float other = std::exp(more.largest[row] - shift);
    all.largest[row] = largest;
    all.total[row] = all.total[row] * own + more.total[row] * other;
    auto* sums = all.values.row<float>(row);
    const auto* added = more.values.row<float>(row);
    for (int64_t i = 0; i < all.value_depth; ++i) sums[i] = sums[i] * own + added[i] * other;
  }
}

void write_group(const Call& call, const AttentionConfig& config, const GroupSizes& sizes, int64_t group,
                 float* partial) {
  for (int64_t head = 0; head < sizes.heads; ++head) {
    float* first =
        call.at(config.output, {group / sizes.key_heads, group % sizes.key_heads * sizes.heads + head});
    finish_softmax(sizes.partial_at(partial, head * sizes.queries), sizes.queries,
                   static_cast<ZeroRows>(config.zero_rows), tile_of(first, call[config.output.strides[2]]));
  }
}

// Into how many parts the keys are cut, so that all threads have as much to do.
int64_t parts_for(int64_t groups, int64_t keys, int threads) {
  constexpr int64_t kFewestKeys = 32;
  constexpr int64_t kMostPartials = 256;
  const int64_t parts = Split::balanced(keys, kFewestKeys, keys, kPanelWidth, groups, threads).parts();
  return groups * parts <= kMostPartials ? parts : 1;
}

}  // namespace

bool try_split_attention(const Call& call) {
  constexpr int64_t kMostQueriesOfHead = 4;
  constexpr int64_t kMostFloatsOfGroup = 4096;
  const auto& config = call.config<AttentionConfig>();
  const int64_t keys = call[config.keys];
  if (keys == 0 || call[config.queries] > kMostQueriesOfHead || call[config.key.strides[3]] != 1 ||
      call[config.value.strides[3]] != 1)
    return false;
  const GroupSizes sizes(call, config);
  if (sizes.rows * std::max(sizes.depth, sizes.value_depth) > kMostFloatsOfGroup) return false;

  const int64_t groups = call[config.batch] * sizes.key_heads;
  const int64_t parts = parts_for(groups, keys, call.team().threads());
  Scratch shared;
  auto* partials = shared.take<float>(parts > 1 ? groups * parts * sizes.floats_of_partial() : 0);
  const auto partial_of = [&](int64_t task) { return partials + task * sizes.floats_of_partial(); };
  const int64_t work = vectors_in(groups * (sizes.rows + 8) * keys * (sizes.depth + sizes.value_depth));
  call.team().run(groups * parts, work, [&](Tasks& tasks) {
    Scratch scratch;
    auto* own = scratch.take<float>(sizes.floats_of_partial());
    GroupAttention attention(call, config, sizes, scratch);
    while (const auto task = tasks.next()) {
      attention.gather(*task / parts, *task % parts, parts,
                       sizes.partial_at(parts > 1 ? partial_of(*task) : own));
      if (parts == 1) write_group(call, config, sizes, *task, own);
    }
  });
  for (int64_t group = 0; parts > 1 && group < groups; ++group) {
    float* first = partial_of(group * parts);
    for (int64_t part = 1; part < parts; ++part)
      merge_into(sizes.partial_at(first), sizes.partial_at(partial_of(group * parts + part)), sizes.rows);
    write_group(call, config, sizes, group, first);
  }
  return true;
}

}  // namespace ingot::cpu
