// A product whose weights are the 64-row operand of wgmma, and whose own rows are the narrow one. So a few
// rows waste nothing, and weights of 8 or 4 bits can be decoded in registers on their way.
//
// One warp fills a ring of stages, and begins with the weights while earlier kernels still run. The blocks of
// a cluster divide the depth, so that narrow layers have work for every multiprocessor too.
//
// Args has kColumns, kDepth, kStageDepth, kStageBytes, kRingAt, kReadsWeightsOnce, `weight_map`, `input_map`
// and `rows`. For integers it has what few_rows.cuh lists.
#pragma once
#include "block_epilogue.cuh"
#include "hopper_ptx.cuh"
#include "wgmma.cuh"

namespace ingot::cuda {

// Turns the two integers that a lane needs of one word into a pair of weights.
template <class Element, int Bits, class Args>
class PairDecoder {
 public:
  PairDecoder(f32 scale, f32 zero) {
    if constexpr (kInHalves) {
      const f32 offset = (kCentre - zero) * scale;
      scale_ = pack_pair<f16>(scale * kHalfRange, scale * kHalfRange);
      offset_ = pack_pair<f16>(offset, offset);
    } else {
      scale_ = __float_as_uint(scale);
      offset_ = __float_as_uint(zero);
    }
  }

  u32 operator()(u32 word) const { return kInHalves ? in_halves(word) : in_floats(word); }

 private:
  static constexpr bool kInHalves = is_same<Element, f16>;
  // The integers are divided by this, exactly, so that a scale is a normal f16 wherever the weights are.
  static constexpr f32 kHalfRange = 1 << (Bits - 1);
  static constexpr f32 kCentre = Args::kHasZeros ? kHalfRange : Args::kZero;

  // As bits of a mantissa, an integer becomes a float. Beside 128 the lowest bit counts 1/8, and beside 8 it
  // counts 1/128, which suits a byte or a high nibble.
  u32 in_halves(u32 word) const {
    constexpr u32 k128 = 0x5800;
    constexpr u32 k8 = 0x4800;
    u32 pair;
    if constexpr (Bits == 4) {
      asm("lop3.b32 %0, %1, 0x00f0000f, %2, 0xea;"
          : "=r"(pair)
          : "r"(__byte_perm(word, 0, lane_index() % 4 * 0x101)), "r"(k8 << 16 | k128));
    } else {
      pair = __byte_perm(word, k8, 0x5150 + lane_index() % 2 * 0x202);
    }
    const u32 centres =
        pack_pair<f16>((Bits == 4 ? 128 : 8) + kCentre / kHalfRange, 8 + kCentre / kHalfRange);
    asm("sub.rn.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(centres));
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(pair) : "r"(scale_), "r"(Args::kHasZeros ? offset_ : 0));
    return pair;
  }

  u32 in_floats(u32 word) const {
    constexpr u32 kMask = (1 << Bits) - 1;
    const u32 both = word >> lane_index() % (16 / Bits) * 2 * Bits;
    const auto weight = [&](u32 integer) {
      const f32 value = __uint_as_float(integer & kMask | 0x4b000000) - 0x1p23f;
      return (value - __uint_as_float(offset_)) * __uint_as_float(scale_);
    };
    return pack_pair<Element>(weight(both), weight(both >> Bits));
  }

  u32 scale_;
  u32 offset_;
};

template <class Element, int Bits, int Rows, int Groups, int Split, int Stages, class Args, class Epilogue>
struct StreamedProduct {
  static constexpr bool kIsQuantized = Bits < 16;
  static constexpr int kWarps = 4 * Groups;  // Those that multiply.
  static constexpr int kColumns = 64 * Groups;
  static constexpr int kSteps = (Args::kDepth + Args::kStageDepth - 1) / Args::kStageDepth;
  static constexpr int kOwnRows = (Rows + Split - 1) / Split;  // That a block finishes.

  // A stage holds panels of the input, 64 deep; panels of the weights; and their scales and zero points, one
  // for each unit of 32 of the depth.
  static constexpr int kUnits = Args::kStageDepth / 32;
  static constexpr int kColumnBytes = Args::kStageDepth * Bits / 8;
  static constexpr int kPanelWidth = kColumnBytes < 128 ? kColumnBytes : 128;
  static constexpr int kInputBytes = Rows * Args::kStageDepth * 2;
  static constexpr int kScalesAt = kInputBytes + kColumns * kColumnBytes;
  static constexpr int kScaleBytes = kColumns * kUnits * 4;

  // Shared memory holds the barriers, the row values, and the ring, whose place the sums take in the end.
  static constexpr int kRowValuesAt = 256;
  static constexpr int kRingAt = Args::kRingAt;
  static constexpr int kSumPitch = kColumns + 4;

  static constexpr int kRowsOfWarp =
      kOwnRows < 4 * kWarps ? (kOwnRows + kWarps - 1) / kWarps : 4;  // At once.
  using RowValues = SharedRowValues<Epilogue, kWarps, kRowsOfWarp>;
  using Sums = f32[Rows / 2];

  struct Share {
    int first_row;
    int first_column;
    int first_step;
    int steps;
  };

  static int rank() { return blockIdx.x % Split; }
  static u32 stage_at(int stage) { return kRingAt + stage * Args::kStageBytes; }
  static u32 full(int stage) { return shared_base() + 8 * stage; }
  static u32 empty(int stage) { return full(Stages + stage); }

  template <class T>
  static T& at(u32 offset) {
    return *reinterpret_cast<T*>(dynamic_shared + offset);
  }

  // ---- The warp that loads

  // Columns beyond the last repeat it.
  static void request_parameters(u32 to, const f32* all, int first_column, int step) {
    constexpr bool kInChunks = Args::kUnitsPerBlock == 1 && Args::kBlocks % kUnits == 0;
    constexpr int kWords = kInChunks ? 4 : 1;
#pragma unroll 4
    for (int i = lane_index() * kWords; i < kColumns * kUnits; i += 32 * kWords) {
      const int column = min(first_column + i / kUnits, Args::kColumns - 1);
      const u32 block = min(u32(step * kUnits + i % kUnits) / Args::kUnitsPerBlock, Args::kBlocks - 1u);
      const f32* from = all + i64(column) * Args::kBlocks + block;
      if constexpr (kInChunks) {
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(to + 4 * i), "l"(from)
                     : "memory");
      } else {
        asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], 4;" ::"r"(to + 4 * i), "l"(from)
                     : "memory");
      }
    }
  }

  static void request_weights(const Args& args, const Share& share, int turn) {
    const int stage = turn % Stages;
    const int step = share.first_step + turn;
    const u32 to = shared_base() + stage_at(stage);
    if (elect_one()) {
      barrier_expect(full(stage), kScalesAt);
#pragma unroll
      for (int byte = 0; byte < kColumnBytes; byte += kPanelWidth) {
        if constexpr (Args::kReadsWeightsOnce) {
          tma_load_once(to + kInputBytes + byte * kColumns, args.weight_map, full(stage),
                        (step * kColumnBytes + byte) / 2, share.first_column);
        } else {
          tma_load(to + kInputBytes + byte * kColumns, args.weight_map, full(stage),
                   (step * kColumnBytes + byte) / 2, share.first_column);
        }
      }
    }
    if constexpr (kIsQuantized) {
      request_parameters(to + kScalesAt, args.scales, share.first_column, step);
      if constexpr (Args::kHasZeros)
        request_parameters(to + kScalesAt + kScaleBytes, args.zeros, share.first_column, step);
      asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(full(stage)) : "memory");
    }
  }

  static void request_input(const Args& args, const Share& share, int turn) {
    if (!elect_one()) return;
#pragma unroll
    for (int k = 0; k < Args::kStageDepth; k += 64) {
      tma_load(shared_base() + stage_at(turn % Stages) + Rows * 2 * k, args.input_map, full(turn % Stages),
               (share.first_step + turn) * Args::kStageDepth + k, share.first_row);
    }
  }

  static void produce(const Args& args, const Share& share) {
    const int early = min(share.steps, Stages);
#pragma unroll 1
    for (int turn = 0; turn < early; ++turn) request_weights(args, share, turn);
    launch_dependents();
    wait_for_predecessors();
#pragma unroll 1
    for (int turn = 0; turn < early; ++turn) request_input(args, share, turn);
#pragma unroll 1
    for (int turn = Stages; turn < share.steps; ++turn) {
      barrier_wait(empty(turn % Stages), (turn / Stages - 1) % 2);
      request_weights(args, share, turn);
      request_input(args, share, turn);
    }
    __syncwarp();
  }

  // ---- The warps that multiply. A lane holds the sums of its own column, and of the one 8 further on.

  static int own_column() { return threadIdx.x / 32 * 16 + lane_index() / 4; }

  // A descriptor counts 16 bytes, and no address within a stage carries out of its field.
  static u64 moved(u64 descriptor, int bytes) {
    return descriptor & ~0xffffffffull | u32(descriptor) + bytes / 16;
  }
  static u64 input_at(u64 stage, int k) { return moved(stage, k / 64 * Rows * 128 + k % 64 * 2); }

  static void release(int stage) {
    if (lane_index() == 0) barrier_arrive(empty(stage));
  }

  static void multiply_floats(Sums& sums, u32 stage, int warp) {
    const u64 input = descriptor(shared_base() + stage);
    const u64 weights = descriptor(shared_base() + stage + kInputBytes + warp / 4 * 64 * 128);
    mma_fence();
#pragma unroll
    for (int k = 0; k < Args::kStageDepth; k += 16)
      mma<Element>(sums, moved(weights, k / 64 * kColumns * 128 + k % 64 * 2), input_at(input, k));
    mma_commit();
  }

  // Where a lane's own column lies within a stage. Each instruction counts in decoding, so they are kept.
  struct Places {
    static constexpr int kChunks = kPanelWidth / 16;
    u32 scales = kScalesAt + own_column() * kUnits * 4;
    u32 chunks[kChunks];  // Of 16 bytes, as TMA swizzles them.

    Places() {
#pragma unroll
      for (int i = 0; i < kChunks; ++i) {
        chunks[i] = kInputBytes + own_column() * kPanelWidth +
                    (i ^ own_column() * kPanelWidth / 128 % kChunks) * 16 +
                    (Bits == 8 ? lane_index() % 4 / 2 * 4 : 0);
        // The shuffle keeps ptxas from working it out again in each turn.
        chunks[i] = __shfl_sync(~0u, chunks[i], lane_index());
      }
    }

    u32 chunk(int index, int half) const {
      return chunks[index % kChunks] + (index / kChunks * kColumns + 8 * half) * kPanelWidth;
    }
  };

  // Two operands of wgmma.
  static void decode_unit(u32* operands, const Places& places, u32 stage, int unit) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const u32 scale = stage + places.scales + (8 * half * kUnits + unit / 4 * 4) * 4;
      const auto parameter = [&](u32 place) {
        return bit_cast<Lanes<f32, 4>>(float4(at<float4>(place)))[unit % 4];
      };
      const PairDecoder<Element, Bits, Args> decode(
          parameter(scale), Args::kHasZeros ? parameter(scale + kScaleBytes) : Args::kZero);
      Lanes<u32, 4> words;
      if constexpr (Bits == 4)
        words = bit_cast<Lanes<u32, 4>>(uint4(at<uint4>(stage + places.chunk(unit, half))));
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if constexpr (Bits == 8) words[i] = at<u32>(stage + places.chunk(2 * unit + i / 2, half) + i % 2 * 8);
        operands[2 * i + half] = decode(words[i]);
      }
    }
  }

  // Two units are decoded while the two before them are multiplied.
  static void multiply_integers(Sums& sums, const Places& places, u32 stage, const auto& after_stage_before) {
    const u64 input = descriptor(shared_base() + stage);
#pragma unroll
    for (int first = 0; first < kUnits; first += 2) {
      u32 operands[16];
      decode_unit(operands, places, stage, first);
      decode_unit(operands + 8, places, stage, first + 1);
      mma_fence();
#pragma unroll
      for (int i = 0; i < 4; ++i)
        mma_from_registers<Element, false>(sums, operands + 4 * i, input_at(input, 32 * first + 16 * i));
      mma_commit();
      mma_wait<1>();
      if (first == 0) after_stage_before();
    }
  }

  static void multiply(Sums& sums, int steps, int warp) {
    const Places places;
    int stage = 0;
    int stage_before = 0;
    u32 parity = 0;
    pin(sums);
#pragma unroll 1
    for (int turn = 0; turn < steps; ++turn) {
      barrier_wait(full(stage), parity);
      if constexpr (kIsQuantized) {
        multiply_integers(sums, places, stage_at(stage), [&] {
          if (turn > 0) release(stage_before);
        });
      } else {
        // The weights come more slowly than they are multiplied, so a stage is best given back at once.
        multiply_floats(sums, stage_at(stage), warp);
        mma_wait<0>();
        release(stage);
      }
      stage_before = stage;
      if (++stage < Stages) continue;
      stage = 0;
      parity ^= 1;
    }
    mma_wait<0>();
    pin(sums);
  }

  static void wait_for_consumers() { asm volatile("bar.sync 1, %0;" ::"n"(32 * kWarps) : "memory"); }

  static void publish(const Sums& sums) {
    wait_for_consumers();
#pragma unroll
    for (int i = 0; i < Rows / 2; ++i) {
      const int row = i / 4 * 8 + lane_index() % 4 * 2 + i % 2;
      at<f32>(kRingAt + 4 * (row * kSumPitch + own_column() + i / 2 % 2 * 8)) = sums[i];
    }
    Split > 1 ? share_with_peers() : wait_for_consumers();
  }

  // The order of addition is fixed.
  static Lanes<f32, 4> totals_at(int own_row, int column) {
    const u32 place = shared_base() + kRingAt + 4 * ((rank() * kOwnRows + own_row) * kSumPitch + column);
    float4 parts[Split];
#pragma unroll
    for (int from = 0; from < Split; ++from)
      parts[from] = Split > 1 ? load_from_peer(place, from) : load_shared(place);
    Lanes<f32, 4> totals = bit_cast<Lanes<f32, 4>>(parts[0]);
#pragma unroll
    for (int i = 4; i < 4 * Split; ++i) totals[i % 4] += bit_cast<Lanes<f32, 4>>(parts[i / 4])[i % 4];
    return totals;
  }

  static void consume(const Args& args, const Share& share, int warp) {
    const int first_row = share.first_row + rank() * kOwnRows;
    const int rows = min(min(args.rows, share.first_row + Rows) - first_row, kOwnRows);
    BlockEpilogue<Args, Epilogue, kOwnRows, kColumns, 4, 32 * kWarps> epilogue(args, first_row, rows,
                                                                               share.first_column);
    auto* row_values = &at<typename RowValues::Values>(kRowValuesAt);
    wait_for_predecessors();
    if constexpr (Rows <= 64) epilogue.load_operands(args);
#pragma unroll 1
    for (int first = 0; first < rows; first += kRowsOfWarp * kWarps) {
      RowValues some;
      some.fetch(args, first_row + first, rows - first);
      some.publish(args, row_values + first, rows - first);
    }

    Sums sums = {};
    multiply(sums, share.steps, warp);
    if constexpr (Rows > 64) epilogue.load_operands(args);
    publish(sums);
    epilogue.finish(args, row_values, totals_at);
  }

  static void run(const Args& args) {
    const int warp = warp_index();
    const u32 down = (args.rows + Rows - 1) / Rows;
    const u32 tile = blockIdx.x / Split;
    const int first_step = rank() * kSteps / Split;
    const Share share{int(tile % down * Rows), int(tile / down * kColumns), first_step,
                      (rank() + 1) * kSteps / Split - first_step};
    if (warp == kWarps) {
      prefetch_map(args.weight_map);
      prefetch_map(args.input_map);
      if (lane_index() < Stages) {
        barrier_init(full(lane_index()), kIsQuantized ? 1 + 32 : 1);
        barrier_init(empty(lane_index()), kWarps);
      }
    }
    publish_barriers<1>();
    if (warp < kWarps) {
      consume(args, share, warp);
    } else {
      produce(args, share);
      if constexpr (Split > 1) share_with_peers();
    }
    if constexpr (Split > 1) outlast_peers();
  }
};

}  // namespace ingot::cuda
