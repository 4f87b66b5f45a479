// Attention for a few queries, whose time is that of reading the keys and values.
//
// The queries of all heads that share a key head are the 16 rows of one mma, so each key is read once. Warps
// take tiles of keys in turn, each through a ring of its own, and their results are merged at the end: within
// the block, and then within a cluster or by a second kernel.
#pragma once
#include "attention_results.cuh"
#include "attention_scores.cuh"
#include "shared.cuh"
#if __CUDA_ARCH__ >= 900
#include "hopper_ptx.cuh"
#endif

namespace ingot::cuda {

// What some keys give one element of the result. Both sums are scaled by exp(-top).
struct PartialAttention {
  static constexpr f32 kFloor = -3.402823466e38f;
  f32 top = kFloor;
  f32 total = 0;
  f32 sum = 0;

  static f32 weight(f32 score, f32 top) { return op::fast::exp2((score - top) * 1.44269504f); }

  template <class Part>
  static PartialAttention merge(int count, const Part& part) {
    PartialAttention all;
#pragma unroll 16
    for (int i = 0; i < count; ++i) all.top = fmaxf(all.top, part(i).top);
#pragma unroll 16
    for (int i = 0; i < count; ++i) {
      const PartialAttention one = part(i);
      const f32 factor = weight(one.top, all.top);
      all.total += one.total * factor;
      all.sum += one.sum * factor;
    }
    return all;
  }

  template <class Args>
  f32 result(const Args& args) const {
    if (total > 0) return __fdividef(sum, total);
    const bool is_zero =
        Args::kZeroesUndefinedRows || (Args::kZeroesRowsWithoutKeys && total == 0) || args.keys == 0;
    return is_zero ? 0 : __uint_as_float(0x7fc00000);
  }
};

// Sixteen rows of one key head. A row is one query of one of its heads.
template <class Args>
struct QueryGroup {
  int batch;
  int key_head;
  int first_row;
  int rows;

  QueryGroup(const Args& args, u32 index) {
    const int all_rows = args.queries * Args::kHeadsPerKeyHead;
    const u32 down = (all_rows + 15) / 16;
    const u32 key_heads = args.heads / Args::kHeadsPerKeyHead;
    first_row = index % down * 16;
    key_head = index / down % key_heads;
    batch = index / down / key_heads;
    rows = min(all_rows - first_row, 16);
  }

  // Rows beyond the last repeat it.
  int query(int row) const { return (first_row + min(row, rows - 1)) / Args::kHeadsPerKeyHead; }
  int head(int row) const {
    return key_head * Args::kHeadsPerKeyHead + (first_row + min(row, rows - 1)) % Args::kHeadsPerKeyHead;
  }

  void write(const Args& args, int row, int column, const PartialAttention& all) const {
    f32 result = all.result(args);
    scale_results<1>(args, head(row), column, &result);
    store<1>(row_of_results(args, batch, head(row), query(row)) + column, &result);
  }
};

// Args has `splits`, the blocks that share a group's keys. They are a cluster; or, if Cluster is 0, they
// write to `partials`.
template <class Element, int Keys, int Stages, int Cluster, class Args, class Programs>
struct SplitAttention {
  using Group = QueryGroup<Args>;
  using Partial = PartialAttention;
  static constexpr int kWarps = Args::kThreads / 32;
  static constexpr int kDepthSteps = (Args::kDepth + 15) / 16;
  static constexpr int kValueSteps = (Args::kValueDepth + 15) / 16;
  // The padding spreads the rows of a matrix over all banks.
  static constexpr int kKeyPitch = kDepthSteps * 32 + 16;
  static constexpr int kValuePitch = kValueSteps * 32 + 16;
  static constexpr int kStageBytes = Keys * (kKeyPitch + kValuePitch);
  static constexpr int kWarpBytes = Stages * kStageBytes;
  static constexpr int kSumPitch = 16 * kValueSteps + 2;  // A row's sums, its top and its total.

  // A thread's share of the rows `lane / 4` and that plus 8.
  struct Running {
    f32 top[2] = {Partial::kFloor, Partial::kFloor};
    f32 total[2] = {};
    f32 sums[8 * kValueSteps] = {};
  };

  static f32* floats_at(u32 offset) { return reinterpret_cast<f32*>(dynamic_shared + offset); }

  // What no query sees becomes zeros.
  template <int Depth, int Pitch>
  static void copy_rows(u32 to, const Element* from, i64 pitch, int first_key, const VisibleKeys& wanted) {
    constexpr int kChunks = Pitch / 16 - 1;
#pragma unroll
    for (int start = 0; start < Keys * kChunks; start += 32) {
      const int row = u32(start + lane_index()) / kChunks;
      const int chunk = u32(start + lane_index()) % kChunks;
      const int key = first_key + row;
      const bool valid = key >= wanted.first && key < wanted.end && 8 * chunk < Depth;
      copy_chunk(to + row * Pitch + 16 * chunk, valid ? from + key * pitch + 8 * chunk : from,
                 valid ? 16 : 0);
    }
  }

  // The same for a tile that is wanted whole, in a fraction of the instructions.
  template <int Depth, int Pitch>
  static void copy_all_rows(u32 to, const Element* from, i64 pitch, int first_key) {
    constexpr int kChunks = Depth / 8;
    constexpr int kLanesOfRow = kChunks % 8 == 0 ? 8 : kChunks % 4 == 0 ? 4 : 2;
    const u32 lane = lane_index();
    from += (first_key + int(lane / kLanesOfRow)) * pitch + lane % kLanesOfRow * 8;
    to += lane / kLanesOfRow * Pitch + lane % kLanesOfRow * 16;
#pragma unroll
    for (int row = 0; row < Keys; row += 32 / kLanesOfRow, from += 32 / kLanesOfRow * pitch) {
#pragma unroll
      for (int chunk = 0; chunk < kChunks; chunk += kLanesOfRow)
        copy_chunk_once(to + row * Pitch + 16 * chunk, from + 8 * chunk, 16);
    }
  }

  // The cache may be fetched into L2 before earlier kernels have ended, since they write through it.
  template <int Depth>
  static void prefetch_row(const Element* row) {
#pragma unroll
    for (int first = 0; first < Depth; first += 64)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(row + first));
  }

  static void load_queries(u32 (&queries)[kDepthSteps][4], const Args& args, const Group& group) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = lane_index() / 4 + 8 * half;
      const Element* from = args.query + group.batch * args.query_batch + group.head(row) * args.query_head +
                            group.query(row) * args.query_position;
#pragma unroll
      for (int i = 0; i < 2 * kDepthSteps; ++i) {
        const int column = 8 * i + lane_index() % 4 * 2;
        queries[i / 2][i % 2 * 2 + half] =
            load<2>(from + column, row < group.rows && column < Args::kDepth).word[0];
      }
    }
  }

  // As Attention::kHides says. A finite fill stays finite, so that a row hidden whole gets equal weights.
  static f32 masked(f32 score, f32 mask) {
    constexpr f32 kLowest = -1e30f;
    if (mask <= -1e20f) return mask < kLowest && mask >= Partial::kFloor ? kLowest : mask;
    return score + mask;
  }

  // Turns the products with the keys from `first_key` on into scores.
  static void finish_scores(f32 (&scores)[Keys / 2], const Args& args, const Group& group, int first_key,
                            const VisibleKeys (&seen)[2]) {
    const auto key_of = [&](int i) { return first_key + i / 4 * 8 + lane_index() % 4 * 2 + i % 2; };
    const auto place_of = [&](int i) {
      const int row = lane_index() / 4 + i / 2 % 2 * 8;
      const u32 key = min(key_of(i), args.keys - 1);
      return ScorePlace{group.batch, group.head(row), group.query(row), int(key), key & ~7u, key & 7u};
    };
#pragma unroll
    for (int i = 0; i < Keys / 2; ++i)
      scores[i] =
          Programs::score(args, place_of(i), scores[i] * Args::kScale, Programs::keep(args, place_of(i)));
    const auto sees_all = [&](const VisibleKeys& own) {
      return own.is_plain && first_key >= own.first && first_key + Keys <= own.end;
    };
    if (__all_sync(~0u, sees_all(seen[0]) && sees_all(seen[1]))) return;
    if (__builtin_expect(Programs::kHasMask && __any_sync(~0u, !seen[0].is_plain || !seen[1].is_plain), 0)) {
#pragma unroll
      for (int i = 0; i < Keys / 2; ++i) scores[i] = masked(scores[i], Programs::mask(args, place_of(i)));
    }
#pragma unroll
    for (int i = 0; i < Keys / 2; ++i) {
      const VisibleKeys& own = seen[i / 2 % 2];
      if (u32(key_of(i) - own.first) >= u32(own.end - own.first)) scores[i] = -__uint_as_float(0x7f800000);
    }
  }

  static void multiply_by_keys(f32 (&scores)[Keys / 2], const u32 (&queries)[kDepthSteps][4], u32 keys) {
    const int lane = lane_index();
#pragma unroll
    for (int step = 0; step < kDepthSteps; ++step) {
#pragma unroll
      for (int j = 0; j < Keys / 16; ++j) {
        u32 b[4];
        load_matrices(
            b, keys + (16 * j + lane / 16 * 8 + lane % 8) * kKeyPitch + (2 * step + lane / 8 % 2) * 16);
        warp_mma<Element>(scores + 8 * j, queries[step], b[0], b[1]);
        warp_mma<Element>(scores + 8 * j + 4, queries[step], b[2], b[3]);
      }
    }
  }

  static void weigh(Running& running, f32 (&scores)[Keys / 2], int rows) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (8 * half >= rows) break;
      f32 top = running.top[half];
#pragma unroll
      for (int i = 0; i < Keys / 4; ++i) top = fmaxf(top, scores[i / 2 * 4 + 2 * half + i % 2]);
      top = fmaxf(top, exchange(top, 1));
      top = fmaxf(top, exchange(top, 2));
      const f32 decay = Partial::weight(running.top[half], top);
      running.top[half] = top;
      running.total[half] *= decay;
#pragma unroll
      for (int i = 0; i < Keys / 4; ++i) {
        f32& score = scores[i / 2 * 4 + 2 * half + i % 2];
        score = Partial::weight(score, top);
        running.total[half] += score;
      }
#pragma unroll
      for (int i = 0; i < 4 * kValueSteps; ++i) running.sums[i / 2 * 4 + 2 * half + i % 2] *= decay;
    }
  }

  static void add_values(Running& running, const f32 (&weights)[Keys / 2], u32 values) {
#pragma unroll
    for (int j = 0; j < Keys / 16; ++j) {
      u32 a[4];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        a[i] = pack_pair<Element>(weights[8 * j + 2 * i], weights[8 * j + 2 * i + 1]);
#pragma unroll
      for (int step = 0; step < kValueSteps; ++step) {
        u32 b[4];
        load_matrices_transposed(
            b, values + (16 * j + lane_index() % 16) * kValuePitch + (2 * step + lane_index() / 16) * 16);
        warp_mma<Element>(running.sums + 8 * step, a, b[0], b[1]);
        warp_mma<Element>(running.sums + 8 * step + 4, a, b[2], b[3]);
      }
    }
  }

  static void attend(Running& running, const Args& args, const Group& group, int split) {
    const Element* keys = args.key + group.batch * args.key_batch + group.key_head * args.key_head;
    const Element* values = args.value + group.batch * args.value_batch + group.key_head * args.value_head;
    const int own_key = (split * kWarps + warp_index()) * Keys;
    const int stride = args.splits * kWarps * Keys;
#pragma unroll
    for (int stage = 0; stage < Stages; ++stage) {
      const int key = own_key + stage * stride + lane_index();
      if (lane_index() >= Keys || key >= args.keys) continue;
      prefetch_row<Args::kDepth>(keys + key * args.key_position);
      prefetch_row<Args::kValueDepth>(values + key * args.value_position);
    }
    wait_for_predecessors();

    const int row = lane_index() / 4;
    const VisibleKeys seen[] = {
        VisibleKeys::of(args, group.batch, group.head(row), group.query(row)),
        VisibleKeys::of(args, group.batch, group.head(row + 8), group.query(row + 8))};
    u32 queries[kDepthSteps][4];
    load_queries(queries, args, group);
    VisibleKeys wanted{min(seen[0].first, seen[1].first), max(seen[0].end, seen[1].end)};
#pragma unroll
    for (int step = 4; step < (Args::kMasked ? 32 : 0); step *= 2)
      wanted = {min(wanted.first, exchange(wanted.first, step)), max(wanted.end, exchange(wanted.end, step))};

    const u32 ring = shared_base() + warp_index() * kWarpBytes;
    const auto request = [&](int stage, int key) {
      const u32 to = ring + stage * kStageBytes;
      constexpr bool kHasPadding = Args::kDepth % 16 != 0 || Args::kValueDepth % 16 != 0;
      if (!kHasPadding && key >= wanted.first && key + Keys <= wanted.end) {
        copy_all_rows<Args::kDepth, kKeyPitch>(to, keys, args.key_position, key);
        copy_all_rows<Args::kValueDepth, kValuePitch>(to + Keys * kKeyPitch, values, args.value_position,
                                                      key);
      } else if (key < wanted.end) {
        copy_rows<Args::kDepth, kKeyPitch>(to, keys, args.key_position, key, wanted);
        copy_rows<Args::kValueDepth, kValuePitch>(to + Keys * kKeyPitch, values, args.value_position, key,
                                                  wanted);
      }
      commit_copies();
    };
    int key = own_key;
    if (key + Keys <= wanted.first) key += (wanted.first - key - Keys + stride) / stride * stride;
#pragma unroll 1
    for (int stage = 0; stage < Stages; ++stage) request(stage, key + stage * stride);
#pragma unroll 1
    for (int stage = 0; key < wanted.end; key += stride, stage = (stage + 1) % Stages) {
      // Any sooner, the next kernels' weights would hold up the keys.
      if (key + Stages * stride >= wanted.end) launch_dependents();
      wait_for_copies<Stages - 1>();
      __syncwarp();
      f32 scores[Keys / 2] = {};
      multiply_by_keys(scores, queries, ring + stage * kStageBytes);
      finish_scores(scores, args, group, key, seen);
      weigh(running, scores, group.rows);
      add_values(running, scores, ring + stage * kStageBytes + Keys * kKeyPitch);
      __syncwarp();
      request(stage, key + Stages * stride);
    }
  }

  // In place of the warp's ring.
  static void publish(const Running& running, const Group& group) {
    f32* own = floats_at(warp_index() * kWarpBytes);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = lane_index() / 4 + 8 * half;
      f32 total = running.total[half] + exchange(running.total[half], 1);
      total += exchange(total, 2);
      if (row >= group.rows) continue;
      float2* to = reinterpret_cast<float2*>(own + row * kSumPitch);
#pragma unroll
      for (int i = 0; i < 2 * kValueSteps; ++i)
        to[4 * i + lane_index() % 4] = {running.sums[4 * i + 2 * half], running.sums[4 * i + 2 * half + 1]};
      if (lane_index() % 4 == 0) to[8 * kValueSteps] = {running.top[half], total};
    }
  }

  static Partial of_block(int row, int column) {
    return Partial::merge(kWarps, [&](int warp) {
      const f32* from = floats_at(warp * kWarpBytes) + row * kSumPitch;
      return Partial{from[kSumPitch - 2], from[kSumPitch - 1], from[column]};
    });
  }

  // Each block merges its warps' results, and then finishes some elements from those of all blocks.
  static void merge_in_cluster(const Args& args, const Group& group, int split) {
#if __CUDA_ARCH__ >= 900
    constexpr u32 kMergedAt = kWarps * kWarpBytes;
    const int count = group.rows * Args::kValueDepth;
    for (int i = threadIdx.x; i < count; i += Args::kThreads) {
      const Partial mine = of_block(i / Args::kValueDepth, i % Args::kValueDepth);
      reinterpret_cast<float4*>(floats_at(kMergedAt))[i] = {mine.top, mine.total, mine.sum};
    }
    share_with_peers();
    const int own = (count + args.splits - 1) / args.splits;
    for (int i = split * own + threadIdx.x; i < min((split + 1) * own, count); i += Args::kThreads) {
      float4 parts[Cluster > 0 ? Cluster : 1];
#pragma unroll
      for (int from = 0; from < Cluster; ++from)
        parts[from] = load_from_peer(shared_base() + kMergedAt + 16 * i, from);
      group.write(args, i / Args::kValueDepth, i % Args::kValueDepth, Partial::merge(Cluster, [&](int from) {
                    return Partial{parts[from].x, parts[from].y, parts[from].z};
                  }));
    }
    outlast_peers();
#endif
  }

  static void run(const Args& args) {
    const Group group(args, blockIdx.x / args.splits);
    const int split = blockIdx.x % args.splits;
    Running running;
    attend(running, args, group, split);
    launch_dependents();  // Some warps have no keys.
    publish(running, group);
    __syncthreads();
    if constexpr (Cluster > 1) {
      merge_in_cluster(args, group, split);
    } else {
      for (int i = threadIdx.x; i < group.rows * Args::kValueDepth; i += Args::kThreads) {
        const Partial mine = of_block(i / Args::kValueDepth, i % Args::kValueDepth);
        if constexpr (Cluster == 1) {
          group.write(args, i / Args::kValueDepth, i % Args::kValueDepth, mine);
        } else {
          args.partials[i64(blockIdx.x) * 16 * Args::kValueDepth + i] = mine;
        }
      }
    }
  }
};

// A block takes one row of a group.
template <class Args>
inline void merge_attention(const Args& args) {
  launch_dependents();
  const QueryGroup<Args> group(args, blockIdx.x / 16);
  const int row = blockIdx.x % 16;
  wait_for_predecessors();
  if (row >= group.rows || threadIdx.x >= Args::kValueDepth) return;
  const PartialAttention* first =
      args.partials + (i64(blockIdx.x / 16) * args.splits * 16 + row) * Args::kValueDepth + threadIdx.x;
  group.write(args, row, threadIdx.x, PartialAttention::merge(args.splits, [&](int split) {
                return first[split * 16 * Args::kValueDepth];
              }));
}

}  // namespace ingot::cuda
