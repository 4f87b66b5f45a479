// A recurrent layer with the weights spread over the registers of the whole GPU. A slice is
// eight hidden units of one direction. After each step, its block tells all others that its h is ready.
//
// Blocks that wait for each other must all be running, which no launch promises. So slices are handed out to
// the blocks that do run. Usually each gets one. If some do not start in time, the others take more.
#pragma once
#include "recurrence.cuh"

namespace ingot::cuda {

template <class Element, class Args>
struct GridRecurrence {
  using Unit = Cell<Element, Args>;
  static constexpr int kHidden = Args::kHidden;
  static constexpr int kUnits = 8;
  static constexpr int kSlicesPerDirection = kHidden / kUnits;
  static constexpr int kSlices = kSlicesPerDirection * Args::kDirections;
  static constexpr int kWarps = Args::kThreads / 32;
  static constexpr int kSequences = Args::kThreads / kUnits;  // At a time.
  // The warps share the depth, in runs of 32. A lane loads eight neighbours, so both operands are permuted
  // alike.
  static constexpr int kRuns = (kHidden + 32 * kWarps - 1) / (32 * kWarps);
  using Run = Packed<Element, 8>;
  using Weights = Run[4][kRuns];  // By gate.
  using Products = f32[kWarps][4][Args::kThreads];

  // In clock cycles. Blocks that can start at all do so within the first. The second only ends a broken run.
  static constexpr i64 kPatience = 50'000;
  static constexpr i64 kLongestWait = i64(1) << 36;

  // `counters` begin at zero: the slices handed out, and for each direction the steps that its slices have
  // done.
  static u32* arrivals(const Args& args, int direction) { return args.counters + 32 * (1 + direction); }

  static u32 acquire(const u32* counter) {
    u32 value;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
    return value;
  }

  // Returns once every slice has a block. One thread calls it.
  static int claim_slices(const Args& args, int* slices) {
    int count = 0;
    for (u32 slice; (slice = atomicAdd(args.counters, 1)) < kSlices;) {
      slices[count++] = slice;
      const i64 start = clock64();
      while (acquire(args.counters) < kSlices && clock64() - start < kPatience) {
      }
    }
    return count;
  }

  static void wait_for_step(const Args& args, int direction, int step) {
    if (threadIdx.x == 0) {
      const u32 expected = u32(step + 1) * kSlicesPerDirection;
      for (const i64 start = clock64(); int(acquire(arrivals(args, direction)) - expected) < 0;) {
        if (clock64() - start > kLongestWait) __trap();
      }
    }
    __syncthreads();
  }

  static void announce_step(const Args& args, int direction) {
    __syncthreads();
    if (threadIdx.x == 0)
      asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(arrivals(args, direction)) : "memory");
  }

  // The h that a step reads. A step may overwrite that of the one before last, which all have read by then.
  static Element* states(const Args& args, int step) {
    return args.states + i64(step % 2) * Args::kDirections * args.batch * kHidden;
  }

  static Run load_run(const Element* row, int run, bool exists) {
    const int first = (run * kWarps + threadIdx.x / 32) * 32 + lane_index() % 4 * 8;
    return load<8>(row + first, exists && first < kHidden);
  }

  static void load_weights(const Args& args, int direction, int first_unit, Weights& weights) {
#pragma unroll
    for (int gate = 0; gate < 4; ++gate) {
      const Element* row =
          args.weights +
          ((direction * Unit::kGates + gate) * kHidden + first_unit + lane_index() / 4) * kHidden;
#pragma unroll
      for (int run = 0; run < kRuns; ++run) weights[gate][run] = load_run(row, run, gate < Unit::kGates);
    }
  }

  // These two take this warp's share of the depth, for `count` sequences whose h begins at `h`.
  static void multiply_floats(const Weights& weights, const Element* h, int count, Products& products) {
    constexpr int kAtOnce = kRuns > 2 ? 2 : 8 / kRuns;  // Sequences whose loads are in flight.
    for (int first = 0; first < min(count, kSequences); first += kAtOnce) {
      Run states[kAtOnce][kRuns];
#pragma unroll
      for (int i = 0; i < kAtOnce * kRuns; ++i) {
        const int sequence = first + i / kRuns;
        states[i / kRuns][i % kRuns] = load_run(h + sequence * kHidden, i % kRuns, sequence < count);
      }
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        if (first + i >= count) break;
#pragma unroll
        for (int gate = 0; gate < Unit::kGates; ++gate) {
          f32 sum = 0;
#pragma unroll
          for (int j = 0; j < 8 * kRuns; ++j) sum += weights[gate][j / 8][j % 8] * states[i][j / 8][j % 8];
          sum += exchange(sum, 1);
          sum += exchange(sum, 2);
          if (lane_index() % 4 == 0)
            products[threadIdx.x / 32][gate][(first + i) * kUnits + lane_index() / 4] = sum;
        }
      }
    }
  }

  static void multiply_halves(const Weights& weights, const Element* h, int count, Products& products) {
    constexpr int kGroups = kSequences / 8;
    Run states[kGroups][kRuns];
#pragma unroll
    for (int group = 0; group < kGroups; ++group) {
      const int sequence = 8 * group + lane_index() / 4;
#pragma unroll
      for (int run = 0; run < kRuns; ++run)
        states[group][run] = load_run(h + sequence * kHidden, run, sequence < count);
    }
#pragma unroll
    for (int group = 0; group < kGroups; ++group) {
      if (8 * group >= count) break;
#pragma unroll
      for (int gate = 0; gate < Unit::kGates; gate += 2) {
        f32 sums[4] = {};
#pragma unroll
        for (int i = 0; i < 4 * kRuns; i += 2) {
          const u32* upper = weights[gate][i / 4].word + i % 4;
          const u32* lower = weights[gate + 1][i / 4].word + i % 4;
          const u32* state = states[group][i / 4].word + i % 4;
          const u32 matrix[] = {upper[0], lower[0], upper[1], lower[1]};
          warp_mma<Element>(sums, matrix, state[0], state[1]);
        }
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          const int sequence = 8 * group + lane_index() % 4 * 2 + i % 2;
          products[threadIdx.x / 32][gate + i / 2][sequence * kUnits + lane_index() / 4] = sums[i];
        }
      }
    }
  }

  // Step -1 only shares the first h.
  static void advance_slice(const Args& args, int direction, int first_unit, int step,
                            const Weights& weights) {
    __shared__ Products products;
    for (int first = 0; first < args.batch; first += kSequences) {
      Unit cell(args, direction, first + threadIdx.x / kUnits, first_unit + threadIdx.x % kUnits);
      if (step > 0) cell.resume(args.saved);
      if (step >= 0) {
        const auto inputs = cell.load_inputs(step);
        first == 0 ? wait_for_step(args, direction, step) : __syncthreads();
        const Element* h = states(args, step) + (i64(direction) * args.batch + first) * kHidden;
        if constexpr (is_half<Element>) {
          multiply_halves(weights, h, args.batch - first, products);
        } else {
          multiply_floats(weights, h, args.batch - first, products);
        }
        __syncthreads();
        f32 recurrent[4] = {};
#pragma unroll
        for (int i = 0; i < kWarps * Unit::kGates; ++i)
          recurrent[i / kWarps] += products[i % kWarps][i / kWarps][threadIdx.x];
        cell.advance(step, inputs, recurrent);
      }
      cell.share_h(states(args, step + 1));
      // The rest need not hold the others up.
      if (first + kSequences >= args.batch) announce_step(args, direction);
      if (step >= 0) cell.store_output(step);
      step == args.steps - 1 ? cell.store_state() : cell.save(args.saved);
    }
  }

  static void run(const Args& args) {
    __shared__ int slices[kSlices];
    __shared__ int slice_count;
    wait_for_predecessors();
    if (threadIdx.x == 0) slice_count = claim_slices(args, slices);
    __syncthreads();
    launch_dependents();
    Weights weights;
    for (int step = -1; step < args.steps && slice_count > 0; ++step) {
      for (int i = 0; i < slice_count; ++i) {
        const int direction = slices[i] / kSlicesPerDirection;
        const int first_unit = slices[i] % kSlicesPerDirection * kUnits;
        if (step < 0 || slice_count > 1) load_weights(args, direction, first_unit, weights);
        advance_slice(args, direction, first_unit, step, weights);
      }
    }
  }
};

}  // namespace ingot::cuda
