#include <algorithm>
#include <cstring>

#include "base/dtype.h"
#include "cpu/kernels/rank.h"
#include "cpu/kernels/running.h"
#include "cpu/run/float_mode.h"
#include "cpu/run/kernels.h"
#include "cpu/run/scratch.h"
#include "cpu/run/split.h"

namespace ingot::cpu {

using std::int64_t;

void run_scan(const Call& call) {
  const auto& scan = call.config<ScanConfig>();
  const auto dtype = static_cast<DType>(scan.dtype);
  const auto element_bytes = static_cast<int64_t>(size_of(dtype));
  const int64_t matrices = call[scan.matrices];
  const int64_t length = call[scan.length];
  const int64_t width = call[scan.width];
  constexpr int64_t kLine = 16;
  const Split strips =
      Split::balanced(width, kLine, kMostScannedColumns, kLine, matrices, call.team().threads());
  call.team().run(
      matrices * strips.parts(), matrices * length * ceil_div(width, kLine / 4), [&](Tasks& tasks) {
        const KernelFloatMode mode(Subnormals::kept);
        while (const auto task = tasks.next()) {
          const Range strip = strips[*task % strips.parts()];
          const int64_t offset = (*task / strips.parts() * length * width + strip.first) * element_bytes;
          scan_columns({.input = call.pointer<std::byte>(scan.input) + offset,
                        .output = call.pointer<std::byte>(scan.output) + offset,
                        .dtype = dtype,
                        .multiplies = scan.multiplies != 0,
                        .rows = length,
                        .columns = strip.size,
                        .row_stride = width});
        }
      });
}

void run_rank(const Call& call) {
  constexpr int64_t kWorkPerRanked = 20;
  const auto& rank = call.config<RankConfig>();
  const auto dtype = static_cast<DType>(rank.dtype);
  const int64_t rows = call[rank.rows];
  const int64_t length = call[rank.length];
  const int64_t count = call[rank.count];
  const int64_t row_bytes = call[rank.row_bytes];
  call.team().run(rows, rows * (length / 4 + count * kWorkPerRanked), [&](Tasks& tasks) {
    Scratch scratch;
    std::byte* own_space =
        row_bytes <= RankConfig::kMostOwnBytes ? scratch.take<std::byte>(row_bytes) : nullptr;
    while (const auto row = tasks.next()) {
      rank_row({.row = call.pointer<std::byte>(rank.input) + *row * length * size_of(dtype),
                .dtype = dtype,
                .length = length,
                .count = count,
                .descending = rank.descending != 0,
                .positions = call.pointer<int64_t>(rank.output) + *row * count,
                .space = own_space != nullptr ? own_space
                                              : call.pointer<std::byte>(rank.space) + *row * row_bytes});
    }
  });
}

void run_true_positions(const Call& call) {
  const auto& config = call.config<TruePositionsConfig>();
  const std::uint8_t* mask = call.pointer<std::uint8_t>(config.mask);
  const int64_t length = call[config.length];
  const int64_t most = call[config.count];
  int64_t* positions = call.pointer<int64_t>(config.output);
  int64_t count = 0;
  constexpr int64_t kRun = sizeof(std::uint64_t);
  for (int64_t first = 0; first < length && count < most; first += kRun) {
    if (first + kRun <= length) {
      std::uint64_t run = 0;
      std::memcpy(&run, mask + first, kRun);
      if (run == 0) continue;
    }
    // Each is written, and the next overwrites it unless it was true.
    for (int64_t i = first; i < std::min(first + kRun, length) && count < most; ++i) {
      positions[count] = i;
      count += mask[i] != 0 ? 1 : 0;
    }
  }
  std::fill(positions + count, positions + most, 0);
}

}  // namespace ingot::cpu
