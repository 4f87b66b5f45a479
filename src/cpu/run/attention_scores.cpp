#include "cpu/run/attention_scores.h"

#include <bit>
#include <cmath>
#include <limits>

#include "cpu/run/scratch.h"

namespace ingot::cpu {
namespace {

constexpr std::int64_t kScoreRowsAtOnce = kTileElements / kMostKeysAtOnce;

}  // namespace

ScoreProgram::ScoreProgram(const Call& call, const AttentionConfig& config, const BytecodeProgram& program,
                           Scratch& scratch)
    : call_(call),
      extras_(call[config.extras]),
      program_(program),
      cursors_(scratch.take_span<Cursor>(extras_.size() + 2)),
      interpreter_(call, program, cursors_, kScoreRowsAtOnce * kMostKeysAtOnce, scratch) {}

void ScoreProgram::run(const Tile& scores, std::int64_t image, std::int64_t head, Range queries, Range keys) {
  for (std::int64_t row = 0; row < queries.size; row += kScoreRowsAtOnce) {
    const std::int64_t place[] = {image, head, queries.first + row, keys.first};
    for (std::size_t i = 0; i < extras_.size(); ++i) cursors_[i] = cursor_at(extras_[i], place);
    cursors_[extras_.size()] = cursors_.back() = {scores.data, row * scores.row_stride, scores.row_stride, 1};
    interpreter_.run(program_.whole, {std::min(kScoreRowsAtOnce, queries.size - row), keys.size});
  }
}

Cursor ScoreProgram::cursor_at(const TensorRef& tensor, const std::int64_t (&place)[4]) const {
  std::int64_t offset = tensor.address ? 0 : call_[tensor.iota_start];
  for (int axis = 0; axis < 4; ++axis) offset += place[axis] * call_[tensor.strides[axis]];
  return {tensor.address ? call_.pointer<std::byte>(tensor.address) : nullptr, offset,
          call_[tensor.strides[2]], call_[tensor.strides[3]]};
}

VisibleKeys ScoreFinisher::seen_by(std::int64_t image, std::int64_t head, std::int64_t query) const {
  if (!config_.visible.address) return {0, call_[config_.keys]};
  return VisibleKeys::unpack(*call_.at<std::int64_t>(config_.visible, {image, head, query}));
}

float ScoreFinisher::finish(const Tile& scores, std::int64_t image, std::int64_t head, Range queries,
                            Range keys, bool is_plain) {
  ScoreProgram& program = is_plain ? unmasked_ : masked_;
  if (program.exists()) program.run(scores, image, head, queries, keys);
  const float factor = program.exists() ? 1 : std::bit_cast<float>(config_.scale_bits);

  const float hidden = std::copysign(std::numeric_limits<float>::infinity(), -factor);
  for (std::int64_t row = 0; config_.visible.address && row < queries.size; ++row) {
    const VisibleKeys seen = seen_by(image, head, queries.first + row);
    const auto at = [&](std::int64_t key) {
      return scores.row<float>(row) + std::clamp<std::int64_t>(key - keys.first, 0, keys.size);
    };
    std::fill(at(0), at(seen.first), hidden);
    std::fill(at(seen.end), at(keys.end()), hidden);
  }
  return factor;
}

}  // namespace ingot::cpu
