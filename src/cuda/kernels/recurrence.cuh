// LSTM, GRU and plain RNN, as Recurrence in ir/ops/recurrence.h defines them. All operands are dense.
#pragma once
#include "reduce.cuh"
#include "shared.cuh"

namespace ingot::cuda {

// One hidden unit of one sequence in one direction.
template <class Element, class Args>
class Cell {
 public:
  static constexpr int kGates = Args::kGates;
  static constexpr bool kIsLstm = kGates == 4;
  static constexpr int kHidden = Args::kHidden;

  Cell(const Args& args, int direction, int sequence, int unit)
      : args_(args),
        direction_(direction),
        sequence_(sequence),
        unit_(unit),
        exists_(sequence < args.batch && unit < kHidden) {
    length_ = max(0, min(load<1>(args.lengths + sequence, exists_)[0], args.steps));
    h_ = load<1>(args.first_h + state_index(), exists_)[0];
    c_ = load<1>(args.first_c + (kIsLstm ? state_index() : direction * kHidden + unit), exists_)[0];
  }

  f32 h() const { return h_; }

  // For a cell that leaves the registers between steps. `saved` has two floats for each cell.
  void save(f32* saved) const {
    const f32 state[] = {h_, c_};
    store<2>(saved + 2 * state_index(), state, exists_);
  }
  void resume(const f32* saved) {
    const auto state = load<2>(saved + 2 * state_index(), exists_);
    h_ = state[0];
    c_ = state[1];
  }
  // Into [directions, batch, hidden].
  void share_h(Element* all) const { store<1>(all + state_index(), &h_, exists_); }

  struct Inputs {
    Packed<Element, 1> gate[kGates];
  };
  Inputs load_inputs(int step) const {
    Inputs inputs;
#pragma unroll
    for (int gate = 0; gate < kGates; ++gate) {
      inputs.gate[gate] =
          load<1>(args_.projected + (row(step) * kGates + gate) * kHidden + unit_, step < length_);
    }
    return inputs;
  }

  // `recurrent` is each gate's product with the last h.
  void advance(int step, const Inputs& inputs, const f32* recurrent) {
    const auto gate = [&](int i) { return sigmoid(inputs.gate[i][0] + recurrent[i]); };
    const bool active = step < length_;
    if constexpr (kIsLstm) {
      const f32 c = gate(2) * c_ + gate(0) * tanh(inputs.gate[3][0] + recurrent[3]);
      h_ = active ? gate(1) * tanh(c) : h_;
      c_ = active ? c : c_;
    } else if constexpr (kGates == 1) {
      h_ = active ? tanh(inputs.gate[0][0] + recurrent[0] + c_) : h_;
    } else {
      const f32 candidate = tanh(inputs.gate[2][0] + gate(1) * (recurrent[2] + c_));
      h_ = active ? candidate + gate(0) * (h_ - candidate) : h_;
    }
  }

  void store_output(int step) const {
    const f32 y = step < length_ ? h_ : 0;
    store<1>(args_.y + row(step) * kHidden + unit_, &y, exists_);
  }

  void store_state() const {
    store<1>(args_.last_h + state_index(), &h_, exists_);
    if constexpr (kIsLstm) store<1>(args_.last_c + state_index(), &c_, exists_);
  }

 private:
  static f32 sigmoid(f32 x) { return is_half<Element> ? op::fast::sigmoid(x) : op::sigmoid(x); }
  // Errors add up over the steps, so not the hardware's tanh.
  static f32 tanh(f32 x) { return is_half<Element> ? 2 * op::fast::sigmoid(2 * x) - 1 : tanhf(x); }

  i64 state_index() const { return (i64(direction_) * args_.batch + sequence_) * kHidden + unit_; }
  i64 row(int step) const {
    const bool backwards = Args::kDirections == 2 ? direction_ == 1 : Args::kBackwards;
    const i64 position = backwards && step < length_ ? length_ - 1 - step : step;
    return (position * args_.batch + sequence_) * Args::kDirections + direction_;
  }

  const Args& args_;
  int direction_;
  int sequence_;
  int unit_;
  bool exists_;
  int length_;
  f32 h_;
  f32 c_;  // Except in an LSTM, the bias.
};

// For any GPU: a block for each sequence and direction, a thread for each unit, and weights from L2.
template <class Element, class Args>
struct PlainRecurrence {
  using Unit = Cell<Element, Args>;
  static constexpr int kHidden = Args::kHidden;
  static constexpr int kRows = Unit::kGates * kHidden;
  static constexpr int kRowsAtOnce = 8;
  static constexpr int kLanes = kHidden % (16 / sizeof(Element)) == 0 ? 16 / sizeof(Element) : 1;

  static void multiply(const Element* weights, const f32* h, f32* products) {
    for (int first = threadIdx.x / 32 * kRowsAtOnce; first < kRows;
         first += Args::kThreads / 32 * kRowsAtOnce) {
      Lanes<f32, kRowsAtOnce> sums{};
      for (int i = lane_index() * kLanes; i < kHidden; i += 32 * kLanes) {
#pragma unroll
        for (int row = 0; row < kRowsAtOnce; ++row) {
          const auto run = load<kLanes>(weights + (first + row) * kHidden + i, first + row < kRows);
#pragma unroll
          for (int lane = 0; lane < kLanes; ++lane) sums[row] += run[lane] * h[i + lane];
        }
      }
      reduce_group<32, 1, 32>(sums, 0.f, [](f32 a, f32 b) { return a + b; });
#pragma unroll
      for (int row = 0; row < kRowsAtOnce; ++row) {
        if (lane_index() == 0 && first + row < kRows) products[first + row] = sums[row];
      }
    }
  }

  static void run(const Args& args) {
    __shared__ __align__(16) f32 h[kHidden];
    __shared__ f32 products[kRows];
    wait_for_predecessors();
    launch_dependents();
    const int direction = blockIdx.x % Args::kDirections;
    const int unit = min(int(threadIdx.x), kHidden - 1);
    Unit cell(args, direction, blockIdx.x / Args::kDirections, threadIdx.x);
    for (int step = 0; step < args.steps; ++step) {
      const auto inputs = cell.load_inputs(step);
      if (threadIdx.x < kHidden) h[unit] = cell.h();
      __syncthreads();
      multiply(args.weights + direction * kRows * kHidden, h, products);
      __syncthreads();
      f32 recurrent[Unit::kGates];
#pragma unroll
      for (int gate = 0; gate < Unit::kGates; ++gate) recurrent[gate] = products[gate * kHidden + unit];
      cell.advance(step, inputs, recurrent);
      cell.store_output(step);
    }
    cell.store_state();
  }
};

}  // namespace ingot::cuda
