#include "runtime/loop.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <optional>

#include "base/error.h"
#include "base/interrupt.h"
#include "runtime/stopwatch.h"

namespace ingot::runtime {
namespace {

bool read_condition(const RunState& state, const DeviceTensor& condition) {
  std::byte value{};
  state.plan.device().download(&value, condition.data, 1, state.options.stream);
  return value != std::byte{0};
}

// Appends `row` along the first axis. The memory doubles, since the number of rows is not known.
void stack(const RunState& state, const plan::Port& port, DeviceTensor& rows, const DeviceTensor& row) {
  const std::int64_t count = rows.shape.front();
  if (count == 0) {
    std::copy(row.shape.begin(), row.shape.end(), rows.shape.begin() + 1);
  } else if (!std::equal(row.shape.begin(), row.shape.end(), rows.shape.begin() + 1)) {
    fail(Code::bad_shape, "a loop stacks a value whose shape changes from {} to {} in iteration {}",
         bracketed(std::span(rows.shape).subspan(1)), bracketed(row.shape), count);
  }
  const std::size_t row_bytes = bytes_of(port.dtype, row.shape);
  const std::size_t used = count * row_bytes;
  if (used + row_bytes > rows.memory.capacity()) {
    Lease larger = state.lease_tensor(std::max(2 * used, row_bytes));
    state.copy(larger.data(), rows.data, used);
    rows.memory = std::move(larger);
    rows.data = rows.memory.data();
  }
  state.copy(rows.data + used, row.data, row_bytes);
  ++rows.shape.front();
}

void give_own_memory(const RunState& state, DType dtype, DeviceTensor& tensor) {
  if (tensor.memory) return;
  const std::size_t bytes = bytes_of(dtype, tensor.shape);
  tensor.memory = state.lease_tensor(bytes);
  state.copy(tensor.memory.data(), tensor.data, bytes);
  tensor.data = tensor.memory.data();
}

bool stays(const plan::Block& body, std::size_t carried) {
  return body.outputs[carried].address.buffer == body.inputs[carried].address.buffer;
}

// Whether its launches are the same in each iteration, given the same shapes.
bool repeats_itself(const plan::Repeat& repeat, const plan::Block& body) {
  const auto counts = [&](const ShapeInstruction& instruction) {
    return instruction.op == ShapeOp::symbol && instruction.a == repeat.iteration_symbol;
  };
  const auto is_custom = [](const plan::Step& step) {
    return !step.variants.empty() && step.variants.front().kernel == plan::kCustomKernel;
  };
  return body.stages.size() == 1 && repeat.results.size() == repeat.carried &&
         std::ranges::none_of(body.shape_program, counts) &&
         std::ranges::none_of(body.stages[0].steps, is_custom);
}

// The rest of a loop, with the device testing its condition. The carried values stay where they are.
class Handover {
 public:
  Handover(const RunState& state, const plan::Repeat& repeat, BlockRun& body,
           std::span<const DeviceTensor> arguments) {
    // Each iteration copies its results back, which for more than this costs what the host's turn does.
    constexpr std::size_t kMostCopied = 4 << 20;
    const plan::Block& block = state.plan.plan().blocks[repeat.body];
    if (state.plan.device().is_host() || state.options.profile != nullptr || !repeats_itself(repeat, block))
      return;
    std::vector<Sizes> shapes;
    std::vector<std::byte*> inputs;
    for (const DeviceTensor& argument : arguments) {
      shapes.push_back(argument.shape);
      inputs.push_back(argument.data);
    }
    body.set_shapes(shapes, state.symbols);
    std::vector<std::size_t> copied(repeat.carried);
    for (std::size_t i = 0; i < repeat.carried; ++i) {
      if (shape_of(block.outputs[i], body.slots()) != shapes[i]) return;
      if (!stays(block, i)) copied[i] = bytes_of(block.outputs[i].dtype, shapes[i]);
    }
    if (std::reduce(copied.begin(), copied.end()) > kMostCopied) return;

    for (const std::size_t bytes : copied) results_.push_back(state.lease_tensor(bytes));
    arena_ = state.lease_arena(body.arena_bytes(), Use::arenas);
    counter_ = state.lease_tensor(sizeof(std::int32_t));
    const auto iteration = [&](StreamHandle stream) {
      const RunOptions options{.stream = stream};
      const RunState recorded{state.plan, options, state.symbols, state.status};
      body.run(
          recorded, inputs, [&](std::uint32_t i, std::size_t) { return results_[i].data(); }, arena_.data());
      for (std::size_t i = 0; i < repeat.carried; ++i)
        recorded.copy(inputs[i], results_[i].data(), copied[i]);
    };
    loop_ = state.plan.device().record_loop(iteration, inputs.front(), counter_.data());
  }

  bool has_succeeded() const { return loop_ != nullptr; }

  // Gives how many iterations it has run if the condition still holds. Calls stay short, so that a loop can
  // be cancelled.
  std::int64_t run_some(const RunState& state, std::int64_t most) {
    constexpr double kShortSeconds = 0.01;
    const auto count = static_cast<std::int32_t>(std::min(most, batch_));
    const Stopwatch watch;
    loop_->launch(count, state.options.stream);
    state.plan.device().synchronize(state.options.stream);
    if (watch.seconds() < kShortSeconds) batch_ = 2 * std::int64_t{count};
    return count;
  }

 private:
  std::vector<Lease> results_;
  Lease arena_;
  Lease counter_;
  std::unique_ptr<DeviceLoop> loop_;
  std::int64_t batch_ = 64;
};

}  // namespace

std::vector<DeviceTensor> run_loop(const RunState& state, const plan::Repeat& repeat, std::int64_t limit,
                                   std::vector<DeviceTensor> arguments) {
  std::vector<DeviceTensor> results(repeat.results.size());
  for (std::size_t i = repeat.carried; i < results.size(); ++i) {
    results[i].shape.assign(repeat.results[i].shape.size(), 0);
  }

  const plan::Block& block = state.plan.plan().blocks[repeat.body];
  for (std::size_t i = 0; i < repeat.carried; ++i) {
    if (stays(block, i)) give_own_memory(state, repeat.results[i].dtype, arguments[i]);
  }

  BlockRun body(state.plan, repeat.body);
  // A loop that has lasted so long is likely to repay its recording.
  constexpr std::int64_t kIterationsByHost = 16;
  std::optional<Handover> handover;
  for (std::int64_t iteration = 0; iteration < limit;) {
    if (repeat.has_condition && !read_condition(state, arguments.front())) break;
    if (state.options.cancelled != nullptr && *state.options.cancelled) {
      fail(Code::cancelled, "the run was cancelled in iteration {} of a loop", iteration);
    }
    Interrupts::check();
    state.status.raise_fault();
    if (repeat.has_condition && iteration == kIterationsByHost)
      handover.emplace(state, repeat, body, arguments);
    if (handover && handover->has_succeeded()) {
      iteration += handover->run_some(state, limit - iteration);
      continue;
    }
    state.symbols[repeat.iteration_symbol] = iteration++;
    std::vector<DeviceTensor> outputs = body.call(state, arguments);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (i < repeat.carried) {
        if (!stays(block, i)) arguments[i] = std::move(outputs[i]);
      } else {
        stack(state, repeat.results[i], results[i], outputs[i]);
      }
    }
  }

  for (std::size_t i = 0; i < repeat.carried; ++i) {
    // If no iteration ran, the first value's memory ends with the loop.
    give_own_memory(state, repeat.results[i].dtype, results[i] = std::move(arguments[i]));
  }
  return results;
}

}  // namespace ingot::runtime
