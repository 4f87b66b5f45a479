// How TiledGemm divides its work, its threads and its shared memory. The host reads this file too.
#pragma once

namespace ingot::cuda {

constexpr int kStepBytes = 128;  // Of each row of both operands.

struct TiledShape {
  int m = 0;
  int n = 0;
  int warps_down = 0;
  int warps_across = 0;
  // Each team has that many warps, and takes the steps of the depth in turn with the others. So a product
  // with few tiles still has many loads in flight.
  int teams = 1;
  int stages = 2;
  // The weights' rows are so ordered in shared memory that a thread's sums are runs of this many neighbouring
  // columns.
  int run_length = 2;
  bool copies_async = true;  // Otherwise its loads pass through registers, and it has two stages.

  constexpr int warp_rows() const { return m / warps_down; }
  constexpr int warp_columns() const { return n / warps_across; }
  constexpr int team_threads() const { return 32 * warps_down * warps_across; }
  constexpr int threads() const { return teams * team_threads(); }
  constexpr int team_bytes() const { return (m + n) * kStepBytes; }
  constexpr int stage_bytes() const { return teams * team_bytes(); }
  constexpr int chunks_of_thread() const { return team_bytes() / 16 / team_threads(); }
};

}  // namespace ingot::cuda
