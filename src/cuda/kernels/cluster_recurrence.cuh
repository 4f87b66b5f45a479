// A recurrent layer with the weights in registers. A cluster takes eight sequences in one direction; each of
// its blocks has 32 hidden units, and each warp four. After a step, every warp sends its h to every block.
#pragma once
#include "hopper_ptx.cuh"
#include "recurrence.cuh"

namespace ingot::cuda {

template <class Element, class Args>
struct ClusterRecurrence {
  using Unit = Cell<Element, Args>;
  static constexpr int kHidden = Args::kHidden;
  static constexpr int kBlocks = kHidden / 32;
  static constexpr int kRowBytes = 2 * kHidden + 16;  // Padded, so that eight rows cover all banks.

  // Two of each, for alternate steps. A block can get h(t + 2) only after all have read h(t), since it is
  // made from everyone's h(t + 1).
  static u32 arrived(int step) { return shared_base() + step % 2 * 8; }
  static u32 states(int step) { return shared_base() + 16 + step % 2 * 8 * kRowBytes; }

  // Row r of a warp's matrix is gate r / 4 of its unit r % 4.
  static void load_weights(u32 (&fragments)[kHidden / 16][4], const Element* weights, int unit) {
#pragma unroll
    for (int i = 0; i < kHidden / 4; ++i) {
      const int gate = lane_index() / 16 + i % 2 * 2;
      const Element* from = weights + (gate * kHidden + unit) * kHidden + i / 2 * 8 + lane_index() % 4 * 2;
      fragments[i / 4][i % 4] = load<2>(from, gate < Unit::kGates).word[0];
    }
  }

  // The four gates of this thread's unit and sequence.
  static Lanes<f32, 4> multiply(const u32 (&fragments)[kHidden / 16][4], int step) {
    f32 chains[4][4] = {};
#pragma unroll
    for (int i = 0; i < kHidden / 32; ++i) {
      u32 h[4];
      load_matrices(h, states(step) + lane_index() % 8 * kRowBytes + i * 64 + lane_index() / 8 * 16);
      warp_mma<Element>(chains[i % 2 * 2], fragments[2 * i], h[0], h[1]);
      warp_mma<Element>(chains[i % 2 * 2 + 1], fragments[2 * i + 1], h[2], h[3]);
    }
    f32 sums[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) sums[i] = (chains[0][i] + chains[1][i]) + (chains[2][i] + chains[3][i]);

    // The warp's lower half has gates 0 and 2 of two sequences, and its upper half gates 1 and 3.
    const bool upper = lane_index() >= 16;
    Lanes<f32, 4> gates;
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
      const f32 got = exchange(upper ? sums[i] : sums[i + 1], 16);
      gates[i] = upper ? got : sums[i];
      gates[i + 1] = upper ? sums[i + 1] : got;
    }
    return gates;
  }

  // The four lanes that hold one sequence's units pool them, and each then serves a quarter of the blocks.
  static void send_state(f32 h, int step, int sequence, int first_unit, bool exists) {
    const int unit = lane_index() / 4 % 4;
    const f32 neighbour = exchange(h, 4);
    const u32 pair = unit % 2 ? pack_pair<Element>(neighbour, h) : pack_pair<Element>(h, neighbour);
    const u32 other = exchange(pair, 8);
#pragma unroll
    for (int first = 0; first < kBlocks; first += 4) {
      const int block = first + unit;
      if (!exists || block >= kBlocks) continue;
      send_two(in_block(states(step) + sequence * kRowBytes + 2 * first_unit, block), unit < 2 ? pair : other,
               unit < 2 ? other : pair, in_block(arrived(step), block));
    }
  }

  static void run(const Args& args) {
    const int direction = blockIdx.x / kBlocks % Args::kDirections;
    const int first_sequence = blockIdx.x / kBlocks / Args::kDirections * 8;
    const int first_unit = blockIdx.x % kBlocks * 32 + threadIdx.x / 32 * 4;
    const int unit = first_unit + lane_index() / 4 % 4;
    const int sequence = lane_index() % 4 * 2 + lane_index() / 16;
    const int sequences = min(args.batch - first_sequence, 8);

    if (threadIdx.x < 2) barrier_init(arrived(threadIdx.x), 1);
    u32 fragments[kHidden / 16][4];
    if constexpr (!Args::kConstantWeights) wait_for_predecessors();
    load_weights(fragments, args.weights + direction * Unit::kGates * kHidden * kHidden, unit);
    publish_barriers<kBlocks>();
    wait_for_predecessors();
    launch_dependents();

    Unit cell(args, direction, first_sequence + sequence, unit);
    auto inputs = cell.load_inputs(0);
    for (int step = 0; step < args.steps; ++step) {
      send_state(cell.h(), step, sequence, first_unit, sequence < sequences);
      if (threadIdx.x == 0) barrier_expect(arrived(step), sequences * kHidden * 2);
      if (step > 0) cell.store_output(step - 1);
      const auto next_inputs = cell.load_inputs(step + 1);
      barrier_wait(arrived(step), step / 2 & 1);
      acquire_from_peers();
      cell.advance(step, inputs, multiply(fragments, step).lane);
      inputs = next_inputs;
    }
    if (args.steps > 0) cell.store_output(args.steps - 1);
    cell.store_state();
  }
};

}  // namespace ingot::cuda
