// Each step is shared out by direction and by strip of units, so a thread keeps the same weights in its cache
// from one step to the next.
#include "cpu/kernels/cells.h"
#include "cpu/run/blocking.h"
#include "cpu/run/kernels.h"
#include "cpu/run/scratch.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

class Recurrence {
 public:
  explicit Recurrence(const Call& call)
      : call_(call),
        config_(call.config<RecurrenceConfig>()),
        steps_(call[config_.steps]),
        batch_(call[config_.batch]),
        hidden_(call[config_.hidden]),
        strips_(strips_of(hidden_)),
        blocks_(Split::at_most(batch_, 8 * kRowUnit, kRowUnit)) {}

  void run() const {
    for_each_state([&](int64_t direction, int64_t sequence) { start(direction, sequence); });

    const int64_t tasks_per_direction = strips_.parts() * blocks_.parts();
    const int64_t work = config_.directions * config_.gates * (batch_ + 1) * hidden_ * panels_in(hidden_);
    for (int64_t step = 0; step < steps_; ++step) {
      call_.team().for_each(config_.directions * tasks_per_direction, work, [&](int64_t index) {
        const int64_t task =
            step % 2 != 0 ? mirrored(index, config_.directions * tasks_per_direction) : index;
        advance(step, task / tasks_per_direction, blocks_[task % blocks_.parts()],
                strips_[task % tasks_per_direction / blocks_.parts()]);
      });
    }

    for_each_state([&](int64_t direction, int64_t sequence) {
      std::copy_n(state(steps_, direction, sequence), hidden_,
                  call_.at(config_.last_hidden, {direction, sequence}));
    });
  }

 private:
  bool is_lstm() const { return config_.gates == 4; }

  // Reverses each thread's share of the tasks. Weights that just overflow a cache then mostly stay in it,
  // since a step begins with those that the last one ended with.
  int64_t mirrored(int64_t task, int64_t count) const {
    const int64_t threads = call_.team().threads();
    if (count % threads != 0) return task;
    const int64_t share = count / threads;
    return task - task % share + (share - 1 - task % share);
  }

  // The hidden state before a step.
  float* state(int64_t step, int64_t direction, int64_t sequence) const {
    return call_.pointer(config_.states) +
           ((step % 2 * config_.directions + direction) * batch_ + sequence) * hidden_;
  }

  template <class Visit>
  void for_each_state(const Visit& visit) const {
    for (int64_t direction = 0; direction < config_.directions; ++direction) {
      for (int64_t sequence = 0; sequence < batch_; ++sequence) visit(direction, sequence);
    }
  }

  void start(int64_t direction, int64_t sequence) const {
    std::copy_n(call_.at(config_.first_hidden, {direction, sequence}), hidden_,
                state(0, direction, sequence));
    if (!is_lstm()) return;
    std::copy_n(call_.at(config_.first_cell_or_bias, {direction, sequence}), hidden_,
                call_.at(config_.last_cell, {direction, sequence}));
  }

  void advance(int64_t step, int64_t direction, Range sequences, Range units) const {
    Scratch scratch;
    const int64_t row_stride = config_.gates * kStripWidth;
    auto* recurrent = scratch.take<float>(sequences.size * row_stride);
    const int64_t panel_stride = hidden_ * kPanelWidth;
    for (int64_t gate = 0; gate < config_.gates; ++gate) {
      const int64_t first_panel = (direction * config_.gates + gate) * panels_in(hidden_);
      multiply({.rows = sequences.size,
                .columns = units.size,
                .depth = hidden_,
                .left = {.data = state(step, direction, sequences.first), .stride = hidden_},
                .right = panels_at(
                    {call_.pointer(config_.weights) + first_panel * panel_stride, panel_stride}, units.first),
                .destination = {recurrent + gate * kStripWidth, row_stride}});
    }
    for (int64_t i = 0; i < sequences.size; ++i) {
      update_cell(step, direction, sequences.first + i, units, recurrent + i * row_stride);
    }
  }

  void update_cell(int64_t step, int64_t direction, int64_t sequence, Range units,
                   const float* recurrent) const {
    const float* previous = state(step, direction, sequence) + units.first;
    float* next = state(step + 1, direction, sequence) + units.first;
    const int64_t length =
        std::clamp<int64_t>(*call_.at<std::int32_t>(config_.lengths, {sequence}), 0, steps_);
    if (step >= length) {
      std::copy_n(previous, units.size, next);
      std::fill_n(call_.at(config_.output, {step, sequence, direction}) + units.first, units.size, 0.0F);
      return;
    }

    const bool is_backward = config_.last_is_backward != 0 && direction == config_.directions - 1;
    const int64_t time = is_backward ? length - 1 - step : step;
    const CellStep cell{.units = units.size,
                        .projected = call_.at(config_.projected, {time, sequence, direction}) + units.first,
                        .projected_gate_stride = hidden_,
                        .recurrent = recurrent,
                        .recurrent_gate_stride = kStripWidth,
                        .hidden = next};
    if (is_lstm()) {
      step_lstm(cell, call_.at(config_.last_cell, {direction, sequence}) + units.first);
    } else {
      const float* bias = call_.at(config_.first_cell_or_bias, {direction}) + units.first;
      config_.gates == 1 ? step_rnn(cell, bias) : step_gru(cell, previous, bias);
    }
    std::copy_n(next, units.size, call_.at(config_.output, {time, sequence, direction}) + units.first);
  }

  const Call& call_;
  const RecurrenceConfig& config_;
  int64_t steps_;
  int64_t batch_;
  int64_t hidden_;
  Split strips_;
  Split blocks_;
};

}  // namespace

void run_recurrence(const Call& call) { Recurrence(call).run(); }

}  // namespace ingot::cpu
