#include "runtime/loop.h"

#include <algorithm>

#include "base/error.h"
#include "base/interrupt.h"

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

}  // namespace

std::vector<DeviceTensor> run_loop(const RunState& state, const plan::Repeat& repeat, std::int64_t limit,
                                   std::vector<DeviceTensor> arguments) {
  std::vector<DeviceTensor> results(repeat.results.size());
  for (std::size_t i = repeat.carried; i < results.size(); ++i) {
    results[i].shape.assign(repeat.results[i].shape.size(), 0);
  }

  const plan::Block& block = state.plan.plan().blocks[repeat.body];
  const auto stays = [&](std::size_t i) {
    return block.outputs[i].address.buffer == block.inputs[i].address.buffer;
  };
  for (std::size_t i = 0; i < repeat.carried; ++i) {
    if (stays(i)) give_own_memory(state, repeat.results[i].dtype, arguments[i]);
  }

  BlockRun body(state.plan, repeat.body);
  for (std::int64_t iteration = 0; iteration < limit; ++iteration) {
    if (repeat.has_condition && !read_condition(state, arguments.front())) break;
    if (state.options.cancelled != nullptr && *state.options.cancelled) {
      fail(Code::cancelled, "the run was cancelled in iteration {} of a loop", iteration);
    }
    Interrupts::check();
    state.status.raise_fault();
    state.symbols[repeat.iteration_symbol] = iteration;
    std::vector<DeviceTensor> outputs = body.call(state, arguments);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (i < repeat.carried) {
        if (!stays(i)) arguments[i] = std::move(outputs[i]);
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
