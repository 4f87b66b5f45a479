// How a Hopper kernel divides its work, its threads and its shared memory. The host reads this file too.
#pragma once
#include "types.h"

namespace ingot::cuda {

constexpr int kMostStages = 24;      // As many as the barriers have room for.
constexpr int kBarrierBytes = 1024;  // A whole period of the swizzle, so that the tiles behind stay aligned.
constexpr int kSlotBytes = 2048;     // One warp's piece of a result: 16 rows.

constexpr int kPanelColumns = 64;  // Of weights whose columns are contiguous.

// Shared memory holds the barriers, the epilogue's space, any resident weights, and then the stages of the
// ring.
struct HopperTile {
  int m = 64;
  int n = 64;
  int k = 64;     // The depth of a stage, in pairs of bytes: 16, 32 or 64.
  int crew = 1;   // Warpgroups that divide one tile's rows.
  int teams = 1;  // Crews that take tiles in turn, so that one's epilogue hides behind another's products.
  int share = 1;  // Blocks of a cluster that multicast one tile of weights.
  int slots = 0;  // Staging slots of each warp. A tile with none is stored from registers, by SmallGemm.
  int split = 1;  // Blocks of a cluster that divide the depth.
  // For a walk over patches: the room for the input of one, and for the weights. Those stay, or else a step's
  // pass with it.
  int patch_bytes = 0;
  int resident_bytes = 0;
  int passing_bytes = 0;

  constexpr bool persistent() const { return slots > 0; }
  constexpr int warps() const { return 4 * crew * teams; }
  // A heavy block has a multiprocessor to itself. It moves registers from its producer to its consumers,
  // which takes a whole warpgroup as the producer.
  constexpr bool heavy() const { return persistent() && warps() > 4; }
  // A wide tile of SmallGemm has one to itself too.
  constexpr bool wide() const { return !persistent() && m * n > 128 * 64; }
  constexpr int blocks_per_processor() const { return heavy() || wide() ? 1 : 2; }
  constexpr int threads() const { return 32 * warps() + (heavy() ? 128 : 32); }
  constexpr int stage_bytes() const {
    return patch_bytes > 0 ? m / 64 * patch_bytes + passing_bytes : (m + n) * k * 2;
  }
  // The width of the pieces in which a persistent kernel stores elements of that size.
  constexpr int piece_columns(int element_bytes) const {
    return element_bytes == 1 && n % 128 != 0 ? 64 : 128 / element_bytes;
  }
  constexpr int squares() const { return m * n / 256; }  // Of 16x16, the unit of a split.
  constexpr int epilogue_bytes() const {
    if (persistent()) return warps() * slots * kSlotBytes;
    return split > 1 ? (squares() + split - 1) / split * split * 1024 : 0;
  }
  constexpr int shared_bytes(int stages) const {
    return kBarrierBytes + epilogue_bytes() + resident_bytes + stages * stage_bytes();
  }
};

}  // namespace ingot::cuda
