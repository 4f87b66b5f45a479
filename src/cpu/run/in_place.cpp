// The output of each already holds the old data.
#include <algorithm>
#include <cstring>

#include "cpu/kernels/arithmetic_types.h"
#include "cpu/kernels/scalar.h"
#include "cpu/run/float_mode.h"
#include "cpu/run/kernels.h"
#include "cpu/run/split.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

// Applies the updates of some rows, in their order.
template <class T, class Combine>
void scatter_into(const Call& call, const ScatterConfig& scatter, Range rows, int64_t width,
                  const Combine& combine) {
  const int64_t* targets = call.pointer<int64_t>(scatter.targets);
  const T* updates = call.pointer<T>(scatter.updates);
  T* output = call.pointer<T>(scatter.output);
  for (int64_t i = 0, count = call[scatter.count]; i < count; ++i) {
    if (targets[i] < rows.first || targets[i] >= rows.end()) continue;
    T* __restrict row = output + targets[i] * width;
    const T* __restrict update = updates + i * width;
    // The compiler makes vector code of a run whose length it knows.
    constexpr int64_t kRun = 16;
    int64_t j = 0;
    for (; j + kRun <= width; j += kRun) {
      for (int64_t k = 0; k < kRun; ++k) row[j + k] = combine(row[j + k], update[j + k]);
    }
    for (; j < width; ++j) row[j] = combine(row[j], update[j]);
  }
}

template <class T>
void scatter_typed(const Call& call, const ScatterConfig& scatter, Range rows) {
  const auto with = [&](const auto& combine) {
    scatter_into<T>(call, scatter, rows, call[scatter.width], combine);
  };
  if (scatter.replaces != 0) return with([](T /*old*/, T update) { return update; });
  switch (static_cast<Operation>(scatter.operation)) {
    case Operation::add: return with([](T a, T b) { return scalar::add(a, b); });
    case Operation::mul: return with([](T a, T b) { return scalar::mul(a, b); });
    case Operation::min: return with([](T a, T b) { return scalar::min(a, b); });
    default: return with([](T a, T b) { return scalar::max(a, b); });
  }
}

}  // namespace

void run_scatter(const Call& call) {
  const auto& scatter = call.config<ScatterConfig>();
  // Each thread has some rows, and looks through all the targets. That only pays for wide rows.
  const int64_t vectors = vectors_in(call[scatter.width]);
  const Split parts(call[scatter.rows], vectors > 0 ? call.team().threads() : 1);
  call.team().for_each(parts.parts(), 4 * call[scatter.count] * vectors, [&](int64_t part) {
    const KernelFloatMode mode(Subnormals::kept);
    with_arithmetic_type(static_cast<DType>(scatter.dtype),
                         [&]<class T>(T) { scatter_typed<T>(call, scatter, parts[part]); });
  });
}

void run_update(const Call& call) {
  const auto& update = call.config<UpdateConfig>();
  const int64_t matrices = call[update.matrices];
  const int64_t length = call[update.length];
  const int64_t count = call[update.count];
  const int64_t row_bytes = call[update.width] * update.element_bytes;
  const int64_t per_start = call[update.matrices_per_start];
  const auto stride_of = [&](int axis) { return call[update.part.strides[axis]] * update.element_bytes; };
  call.team().for_each(matrices, vectors_in(matrices * count * row_bytes), [&](int64_t matrix) {
    std::byte* rows = call.pointer<std::byte>(update.output) + matrix * length * row_bytes;
    const std::byte* part = call.pointer<std::byte>(update.part.address) + matrix / per_start * stride_of(0) +
                            matrix % per_start * stride_of(1);
    const auto write_at = [&](int64_t start) {
      start = std::clamp(start, -count, length);
      const int64_t first = std::max<int64_t>(start, 0);
      const int64_t end = std::min(start + count, length);
      const int64_t at_once = stride_of(2) == row_bytes ? end - first : 1;
      for (int64_t row = first; row < end; row += at_once)
        std::memcpy(rows + row * row_bytes, part + (row - start) * stride_of(2), at_once * row_bytes);
    };
    const int64_t start = call.pointer<int64_t>(update.starts)[matrix / per_start];
    if (update.wraps == 0) return write_at(start);
    const int64_t within = (start % length + length) % length;
    write_at(within);
    write_at(within - length);
  });
}

}  // namespace ingot::cpu
