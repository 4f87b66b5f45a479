// A task is one head's run of queries. It packs a block of keys and values, and passes all its queries over
// that while it is in the cache, so the matrix of scores never exists whole.
#include "cpu/kernels/attention.h"

#include <algorithm>
#include <limits>

#include "base/visible_keys.h"
#include "cpu/kernels/pairs.h"
#include "cpu/run/attention_scores.h"
#include "cpu/run/blocking.h"
#include "cpu/run/kernels.h"
#include "cpu/run/scratch.h"
#include "cpu/run/split_attention.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

// The scores of this many queries and keys fit in the first-level cache.
constexpr int64_t kQueryTile = 24;
constexpr int64_t kMostQueries = 768;

class HeadAttention {
 public:
  HeadAttention(const Call& call, const AttentionConfig& config, int64_t most_queries, Scratch& scratch)
      : call_(call),
        config_(config),
        keys_(call[config.keys]),
        depth_(call[config.depth]),
        value_depth_(call[config.value_depth]),
        in_pairs_(config.may_use_bf16 != 0 && depth_ % 2 == 0 && has_bf16_instruction()),
        value_pitch_(round_up(value_depth_, kPanelWidth)),
        key_blocks_(Split::at_most(keys_, kMostKeysAtOnce, kStripWidth)),
        block_pitch_(round_up(key_blocks_.longest(), kPanelWidth)),
        packed_keys_{scratch.take<float>(block_pitch_ * depth_), depth_ * kPanelWidth},
        packed_values_{scratch.take<float>(block_pitch_ * value_pitch_), block_pitch_ * kPanelWidth},
        scores_(scratch.take<float>(kQueryTile * block_pitch_)),

        paired_queries_(scratch.take<float>(in_pairs_ ? most_queries * depth_ / 2 : 0)),
        paired_weights_(scratch.take<float>(in_pairs_ ? kQueryTile * block_pitch_ : 0)),
        largest_(scratch.take<float>(most_queries)),
        total_(scratch.take<float>(most_queries)),
        values_(scratch.take<float>(most_queries * value_pitch_)),
        seen_by_tile_(scratch.take<VisibleKeys>(ceil_div(most_queries, kQueryTile))),
        finisher_(call, config, scratch) {}

  void run(int64_t image, int64_t head, Range queries) {
    const int64_t key_head = head / (call_[config_.heads] / call_[config_.key_heads]);
    query_ = rows_of(config_.query, image, head, queries.first);
    if (in_pairs_) query_ = paired(query_, queries.size, depth_, tile_of(paired_queries_, depth_ / 2));
    image_ = image;
    head_ = head;
    first_query_ = queries.first;
    std::fill_n(largest_, queries.size, -std::numeric_limits<float>::infinity());
    std::fill_n(total_, queries.size, 0.0F);
    std::fill_n(values_, queries.size * value_pitch_, 0.0F);

    const Split tiles = Split::at_most(queries.size, kQueryTile, kRowUnit);
    const VisibleKeys wanted = find_visible(tiles);
    for (int64_t i = 0; i < key_blocks_.parts(); ++i) {
      const Range block = overlap(key_blocks_[i], wanted);
      if (block.size <= 0) continue;
      pack_block(rows_of(config_.key, image, key_head, block.first),
                 rows_of(config_.value, image, key_head, block.first), block.size);
      for (int64_t tile = 0; tile < tiles.parts(); ++tile) {
        const Range keys = overlap(block, seen_by_tile_[tile]);
        if (keys.size > 0) attend(tiles[tile], keys, keys.first - block.first, seen_by_tile_[tile].is_plain);
      }
    }
    // A sum over no keys is zero.
    finish_softmax(running_at(0), queries.size,
                   keys_ == 0 ? ZeroRows::without_keys : static_cast<ZeroRows>(config_.zero_rows),
                   rows_of(config_.output, image, head, queries.first));
  }

 private:
  Tile rows_of(const TensorRef& tensor, int64_t image, int64_t head, int64_t row) const {
    return tile_of(call_.at(tensor, {image, head, row}), call_[tensor.strides[2]], call_[tensor.strides[3]]);
  }

  RunningSoftmax running_at(int64_t query) const {
    return {largest_ + query, total_ + query, tile_of(values_ + query * value_pitch_, value_pitch_),
            value_depth_};
  }

  DType operands() const { return in_pairs_ ? DType::bf16 : DType::f32; }
  // The depth of a product, in 32-bit words.
  int64_t words(int64_t depth) const { return in_pairs_ ? ceil_div(depth, 2) : depth; }

  static Tile paired(const Tile& from, int64_t rows, int64_t columns, const Tile& to) {
    pair_columns(from, rows, columns, to);
    return to;
  }

  void pack_block(const Tile& key, const Tile& value, int64_t keys) const {
    pack_panels(key.row<float>(0), key.column_stride, key.row_stride, depth_, keys, packed_keys_);
    pack_panels(value.row<float>(0), value.row_stride, value.column_stride, keys, value_depth_,
                packed_values_);
    if (!in_pairs_) return;
    pair_rows(packed_keys_, panels_in(keys), depth_);
    pair_rows(packed_values_, panels_in(value_depth_), keys);
  }

  // It begins with a whole panel.
  static Range overlap(Range block, const VisibleKeys& keys) {
    const int64_t first = std::max(block.first, keys.first / kPanelWidth * kPanelWidth);
    return {first, std::min(block.end(), keys.end) - first};
  }

  // Notes the keys that each tile of queries can see, and returns those that any can.
  VisibleKeys find_visible(const Split& tiles) {
    VisibleKeys all{keys_, 0};
    for (int64_t tile = 0; tile < tiles.parts(); ++tile) {
      VisibleKeys range{keys_, 0};
      for (int64_t row = tiles[tile].first; row < tiles[tile].end(); ++row)
        range = joined(range, finisher_.seen_by(image_, head_, first_query_ + row));
      seen_by_tile_[tile] = range;
      all = joined(all, range);
    }
    return all;
  }

  // The keys begin at `packed_first` in the packed block.
  void attend(Range queries, Range keys, int64_t packed_first, bool is_plain) {
    const Split key_strips = strips_of(keys.size);
    for (int64_t i = 0; i < key_strips.parts(); ++i) {
      const Range strip = key_strips[i];
      multiply({.rows = queries.size,
                .columns = strip.size,
                .depth = words(depth_),
                .operands = operands(),
                .left = {.data = query_.row<float>(queries.first), .stride = query_.row_stride},
                .right = panels_at(packed_keys_, packed_first + strip.first),
                .destination = {scores_ + strip.first, block_pitch_}});
    }

    Tile weights = tile_of(scores_, block_pitch_);
    const float factor = finisher_.finish(weights, image_, head_,
                                          {first_query_ + queries.first, queries.size}, keys, is_plain);
    weigh_scores(weights, queries.size, keys.size, factor, running_at(queries.first));
    if (in_pairs_) {
      weights = paired(weights, queries.size, round_up(keys.size, kPanelWidth),
                       tile_of(paired_weights_, block_pitch_ / 2));
    }
    const Panels values{packed_values_.data + words(packed_first) * kPanelWidth, packed_values_.stride};
    const Split value_strips = strips_of(value_depth_);
    for (int64_t i = 0; i < value_strips.parts(); ++i) {
      const Range strip = value_strips[i];
      multiply({.rows = queries.size,
                .columns = strip.size,
                .depth = words(keys.size),
                .operands = operands(),
                .left = {.data = weights.row<float>(0), .stride = weights.row_stride},
                .right = panels_at(values, strip.first),
                .destination = {values_ + queries.first * value_pitch_ + strip.first, value_pitch_},
                .accumulates = true});
    }
  }

  const Call& call_;
  const AttentionConfig& config_;
  int64_t keys_;
  int64_t depth_;
  int64_t value_depth_;
  bool in_pairs_;
  int64_t value_pitch_;
  Split key_blocks_;
  int64_t block_pitch_;
  Panels packed_keys_;
  Panels packed_values_;
  float* scores_;

  float* paired_queries_;
  float* paired_weights_;
  float* largest_;
  float* total_;
  float* values_;
  VisibleKeys* seen_by_tile_;
  ScoreFinisher finisher_;
  Tile query_{};
  int64_t image_ = 0;
  int64_t head_ = 0;
  int64_t first_query_ = 0;
};

}  // namespace

void run_attention(const Call& call) {
  if (try_split_attention(call)) return;
  const auto& config = call.config<AttentionConfig>();
  const int64_t heads = call[config.heads];
  const int64_t all_heads = call[config.batch] * heads;
  const int64_t queries = call[config.queries];
  const Split runs =
      Split::balanced(queries, 2 * kQueryTile, kMostQueries, kRowUnit, all_heads, call.team().threads());
  const int64_t work = vectors_in(all_heads * (queries + 8) * call[config.keys] *
                                  (call[config.depth] + call[config.value_depth]));

  call.team().run(all_heads * runs.parts(), work, [&](Tasks& tasks) {
    Scratch scratch;
    HeadAttention attention(call, config, runs.longest(), scratch);
    while (const auto task = tasks.next()) {
      const int64_t head = *task / runs.parts();
      attention.run(head / heads, head % heads, runs[*task % runs.parts()]);
    }
  });
}

}  // namespace ingot::cpu
