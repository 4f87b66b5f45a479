// Two products of the same rows, with all their weights in shared memory. The middle tensor passes from the
// first's sums to the second's operand in registers, 64 columns at a time.
//
// A warpgroup takes strips of 64 rows. Each warp streams its 16 rows through a ring of slots of its own, in
// pieces 128 bytes wide: those of the input, then the middle's, then the result's. A residual arrives in the
// slot that its sum then leaves from. Maps count bytes in pairs.
//
// Args has kGroups, the warpgroups; kSlots, of each warp; kInputSteps, of 32 bytes; and kWidth, the result's
// columns as wgmma takes them. If kKeptStep is 1, the middle goes to middle_map. If it is more, the pixels of
// a picture that lie so far apart go to `kept`.
#pragma once
#include "main_loop.cuh"

namespace ingot::cuda {

// clang-format off
// d[64, N] += a[64, 32 bytes] * b[N, 32 bytes]^T, with a in registers.
#define DEFINE_MMA_OF_ROWS(N, OPERANDS)                                                                     \
  template <class T>                                                                                        \
  inline void mma_of_rows(SumOf<T> (&d)[N / 2], const u32 (&a)[4], u64 b) {                                 \
    if constexpr (is_same<T, u8>) WGMMA(N, "k32.s32.u8.s8", "+r", OPERANDS ", 1", ROWS_SOURCES);            \
    else if constexpr (is_same<T, i8>) WGMMA(N, "k32.s32.s8.s8", "+r", OPERANDS ", 1", ROWS_SOURCES);       \
    else if constexpr (sizeof(T) == 1) WGMMA(N, "k32.f32.e4m3.e4m3", "+f", OPERANDS ", 1, 1, 1", ROWS_SOURCES); \
    else WGMMA_OF_HALVES(N, OPERANDS ", 1, 1, 1, 0", ROWS_SOURCES);                                         \
  }
#define ROWS_SOURCES "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b)
DEFINE_MMA_OF_ROWS(32, "{%16,%17,%18,%19}, %20")
DEFINE_MMA_OF_ROWS(64, "{%32,%33,%34,%35}, %36")
DEFINE_MMA_OF_ROWS(96, "{%48,%49,%50,%51}, %52")
DEFINE_MMA_OF_ROWS(128, "{%64,%65,%66,%67}, %68")
DEFINE_MMA_OF_ROWS(192, "{%96,%97,%98,%99}, %100")
DEFINE_MMA_OF_ROWS(256, "{%128,%129,%130,%131}, %132")
// clang-format on

// What start_from_bias asks of Args.
template <bool HasBias, bool Quads>
struct ChainBias {
  static constexpr bool kHasBias = HasBias;
  static constexpr bool kQuads = Quads;
  const f32* bias = nullptr;
};

template <class Input, class Middle, class Args, class First, class Second>
class Chain {
 public:
  static void run(const Args& args) {
    const int warp = warp_index();
    if (threadIdx.x <= kWarps * kSlots) barrier_init(shared_base() + 8 * threadIdx.x, 1);
    publish_barriers<1>();
    if (warp == 0 && elect_one()) load_weights(args);
    wait_for_predecessors();
    launch_dependents();

    Chain chain(args, warp);
    for (int i = 0; i < kSlots - kLag; ++i) chain.fetch(i);
    barrier_wait(weights_arrived(), 0);
#pragma unroll 1
    for (int strip = first_strip(warp); strip < args.strips; strip += strips_at_once())
      chain.take_rows(first_row(args, strip, warp));
    tma_wait_read<0>();  // Shared memory must outlive the stores that read it.
  }

 private:
  static constexpr int kWarps = 4 * Args::kGroups;
  static constexpr int kSlots = Args::kSlots;
  // Where most pieces are stored, a slot is filled again one piece later, when its store has read it.
  static constexpr int kLag = Args::kKeptStep == 1 && kSlots > 3 ? 1 : 0;
  static constexpr int kStepsOfPiece = 4;
  static constexpr int kPairsOfPiece = 64;
  static constexpr int kInputPieces = (Args::kInputSteps + kStepsOfPiece - 1) / kStepsOfPiece;
  static constexpr int kResultSteps = Args::kWidth * sizeof(typename Second::Stored) / 32;
  static constexpr int kResultPieces = (kResultSteps + kStepsOfPiece - 1) / kStepsOfPiece;
  // A chunk is the 64 columns of the middle that are computed at once.
  static constexpr int kChunkColumns = 64;
  static constexpr int kStepsOfChunk = kChunkColumns * sizeof(Middle) / 32;
  static constexpr int kChunksOfPiece = kStepsOfPiece / kStepsOfChunk;
  static constexpr int kPanelBytes = kChunkColumns * 128;
  using Step = u32[4];  // 16 rows of 32 bytes.

  Chain(const Args& args, int warp) : args_(args), warp_(warp), fetched_strip_(first_strip(warp)) {}

  static int first_strip(int warp) { return warp / 4 * gridDim.x + blockIdx.x; }
  static int strips_at_once() { return Args::kGroups * gridDim.x; }
  static int first_row(const Args& args, int strip, int warp) {
    return (args.backwards ? args.strips - 1 - strip : strip) * 64 + warp % 4 * 16;
  }

  // Shared memory holds the barriers and the slots. Then, for each piece of the middle, the weights that make
  // it, in a panel for each chunk and each piece of the input; and those that read it.
  static u32 weights_arrived() { return shared_base() + 8 * kWarps * kSlots; }
  u32 arrived(int slot) const { return shared_base() + 8 * (warp_ * kSlots + slot); }
  u32 space(int slot) const { return epilogue_space() + (warp_ * kSlots + slot) * kSlotBytes; }
  static constexpr int kFirstBytes = kChunksOfPiece * kInputPieces * kPanelBytes;
  static constexpr int kWeightBytes = kFirstBytes + Args::kWidth * 128;
  static u32 weights(int piece) {
    return epilogue_space() + kWarps * kSlots * kSlotBytes + piece * kWeightBytes;
  }

  static void load_weights(const Args& args) {
    barrier_expect(weights_arrived(), args.middle_pieces * kWeightBytes);
#pragma unroll 1
    for (int piece = 0; piece < args.middle_pieces; ++piece) {
#pragma unroll
      for (int panel = 0; panel < kChunksOfPiece * kInputPieces; ++panel) {
        tma_load(weights(piece) + panel * kPanelBytes, args.first_weight_map, weights_arrived(),
                 panel % kInputPieces * kPairsOfPiece,
                 (piece * kChunksOfPiece + panel / kInputPieces) * kChunkColumns);
      }
      tma_load(weights(piece) + kFirstBytes, args.second_weight_map, weights_arrived(), piece * kPairsOfPiece,
               0);
    }
  }

  // Requests the next piece of the stream. One that has nothing to load only gets its slot.
  void fetch(int slot) {
    const int of_middle = fetched_piece_ - kInputPieces;
    const int of_result = of_middle - args_.middle_pieces;
    const TensorMap* map = of_middle < 0 ? &args_.input_map : nullptr;
    if constexpr (First::kHasStaged) map = of_middle >= 0 && of_result < 0 ? &args_.first_staged_map : map;
    if constexpr (Second::kHasStaged) map = of_result >= 0 ? &args_.second_staged_map : map;
    if (fetched_strip_ < args_.strips && elect_one()) {
      tma_wait_read<kLag>();
      const int piece = of_middle < 0 ? fetched_piece_ : of_result < 0 ? of_middle : of_result;
      const bool loads = of_middle < 0 || (of_result < 0 ? First::kHasStaged : Second::kHasStaged);
      barrier_expect(arrived(slot), loads ? kSlotBytes : 0);
      if (loads)
        tma_load(space(slot), *map, arrived(slot), piece * kPairsOfPiece,
                 first_row(args_, fetched_strip_, warp_));
    }
    ++fetched_piece_;
    if (of_result + 1 < kResultPieces) return;
    fetched_piece_ = 0;
    fetched_strip_ += strips_at_once();
  }

  u32 begin_piece() const {
    barrier_wait(arrived(slot_), parity_);
    return space(slot_);
  }

  // Each piece commits a group of stores, though it may be empty.
  void end_piece(const TensorMap* to = nullptr, int piece = 0, int row = 0) {
    fence_for_tma();
    __syncwarp();
    if (elect_one()) to != nullptr ? tma_store(*to, space(slot_), piece * kPairsOfPiece, row) : tma_commit();
    fetch(slot_ < kLag ? kSlots - 1 : slot_ - kLag);
    if (++slot_ < kSlots) return;
    slot_ = 0;
    parity_ ^= 1;
  }

  // Applies an epilogue to the sums of one step, which begins at `column` and lies at `place` in a slot.
  template <class Epilogue, class Sum>
  void finish_step(Step& words, u32 place, int row, int column, int columns, const Sum* sums) const {
    constexpr int kLanes = 4 / sizeof(typename Epilogue::Stored);
    if constexpr (Epilogue::kHasStaged) load_matrices(words, place);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int own_row = row + i % 2 * 8 + lane_index() / 4;
      const int own_column = column + (i / 2 * 4 + lane_index() % 4) * kLanes;
      auto loaded = Epilogue::load(args_, Epilogue::locate(args_, own_row), own_column,
                                   own_row < args_.rows && own_column < columns);
      if constexpr (Epilogue::kHasStaged) loaded.staged.word[0] = words[i];
      Lanes<Sum, kLanes> run;
#pragma unroll
      for (int l = 0; l < kLanes; ++l) run[l] = sums[i / 2 * 2 * kLanes + i % 2 * 2 + l / 2 * 4 + l % 2];
      words[i] =
          Packed<typename Epilogue::Stored, kLanes>::of(Epilogue::apply(args_, loaded, run).lane).word[0];
    }
  }

  // Where a row of the middle goes among those that are kept, or -1.
  int kept_row(u32 row) const {
    const u32 line = row / args_.width;
    const u32 image = line / args_.height;
    const u32 x = row - line * args_.width;
    const u32 y = line - image * args_.height;
    const bool is_kept = row < args_.rows && x % Args::kKeptStep == 0 && y % Args::kKeptStep == 0;
    const int kept =
        (image * args_.kept_height + y / Args::kKeptStep) * args_.kept_width + x / Args::kKeptStep;
    return is_kept ? kept : -1;
  }

  // Lane i has the place of row i % 16. Eight lanes copy a row. They store it after the piece's fence, which
  // would wait for them.
  void end_piece_with_some_rows(int piece, int places) {
    Lanes<u32, 4> chunks[4];
    __syncwarp();
#pragma unroll
    for (int i = 0; i < 4; ++i)
      chunks[i] = bit_cast<Lanes<u32, 4>>(
          load_shared(space(slot_) + swizzled(4 * i + lane_index() / 8, lane_index() % 8)));
    end_piece();
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int place = __shfl_sync(~0u, places, 4 * i + lane_index() / 8);
      u8* to = args_.kept + place * args_.kept_pitch + piece * 128 + lane_index() % 8 * 16;
      store<4>(reinterpret_cast<u32*>(to), chunks[i].lane, place >= 0);
    }
  }

  void take_chunk(SumOf<Middle> (&results)[Args::kWidth / 2], const Step (&inputs)[Args::kInputSteps],
                  u32 slot, int row, int piece, int chunk) const {
    const int column = (piece * kChunksOfPiece + chunk) * kChunkColumns;
    ChainBias<Args::kFirstHasBias, sizeof(Middle) == 1> bias;
    if constexpr (Args::kFirstHasBias) bias.bias = args_.first_bias;
    SumOf<Input> sums[1][kChunkColumns / 2];
    start_from_bias(sums, bias, column);
    const u64 first_weights = descriptor(weights(piece) + chunk * kInputPieces * kPanelBytes);
    pin(sums);
    mma_fence();
#pragma unroll
    for (int i = 0; i < Args::kInputSteps; ++i)
      mma_of_rows<Input>(sums[0], inputs[i],
                         first_weights + i / kStepsOfPiece * (kPanelBytes / 16) + i % kStepsOfPiece * 2);
    mma_commit();
    mma_wait<0>();  // And for the second product of the chunk before.
    pin(sums);

    constexpr int kStepColumns = kChunkColumns / kStepsOfChunk;
    Step middle[kStepsOfChunk];
#pragma unroll
    for (int i = 0; i < kStepsOfChunk; ++i) {
      const u32 place = block_in_slot(slot, chunk * kStepsOfChunk + i);
      finish_step<First>(middle[i], place, row, column + i * kStepColumns, column + kChunkColumns,
                         sums[0] + i * kStepColumns / 2);
      if constexpr (Args::kKeptStep > 0) store_matrices(place, middle[i]);
    }
    const u64 second_weights = descriptor(weights(piece) + kFirstBytes);
    pin(results);
    mma_fence();
#pragma unroll
    for (int i = 0; i < kStepsOfChunk; ++i)
      mma_of_rows<Middle>(results, middle[i], second_weights + (chunk * kStepsOfChunk + i) * 2);
    mma_commit();
  }

  void take_rows(int row) {
    Step inputs[Args::kInputSteps];
#pragma unroll
    for (int piece = 0; piece < kInputPieces; ++piece) {
      const u32 slot = begin_piece();
#pragma unroll
      for (int i = piece * kStepsOfPiece; i < min(Args::kInputSteps, (piece + 1) * kStepsOfPiece); ++i)
        load_matrices(inputs[i], block_in_slot(slot, i % kStepsOfPiece));
      end_piece();
    }

    ChainBias<Args::kSecondHasBias, sizeof(typename Second::Stored) == 1> bias;
    if constexpr (Args::kSecondHasBias) bias.bias = args_.second_bias;
    SumOf<Middle> results[1][Args::kWidth / 2];
    start_from_bias(results, bias, 0);
    int places = -1;
    if constexpr (Args::kKeptStep > 1) places = kept_row(row + lane_index() % 16);
#pragma unroll 1
    for (int piece = 0; piece < args_.middle_pieces; ++piece) {
      const u32 slot = begin_piece();
#pragma unroll
      for (int chunk = 0; chunk < kChunksOfPiece; ++chunk)
        take_chunk(results[0], inputs, slot, row, piece, chunk);
      if constexpr (Args::kKeptStep > 1) {
        end_piece_with_some_rows(piece, places);
      } else if constexpr (Args::kKeptStep == 1) {
        end_piece(&args_.middle_map, piece, row);
      } else {
        end_piece();
      }
      mma_wait<0>();
      pin(results);
    }
    write_results(results[0], row);
  }

  void write_results(const SumOf<Middle> (&results)[Args::kWidth / 2], int row) {
    constexpr int kStepColumns = Args::kWidth / kResultSteps;
#pragma unroll
    for (int piece = 0; piece < kResultPieces; ++piece) {
      const u32 slot = begin_piece();
#pragma unroll
      for (int i = piece * kStepsOfPiece; i < min(kResultSteps, (piece + 1) * kStepsOfPiece); ++i) {
        const u32 place = block_in_slot(slot, i % kStepsOfPiece);
        Step words;
        finish_step<Second>(words, place, row, i * kStepColumns, args_.columns,
                            results + i * kStepColumns / 2);
        store_matrices(place, words);
      }
      end_piece(&args_.output_map, piece, row);
    }
  }

  const Args& args_;
  int warp_;
  int slot_ = 0;
  u32 parity_ = 0;
  int fetched_strip_;
  int fetched_piece_ = 0;
};

}  // namespace ingot::cuda
