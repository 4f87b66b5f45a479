// The two products of TiledAttention, for one warp's Args::kStrips strips of 16 queries. Keys and values lie
// in shared memory as panels 128 bytes wide.
#pragma once

#include "shared.cuh"

namespace ingot::cuda {

template <int Rows>
inline u32 chunk_in_panels(u32 tile, int row, int chunk) {
  return tile + chunk / 8 * Rows * 128 + swizzled(row, chunk % 8);
}

// Of 16 keys, and 32 bytes of their depth.
template <int Keys>
inline void load_keys(u32 (&fragment)[4], u32 keys, int first, int step) {
  const int lane = lane_index();
  load_matrices(fragment,
                chunk_in_panels<Keys>(keys, first + lane / 16 * 8 + lane % 8, 2 * step + lane / 8 % 2));
}

template <int Keys, class Element, class Args>
struct HalfProducts {
  static constexpr int kStrips = Args::kStrips;
  static constexpr int kValueSteps = (Args::kValueDepth + 15) / 16;
  static constexpr int kSums = 8 * kValueSteps;

  template <int Steps>
  static void score(f32 (&scores)[kStrips][Keys / 2], const u32 (&queries)[kStrips][Steps][4], u32 keys) {
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
#pragma unroll
      for (int j = 0; j < Keys / 16; ++j) {
        u32 b[4];
        load_keys<Keys>(b, keys, 16 * j, step);

#pragma unroll
        for (int s = 0; s < kStrips; ++s) {
          warp_mma<Element>(scores[s] + 8 * j, queries[s][step], b[0], b[1]);
          warp_mma<Element>(scores[s] + 8 * j + 4, queries[s][step], b[2], b[3]);
        }
      }
    }
  }

  static void add_values(f32 (&sums)[kStrips][kSums], const f32 (&weights)[kStrips][Keys / 2], u32 values) {
#pragma unroll
    for (int j = 0; j < Keys / 16; ++j) {
      u32 a[4 * kStrips];
#pragma unroll
      for (int i = 0; i < 4 * kStrips; ++i) {
        const f32* pair = weights[i / 4] + 8 * j + i % 4 * 2;
        a[i] = pack_pair<Element>(pair[0], pair[1]);
      }
#pragma unroll
      for (int step = 0; step < kValueSteps; ++step) {
        u32 b[4];
        load_matrices_transposed(
            b, chunk_in_panels<Keys>(values, 16 * j + lane_index() % 16, 2 * step + lane_index() / 16));

#pragma unroll
        for (int s = 0; s < kStrips; ++s) {
          warp_mma<Element>(sums[s] + 8 * step, a + 4 * s, b[0], b[1]);
          warp_mma<Element>(sums[s] + 8 * step + 4, a + 4 * s, b[2], b[3]);
        }
      }
    }
  }

  // A thread's results in each of its rows are runs of neighbouring columns.
  static constexpr int kLanes = 2;
  static int run_column(int run) { return 8 * run + lane_index() % 4 * 2; }
  static constexpr int sum_at(int half, int run, int lane) { return 4 * run + 2 * half + lane; }
};

// In TF32; or, if Args::kSplitsFloats, with nearly all the digits of f32. Each operand is then the sum of two
// TF32 numbers, and three of the four products of those count.
template <int Keys, class Args>
struct FloatProducts {
  static constexpr int kStrips = Args::kStrips;
  static constexpr int kPanels = (Args::kValueDepth + 31) / 32;
  static constexpr int kSums = 16 * kPanels;

  template <int Steps>
  static void score(f32 (&scores)[kStrips][Keys / 2], const u32 (&queries)[kStrips][Steps][4], u32 keys) {
    f32 rests[kStrips][Keys / 2] = {};
#pragma unroll
    for (int step = 0; step < Steps; ++step) {
#pragma unroll
      for (int j = 0; j < Keys / 16; ++j) {
        u32 b[4];
        load_keys<Keys>(b, keys, 16 * j, step);

#pragma unroll
        for (int s = 0; s < kStrips; ++s) {
          multiply(scores[s] + 8 * j, rests[s] + 8 * j, queries[s][step], b[0], b[1]);
          multiply(scores[s] + 8 * j + 4, rests[s] + 8 * j + 4, queries[s][step], b[2], b[3]);
        }
      }
    }
#pragma unroll
    for (int i = 0; Args::kSplitsFloats && i < kStrips * Keys / 2; ++i)
      scores[i % kStrips][i / kStrips] += finite_or_zero(rests[i % kStrips][i / kStrips]);
  }

  // The order of an mma's depth and columns is free. Here a thread has keys 2t and 2t + 1, as the weights
  // lie, and takes four neighbouring columns of each with one load.
  static void add_values(f32 (&sums)[kStrips][kSums], const f32 (&weights)[kStrips][Keys / 2], u32 values) {
#pragma unroll
    for (int panel = 0; panel < kPanels; ++panel) {
      // The tensor cores truncate what they add to, so each block of keys starts afresh.
      f32 own[kStrips][16] = {};
      f32 rests[kStrips][16] = {};
#pragma unroll
      for (int j = 0; j < Keys / 8; ++j) {
        const auto even = load_values(values, 8 * j, panel);
        const auto odd = load_values(values, 8 * j + 1, panel);
#pragma unroll
        for (int s = 0; s < kStrips; ++s) {
          const u32* four = reinterpret_cast<const u32*>(weights[s]) + 4 * j;
          const u32 a[] = {four[0], four[2], four[1], four[3]};
#pragma unroll
          for (int l = 0; l < 4; ++l) multiply(own[s] + 4 * l, rests[s] + 4 * l, a, even[l], odd[l]);
        }
      }
#pragma unroll
      for (int s = 0; s < kStrips; ++s) {
#pragma unroll
        for (int i = 0; i < 16; ++i)
          sums[s][16 * panel + i] +=
              Args::kSplitsFloats ? own[s][i] + finite_or_zero(rests[s][i]) : own[s][i];
      }
    }
  }

  static constexpr int kLanes = 4;
  static int run_column(int run) { return run / 2 * 32 + lane_index() % 4 * 8 + run % 2 * 4; }
  static constexpr int sum_at(int half, int run, int lane) {
    return run / 2 * 16 + 4 * lane + 2 * half + run % 2;
  }

 private:
  static Lanes<u32, 4> load_values(u32 values, int first_key, int panel) {
    const int lane = lane_index();
    return bit_cast<Lanes<u32, 4>>(
        load_shared(chunk_in_panels<Keys>(values, first_key + lane % 4 * 2, 8 * panel + lane / 4)));
  }

  // What the tensor cores drop of it.
  static u32 rest_of(u32 bits) {
    constexpr u32 kBitsOfTf32 = 0xffffe000;
    return __float_as_uint(__uint_as_float(bits) - __uint_as_float(bits & kBitsOfTf32));
  }

  // The rest of an infinity is NaN. The main product carries what is not finite.
  static f32 finite_or_zero(f32 rest) { return fabsf(rest) <= 3.402823466e38f ? rest : 0; }

  static void multiply(f32* sums, f32* rests, const u32 (&a)[4], u32 b0, u32 b1) {
    if constexpr (Args::kSplitsFloats) {
      const u32 a_rests[] = {rest_of(a[0]), rest_of(a[1]), rest_of(a[2]), rest_of(a[3])};
      warp_mma<f32>(rests, a_rests, b0, b1);
      warp_mma<f32>(sums, a, b0, b1);
      warp_mma<f32>(rests, a, rest_of(b0), rest_of(b1));
    } else {
      const u32 rounded[] = {rounded_for_tf32(a[0]), rounded_for_tf32(a[1]), rounded_for_tf32(a[2]),
                             rounded_for_tf32(a[3])};
      warp_mma<f32>(sums, rounded, rounded_for_tf32(b0), rounded_for_tf32(b1));
    }
  }
};

}  // namespace ingot::cuda
