// How Hopper's attention divides its work and its shared memory. The host reads this file too.
#pragma once
#include "hopper_tile.h"

namespace ingot::cuda {

// Tensors lie in shared memory as panels 64 wide; TMA pads a depth of less with zeros.
struct AttentionTile {
  int crew = 1;          // Warpgroups, each with 64 queries.
  int keys = 128;        // Of one block.
  int depth = 64;        // Of the queries and keys.
  int value_width = 64;  // What one item takes of the values' depth.

  constexpr int key_panels() const { return (depth + 63) / 64; }
  constexpr int value_panels() const { return (value_width + 63) / 64; }
  constexpr int panels() const { return key_panels() > value_panels() ? key_panels() : value_panels(); }
  // Narrow heads leave room to load the next item's queries early.
  constexpr int query_buffers() const { return panels() <= 2 ? 2 : 1; }
  // A stage of the ring is a block of keys, or their values. A warp's slots hold its queries, and then its
  // results.
  constexpr HopperTile ring() const {
    return {.m = keys * panels(), .n = 0, .crew = crew, .slots = query_buffers() * panels()};
  }
  // Two blocks of one warpgroup share a multiprocessor, unless they need its registers or its memory.
  constexpr int blocks_per_processor() const { return crew == 1 && panels() <= 2 ? 2 : 1; }
};

}  // namespace ingot::cuda
