// A task is one head's run of queries. It packs a block of keys and values, and passes all its queries over
// that while it is in the cache, so the matrix of scores never exists whole.
#include "cpu/kernels/attention.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "base/visible_keys.h"
#include "cpu/kernels/pairs.h"
#include "cpu/run/blocking.h"
#include "cpu/run/interpreter.h"
#include "cpu/run/kernels.h"
#include "cpu/run/scratch.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

// The scores of this many queries and keys fit in the first-level cache.
constexpr int64_t kQueryTile = 24;
constexpr int64_t kKeyBlock = 256;
constexpr int64_t kMostQueries = 768;

// Runs one of the config's programs on tiles of products.
class ScoreProgram {
 public:
  ScoreProgram(const Call& call, const AttentionConfig& config, const BytecodeProgram& program,
               Scratch& scratch)
      : call_(call),
        extras_(call[config.extras]),
        program_(program),
        cursors_(scratch.take_span<Cursor>(extras_.size() + 2)),
        interpreter_(call, program, cursors_, kRowsAtOnce * kKeyBlock, scratch) {}

  bool exists() const { return program_.code.count > 0; }

  void run(const Tile& scores, int64_t image, int64_t head, Range queries, Range keys) {
    for (int64_t row = 0; row < queries.size; row += kRowsAtOnce) {
      const int64_t place[] = {image, head, queries.first + row, keys.first};
      for (std::size_t i = 0; i < extras_.size(); ++i) cursors_[i] = cursor_at(extras_[i], place);
      cursors_[extras_.size()] =
          cursors_.back() = {scores.data, row * scores.row_stride, scores.row_stride, 1};
      interpreter_.run(program_.whole, {std::min(kRowsAtOnce, queries.size - row), keys.size});
    }
  }

 private:
  static constexpr int64_t kRowsAtOnce = kTileElements / kKeyBlock;

  Cursor cursor_at(const TensorRef& tensor, const int64_t (&place)[4]) const {
    int64_t offset = tensor.address ? 0 : call_[tensor.iota_start];
    for (int axis = 0; axis < 4; ++axis) offset += place[axis] * call_[tensor.strides[axis]];
    return {tensor.address ? call_.pointer<std::byte>(tensor.address) : nullptr, offset,
            call_[tensor.strides[2]], call_[tensor.strides[3]]};
  }

  const Call& call_;
  std::span<const TensorRef> extras_;
  const BytecodeProgram& program_;
  std::span<Cursor> cursors_;
  Interpreter interpreter_;
};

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
        key_blocks_(Split::at_most(keys_, kKeyBlock, kStripWidth)),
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
        unmasked_(call, config, config.unmasked, scratch),
        masked_(call, config, config.masked, scratch) {}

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

  static VisibleKeys joined(const VisibleKeys& a, const VisibleKeys& b) {
    return {std::min(a.first, b.first), std::max(a.end, b.end), a.is_plain && b.is_plain};
  }

  VisibleKeys seen_by(int64_t query) const {
    if (!config_.visible.address) return {0, keys_};
    return VisibleKeys::unpack(*call_.at<int64_t>(config_.visible, {image_, head_, first_query_ + query}));
  }

  // Notes the keys that each tile of queries can see, and returns those that any can.
  VisibleKeys find_visible(const Split& tiles) {
    VisibleKeys all{keys_, 0};
    for (int64_t tile = 0; tile < tiles.parts(); ++tile) {
      VisibleKeys range{keys_, 0};
      for (int64_t row = tiles[tile].first; row < tiles[tile].end(); ++row)
        range = joined(range, seen_by(row));
      seen_by_tile_[tile] = range;
      all = joined(all, range);
    }
    return all;
  }

  // Turns the products into scores, but for a factor, which it returns.
  float finish_scores(Range queries, Range keys, bool is_plain) {
    const Tile scores = tile_of(scores_, block_pitch_);
    ScoreProgram& program = is_plain ? unmasked_ : masked_;
    if (program.exists())
      program.run(scores, image_, head_, {first_query_ + queries.first, queries.size}, keys);
    const float factor = program.exists() ? 1 : std::bit_cast<float>(config_.scale_bits);

    const float hidden = std::copysign(std::numeric_limits<float>::infinity(), -factor);
    for (int64_t row = 0; config_.visible.address && row < queries.size; ++row) {
      const VisibleKeys seen = seen_by(queries.first + row);
      const auto at = [&](int64_t key) {
        return scores.row<float>(row) + std::clamp<int64_t>(key - keys.first, 0, keys.size);
      };
      std::fill(at(0), at(seen.first), hidden);
      std::fill(at(seen.end), at(keys_), hidden);
    }
    return factor;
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

    weigh_scores(tile_of(scores_, block_pitch_), queries.size, keys.size,
                 finish_scores(queries, keys, is_plain), running_at(queries.first));

    Tile weights = tile_of(scores_, block_pitch_);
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
  ScoreProgram unmasked_;
  ScoreProgram masked_;
  Tile query_{};
  int64_t image_ = 0;
  int64_t head_ = 0;
  int64_t first_query_ = 0;
};

}  // namespace

void run_attention(const Call& call) {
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
