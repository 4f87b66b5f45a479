#include "runtime/budget.h"

#include <algorithm>

#include "base/error.h"
#include "base/math.h"
#include "runtime/byte_size.h"
#include "runtime/footprint.h"

namespace ingot::runtime {
namespace {

// A cache starts empty and stays on the device. It meets the limit as it grows.
bool holds_cache(const plan::Plan& plan, const plan::Buffer& port) {
  const plan::Block& main = plan.blocks.front();
  const std::int64_t input = port.kind == plan::Buffer::Kind::input ? std::int64_t{port.index}
                                                                    : main.outputs[port.index].updated_input;
  return input >= 0 && std::ranges::count(plan.caches, main.inputs[input].name, &plan::Cache::input) > 0;
}

// For the largest hinted shapes: whole, or else one row at a time and with lean kernels.
std::size_t limit_for(const plan::Plan& plan, bool on_host, bool is_whole = false) {
  Sizes symbols = largest_symbols(plan);
  if (!is_whole && plan.row_symbol >= 0) symbols[plan.row_symbol] = 1;
  if (!is_whole && plan.lean_symbol >= 0) symbols[plan.lean_symbol] = 1;
  std::size_t bytes = kHeadroom + memory_need(plan, symbols).total();
  if (on_host) return bytes;

  // Inputs and outputs may come from the host.
  const plan::Block& main = plan.blocks.front();
  const Sizes slots = all_slots(main, symbols);
  for (const plan::Buffer& buffer : main.buffers) {
    if (buffer.kind != plan::Buffer::Kind::input && buffer.kind != plan::Buffer::Kind::output) continue;
    if (holds_cache(plan, buffer)) continue;
    bytes += round_up(std::max<std::int64_t>(slots[buffer.bytes], 0), plan::kAlignment);
  }
  return bytes;
}

}  // namespace

SmallestLimits smallest_limits(const plan::Plan& plan, bool on_host) {
  plan::Plan streamed = plan;
  stream_weights(streamed, {});
  return {limit_for(plan, on_host), limit_for(streamed, on_host)};
}

Streaming choose_streaming(const plan::Plan& plan, bool on_host, std::size_t limit) {
  const auto need = [&](const Streaming& streaming) {
    plan::Plan streamed = plan;
    stream_weights(streamed, streaming);
    return limit_for(streamed, on_host, true);
  };
  // Each slice of a batch streams the weights again, so the whole batch comes first.
  const std::size_t least = need({});
  if (least >= limit) return {};
  const std::size_t allowed = limit - (limit - least) / kSpareShare;
  const bool overlaps = !on_host && need({.overlaps = true}) <= allowed;
  const auto fits = [&](std::int64_t count) { return need({count, overlaps}) <= allowed; };
  return {most_that_fit(std::ssize(plan.weight_bytes), fits), overlaps};
}

void check_limit(const SmallestLimits& smallest, std::size_t limit, std::size_t others) {
  const std::size_t needed =
      others + std::max(std::min(smallest.resident, smallest.streamed), smallest.to_build);
  if (needed <= limit) return;
  fail(Code::out_of_memory,
       "a memory limit of {} is too small for this model{}; the smallest that works is {}",
       format_byte_size(limit),
       others == 0 ? "" : fmt::format(" beside the {} of other engines", format_byte_size(others)),
       format_limit(needed));
}

std::int64_t most_that_fit(std::int64_t most, const std::function<bool(std::int64_t)>& fits) {
  std::int64_t fitting = 0;
  for (std::int64_t too_many = most + 1; too_many - fitting > 1;) {
    const std::int64_t middle = fitting + (too_many - fitting) / 2;
    (fits(middle) ? fitting : too_many) = middle;
  }
  return fitting;
}

}  // namespace ingot::runtime
