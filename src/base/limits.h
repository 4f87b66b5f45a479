// What a model may ask of the compiler, so that a small file cannot take unbounded time or memory. They are
// far above what real models need. docs/reference/limits.md states them for users.
#pragma once

#include <cstdint>

namespace ingot::limits {

// A fuzzer meets the limits on time and memory early, and so can tell whatever gets past them.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr std::int64_t kScale = 1;
#else
constexpr std::int64_t kScale = 1000;
#endif

constexpr int kRank = 32;
constexpr int kNesting = 32;
// Of one tensor, where an axis of size 0 counts as 1. Sums of the bytes of many such still fit in 64 bits.
constexpr std::int64_t kElements = std::int64_t{1} << 44;

// With every call of a function, and every iteration of an unrolled loop.
constexpr std::int64_t kNodes = 1000 * kScale;
// What those nodes turn into.
constexpr std::int64_t kPrimitives = 8 * kNodes;
// The attributes, tensors and declarations in a file.
constexpr std::int64_t kRecords = 8 * kNodes;

// Of a size's expression: its symbols and operations, and how deep they nest.
constexpr std::int64_t kExpressionLength = 1000 * 1000;
constexpr int kExpressionDepth = 1000;
// The elements of a list of sizes, and of one that only a run knows. Each of those is a symbol, and their
// running sums take quadratic time.
constexpr std::int64_t kListedSizes = 1 << 16;
constexpr std::int64_t kComputedSizes = 1 << 10;

// A limit that grows with the model's files, since real models compute on each of their weights.
struct Allowance {
  std::int64_t base = 0;
  std::int64_t per_stored_byte = 0;

  constexpr std::int64_t for_files_of(std::int64_t bytes) const { return base + per_stored_byte * bytes; }
};

// The model, once its sparse tensors are dense and its functions are written out.
constexpr Allowance kUnpackedBytes = {1'000'000 * kScale, 64};
// Folded constants: the elements of one, the bytes of all that an engine keeps, and the work of computing
// them.
constexpr Allowance kFoldedElements = {1'100'000 * kScale, 16};
constexpr Allowance kFoldedBytes = {4'400'000 * kScale, 64};
constexpr Allowance kFoldingSteps = {20'000'000 * kScale, 4 * kScale};

}  // namespace ingot::limits
