// From attention's products to its scores: the two programs, and the keys that each query can see.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "base/visible_keys.h"
#include "cpu/run/interpreter.h"
#include "cpu/run/launches.h"
#include "cpu/run/split.h"

namespace ingot::cpu {

constexpr std::int64_t kMostKeysAtOnce = 256;

inline VisibleKeys joined(const VisibleKeys& a, const VisibleKeys& b) {
  return {std::min(a.first, b.first), std::max(a.end, b.end), a.is_plain && b.is_plain};
}

// Runs one of the config's programs on tiles of products.
class ScoreProgram {
 public:
  ScoreProgram(const Call& call, const AttentionConfig& config, const BytecodeProgram& program,
               Scratch& scratch);

  bool exists() const { return program_.code.count > 0; }
  void run(const Tile& scores, std::int64_t image, std::int64_t head, Range queries, Range keys);

 private:
  Cursor cursor_at(const TensorRef& tensor, const std::int64_t (&place)[4]) const;

  const Call& call_;
  std::span<const TensorRef> extras_;
  const BytecodeProgram& program_;
  std::span<Cursor> cursors_;
  Interpreter interpreter_;
};

// One thread's.
class ScoreFinisher {
 public:
  ScoreFinisher(const Call& call, const AttentionConfig& config, Scratch& scratch)
      : call_(call),
        config_(config),
        unmasked_(call, config, config.unmasked, scratch),
        masked_(call, config, config.masked, scratch) {}

  VisibleKeys seen_by(std::int64_t image, std::int64_t head, std::int64_t query) const;
  // Turns the products into scores, but for a factor, which it returns. `is_plain` leaves the mask out.
  float finish(const Tile& scores, std::int64_t image, std::int64_t head, Range queries, Range keys,
               bool is_plain);

 private:
  const Call& call_;
  const AttentionConfig& config_;
  ScoreProgram unmasked_;
  ScoreProgram masked_;
};

}  // namespace ingot::cpu
