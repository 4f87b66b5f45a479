// A product of a few rows, whose time is that of reading the weights. These are 16-bit floats, or integers of
// 8 or 4 bits that are decoded in registers.
//
// The weights are the wide operand of mma.sync: a tile is 16 columns by 8 rows. A block takes some tiles, and
// its warps share the depth, in slabs of 128 bytes of each column. Each warp has a ring of slabs of its own,
// so nothing waits at a barrier until the end. The ring fills while earlier kernels still run.
//
// A warp runs through its code once, so each instruction's latency counts. Sizes are therefore constants:
// Args has kColumns, kDepth, kLanes (of the Epilogue), `weights`, `input`, `input_pitch` and `rows`. For
// integers it has `scales`, kBlocks (of a column) and kUnitsPerBlock; and `zeros` if kHasZeros, or else
// kZero.
#pragma once
#include "block_epilogue.cuh"

namespace ingot::cuda {

template <class Element, int Bits, int Tiles, int RowTiles, int Stages, class Args, class Epilogue>
struct FewRows {
  static constexpr bool kIsQuantized = Bits < 16;
  static constexpr int kWarps = Args::kThreads / 32;
  static constexpr int kColumns = 16 * Tiles;
  static constexpr int kRows = 8 * RowTiles;
  // A unit is 32 of the depth, of which a lane holds 8 neighbours. It lies within one block of scales.
  static constexpr int kUnitBytes = 4 * Bits;
  static constexpr int kUnits = 128 / kUnitBytes;  // Of a slab.
  static constexpr int kColumnBytes = Args::kDepth * Bits / 8;
  static constexpr int kSlabs = (kColumnBytes + 128 * kWarps - 1) / (128 * kWarps);  // Of a warp.
  static constexpr bool kHasWholeSlabs = kColumnBytes % (128 * kWarps) == 0;
  static constexpr bool kHasWholeTiles = Args::kColumns % kColumns == 0;
  static constexpr int kUnitsOfRound = 8;
  static constexpr int kRounds = (kSlabs * kUnits + kUnitsOfRound - 1) / kUnitsOfRound;
  static constexpr int kUnrolledRounds = RowTiles == 1 && kRounds <= 4 ? kRounds : 1;
  // Of the input, in registers.
  static constexpr int kUnitsAhead = RowTiles == 1 ? 8 : RowTiles * Tiles < 16 ? 4 : 2;
  // Sums that do not wait for each other.
  static constexpr int kChains = Tiles * RowTiles == 1 && !kIsQuantized ? 4 : 1;
  static constexpr int kScaleBytes = kIsQuantized ? kColumns * kUnits * 4 : 0;
  static constexpr int kStageBytes = kColumns * 128 + kScaleBytes * (Args::kHasZeros ? 2 : 1);
  static constexpr int kSumPitch = kColumns + 4;
  // Decoding leaves this added to each integer.
  static constexpr f32 kOffset = is_same<Element, f16> ? 1024 : Bits == 4 ? 128 : 0;

  using Eight = Packed<Element, 8>;
  using Inputs = Lanes<Eight, RowTiles>;
  using Sums = f32[Tiles][RowTiles][4];

  // Spreads the columns that a warp reads at once over all banks.
  static u32 chunk_at(int column, int chunk) {
    return column * 128 + (chunk ^ column * (kUnitBytes / 16) % 8) * 16;
  }

  template <class T>
  static T& at(u32 offset) {
    return *reinterpret_cast<T*>(dynamic_shared + offset);
  }

  static void copy_word(u32 to, const f32* from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared_base() + to), "l"(from) : "memory");
  }

  // Columns beyond the last repeat it.
  static int column_within(int first_column, int column) {
    return kHasWholeTiles ? column : min(column, Args::kColumns - 1 - first_column);
  }

  // For each tile and unit, the scales of the columns c and c + 8 are neighbours.
  static void request_scales(const Args& args, u32 to, int first_column, int slab) {
    constexpr int kColumnsAtOnce = 32 / kUnits;
    const int unit = lane_index() % kUnits;
    const int own = lane_index() / kUnits;
    const i64 source = i64(first_column) * Args::kBlocks +
                       min(u32(slab * kUnits + unit) / Args::kUnitsPerBlock, Args::kBlocks - 1u);
#pragma unroll
    for (int first = 0; first < kColumns; first += kColumnsAtOnce) {
      const u32 place =
          to + 4 * (unit * 16 + own * 2) + 4 * (first / 16 * kUnits * 16 + first % 8 * 2 + first / 8 % 2);
      const i64 offset = source + column_within(first_column, own + first) * Args::kBlocks;
      copy_word(place, args.scales + offset);
      if constexpr (Args::kHasZeros) copy_word(place + kScaleBytes, args.zeros + offset);
    }
  }

  // The warp's slab number `turn`. What lies beyond the depth becomes zeros.
  static void request(const Args& args, int warp, int first_column, int turn) {
    const int slab = warp + turn * kWarps;
    if (turn < kSlabs) {
      const u32 stage = warp * Args::kWarpBytes + turn % Stages * kStageBytes;
      const int byte = slab * 128 + lane_index() % 8 * 16;
      const bool valid = kHasWholeSlabs || byte < kColumnBytes;
      const u8* from = args.weights + i64(first_column) * kColumnBytes + (valid ? byte : 0);
#pragma unroll
      for (int first = 0; first < kColumns; first += 4) {
        const int column = lane_index() / 8 + first;
        copy_chunk_once(shared_base() + stage + chunk_at(lane_index() / 8 + first % 8, lane_index() % 8) +
                            first / 8 * 8 * 128,
                        from + column_within(first_column, column) * kColumnBytes, valid ? 16 : 0);
      }
      if constexpr (kIsQuantized) request_scales(args, stage + kColumns * 128, first_column, slab);
    }
    if constexpr (kSlabs > Stages) commit_copies();
  }

  // One lane's way through the input. Rows beyond the last repeat it.
  class InputWalk {
   public:
    InputWalk(const Args& args, int warp, int first_row) : first_(warp * kUnits * 32 + lane_index() % 4 * 8) {
#pragma unroll
      for (int i = 0; i < RowTiles; ++i)
        rows_[i] =
            args.input + min(first_row + 8 * i + lane_index() / 4, args.rows - 1) * args.input_pitch + first_;
    }

    // `unit` counts through the warp's slabs.
    Inputs load_unit(u32 unit) const {
      const int k = (unit / kUnits * kWarps * kUnits + unit % kUnits) * 32;
      const bool valid = kHasWholeSlabs ? unit < kSlabs * kUnits : first_ + k < Args::kDepth;
      Inputs inputs;
#pragma unroll
      for (int i = 0; i < RowTiles; ++i) {
        if (!valid) continue;
        const uint4 words = *reinterpret_cast<const uint4*>(rows_[i] + k);
        inputs[i] = {{words.x, words.y, words.z, words.w}};
      }
      return inputs;
    }

   private:
    int first_;
    const Element* rows_[RowTiles];
  };

  // Nibbles are cheapest to pair with those four further on, so the input is paired likewise.
  static Eight paired(const Eight& x) {
    if constexpr (Bits != 4) return x;
    return {{__byte_perm(x.word[0], x.word[2], 0x5410), __byte_perm(x.word[0], x.word[2], 0x7632),
             __byte_perm(x.word[1], x.word[3], 0x5410), __byte_perm(x.word[1], x.word[3], 0x7632)}};
  }

  // As the low bits of a mantissa, an integer becomes a float without a conversion.
  // A lane's column is `column + lane / 4`.
  static Eight weights_of(u32 stage, int column, int unit) {
    constexpr u32 kOffsetBits = is_same<Element, f16> ? 0x64006400 : 0x43004300;
    const int byte = unit * kUnitBytes + lane_index() % 4 * Bits;
    const u32 place = stage + chunk_at(lane_index() / 4, byte / 16) + byte % 16 + column * 128;
    Eight weights;
    if constexpr (Bits == 16) {
      const uint4 words = at<uint4>(place);
      weights = {{words.x, words.y, words.z, words.w}};
    } else if constexpr (Bits == 8) {
      const uint2 words = at<uint2>(place);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const u32 word = i < 2 ? words.x : words.y;
        const int shift = i % 2 * 16;
        weights.word[i] = is_same<Element, f16> ? __byte_perm(word, kOffsetBits, i % 2 == 0 ? 0x5150 : 0x5352)
                                                : pack_pair<Element>(byte_as_float(u8(word >> shift)),
                                                                     byte_as_float(u8(word >> (shift + 8))));
      }
    } else {
      const u32 word = at<u32>(place);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        asm("lop3.b32 %0, %1, 0x000f000f, %2, 0xea;"
            : "=r"(weights.word[i])
            : "r"(word >> 4 * i), "r"(kOffsetBits));
      }
    }
    return weights;
  }

  static void multiply(f32 (&sums)[4], const Eight& upper, const Eight& lower, const Eight& x) {
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
      const u32 a[] = {upper.word[i], lower.word[i], upper.word[i + 1], lower.word[i + 1]};
      warp_mma<Element>(sums, a, x.word[i], x.word[i + 1]);
    }
  }

  // The tensor cores sum the integers as they are. The zero points and the scales follow, in f32.
  static void add_unit(Sums& sums, u32 stage, int unit, const Inputs& given) {
    Inputs x;
    f32 of_inputs[RowTiles][4] =
        {};  // Their sums, times what is to be taken off each weight if that is known.
#pragma unroll
    for (int i = 0; i < RowTiles; ++i) {
      x[i] = paired(given[i]);
      if constexpr (kIsQuantized) {
        const f32 factor = Args::kHasZeros ? 1 : -(kOffset + Args::kZero);
        const u32 pair = pack_pair<Element>(factor, factor);
        const Eight all = {{pair, pair, pair, pair}};
        multiply(of_inputs[i], all, all, x[i]);
      }
    }
#pragma unroll
    for (int tile = 0; tile < Tiles; ++tile) {
      const int column = 16 * tile;
      const Eight upper = weights_of(stage, column, unit);
      const Eight lower = weights_of(stage, column + 8, unit);
      if constexpr (kIsQuantized) {
        const u32 place = stage + kColumns * 128 + (tile * kUnits + unit) * 64 + lane_index() / 4 * 8;
        const float2 scales = at<float2>(place);
        const float2 zeros = Args::kHasZeros ? at<float2>(place + kScaleBytes) : float2{};
#pragma unroll
        for (int i = 0; i < RowTiles; ++i) {
          f32 block[4];
#pragma unroll
          for (int j = 0; j < 4; ++j)
            block[j] = Args::kHasZeros ? of_inputs[i][j] * -(kOffset + (j < 2 ? zeros.x : zeros.y))
                                       : of_inputs[i][j];
          multiply(block, upper, lower, x[i]);
#pragma unroll
          for (int j = 0; j < 4; ++j) sums[tile][i][j] += block[j] * (j < 2 ? scales.x : scales.y);
        }
      } else {
#pragma unroll
        for (int i = 0; i < RowTiles; ++i) multiply(sums[tile][i], upper, lower, x[i]);
      }
    }
  }

  static void add_slabs(Sums (&sums)[kChains], const Args& args, const InputWalk& walk, int warp,
                        int first_column) {
    Inputs ahead[kUnitsAhead];
#pragma unroll
    for (int i = 0; i < kUnitsAhead; ++i) ahead[i] = walk.load_unit(i);
    if constexpr (kSlabs <= Stages) {
      wait_for_copies<0>();
      __syncwarp();
    }
#pragma unroll kUnrolledRounds
    for (u32 round = 0; round < kRounds; ++round) {
#pragma unroll
      for (int i = 0; i < kUnitsOfRound; ++i) {
        const u32 turn = round * (kUnitsOfRound / kUnits) + i / kUnits;
        if (turn >= kSlabs) break;
        if (kSlabs > Stages && i % kUnits == 0) {
          wait_for_copies<Stages - 1>();
          __syncwarp();
        }
        add_unit(sums[i % kChains], warp * Args::kWarpBytes + turn % Stages * kStageBytes, i % kUnits,
                 ahead[i % kUnitsAhead]);
        ahead[i % kUnitsAhead] = walk.load_unit(round * kUnitsOfRound + i + kUnitsAhead);
        if (kSlabs > Stages && i % kUnits == kUnits - 1) {
          __syncwarp();
          request(args, warp, first_column, turn + Stages);
        }
      }
    }
  }

  // In place of the warp's ring.
  static void publish(const Sums (&sums)[kChains], int warp) {
    __syncwarp();
#pragma unroll
    for (int i = 0; i < Tiles * RowTiles * 4; ++i) {
      f32 sum = 0;
#pragma unroll
      for (int chain = 0; chain < kChains; ++chain) {
        const f32 part = sums[chain][i / 4 / RowTiles][i / 4 % RowTiles][i % 4];
        sum = chain == 0 ? part : sum + part;
      }
      const int row = lane_index() % 4 * 2 + (i / 4 % RowTiles * 8 + i % 2);
      const int column = lane_index() / 4 + (i / 4 / RowTiles * 16 + i / 2 % 2 * 8);
      at<f32>(warp * Args::kWarpBytes + 4 * (row * kSumPitch + column)) = sum;
    }
  }

  static Lanes<f32, Args::kLanes> totals_at(int row, int column) {
    Lanes<f32, Args::kLanes> totals;
#pragma unroll
    for (int i = 0; i < Args::kLanes; ++i) {
      f32 halves[2] = {};
#pragma unroll
      for (int warp = 0; warp < kWarps; ++warp)
        halves[warp % 2] += at<f32>(warp * Args::kWarpBytes + 4 * (row * kSumPitch + column + i));
      totals[i] = halves[0] + halves[1];
    }
    return totals;
  }

  static void run(const Args& args) {
    const int warp = warp_index();
    const u32 down = RowTiles < 4 ? 1 : (args.rows + kRows - 1) / kRows;
    const int first_row = blockIdx.x % down * kRows;
    const int first_column = blockIdx.x / down * kColumns;
#pragma unroll
    for (int turn = 0; turn < Stages; ++turn) request(args, warp, first_column, turn);
    if constexpr (kSlabs <= Stages) commit_copies();
    launch_dependents();

    const int rows = min(args.rows - first_row, kRows);
    BlockEpilogue<Args, Epilogue, kRows, kColumns, Args::kLanes, Args::kThreads> epilogue(args, first_row,
                                                                                          rows, first_column);
    SharedRowValues<Epilogue, kWarps, (kRows + kWarps - 1) / kWarps> prologue;
    auto* row_values = &at<typename Epilogue::Prologue::Values>(kWarps * Args::kWarpBytes);
    const InputWalk walk(args, warp, first_row);
    wait_for_predecessors();
    epilogue.load_operands(args);
    prologue.fetch(args, first_row, rows);

    Sums sums[kChains] = {};
    add_slabs(sums, args, walk, warp, first_column);
    publish(sums, warp);
    prologue.publish(args, row_values, rows);
    __syncthreads();
    epilogue.finish(args, row_values, totals_at);
  }
};

}  // namespace ingot::cuda
