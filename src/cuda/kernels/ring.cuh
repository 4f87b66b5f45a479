// The ring of stages between a producer thread, which fills them through TMA, and the warps that multiply.
#pragma once
#include "hopper_ptx.cuh"
#include "hopper_tile.h"

namespace ingot::cuda {

inline u32 spare_barrier(int i) { return shared_base() + 8 * (2 * kMostStages + i); }
inline u32 epilogue_space() { return shared_base() + kBarrierBytes; }

template <HopperTile T>
struct Ring {
  int stages;
  int stage = 0;
  u32 parity = 0;

  u32 full() const { return shared_base() + 8 * stage; }
  u32 empty() const { return full() + 8 * kMostStages; }
  u32 left() const { return shared_base() + T.shared_bytes(0) + stage * T.stage_bytes(); }
  u32 right() const { return left() + T.m * T.k * 2; }

  void next() {
    if (++stage < stages) return;
    stage = 0;
    parity ^= 1;
  }
  void skip(int steps) {
    parity ^= (stage + steps) / stages & 1;
    stage = (stage + steps) % stages;
  }

  // Called by one warp. A stage is empty once every warp that reads it, in every sharing block, says so.
  void init() const {
    const Ring mine{stages, lane_index()};
    if (mine.stage >= stages) return;
    barrier_init(mine.full(), 1);
    barrier_init(mine.empty(), 4 * T.crew * T.share);
  }
  void await_full() const { barrier_wait(full(), parity); }
  void await_empty() const { barrier_wait(empty(), parity ^ 1); }  // A fresh barrier lets parity 1 through.
  void release() const {
    if (lane_index() >= T.share) return;
    T.share > 1 ? barrier_arrive_in(empty(), lane_index()) : barrier_arrive(empty());
  }
};

// The consumers and the producer's warpgroup must together stay within 64K registers.
template <HopperTile T>
inline void become_consumer() {
  if constexpr (T.heavy()) raise_registers<T.warps() == 8 ? 232 : 160>();
}

template <HopperTile T>
inline void become_producer() {
  if constexpr (T.heavy()) lower_registers<T.warps() == 8 ? 40 : 32>();
}

}  // namespace ingot::cuda
