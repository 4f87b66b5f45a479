#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>

#include "base/error.h"
#include "cpu/kernels/scalar.h"
#include "cpu/run/kernels.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

// Calls visit(T()) with the C++ type of an arithmetic type.
template <class Visit>
void with_type(DType type, const Visit& visit) {
  switch (type) {
    case DType::f32: return visit(float{});
    case DType::f64: return visit(double{});
    case DType::i8: return visit(std::int8_t{});
    case DType::i16: return visit(std::int16_t{});
    case DType::i32: return visit(std::int32_t{});
    case DType::i64: return visit(std::int64_t{});
    case DType::boolean:
    case DType::u8: return visit(std::uint8_t{});
    case DType::u16: return visit(std::uint16_t{});
    case DType::u32: return visit(std::uint32_t{});
    case DType::u64: return visit(std::uint64_t{});
    default: fail(Code::bad_engine, "the plan asks for arithmetic in {}; rebuild the engine", type);
  }
}

template <class T>
T combine(Operation operation, T a, T b) {
  switch (operation) {
    case Operation::add: return scalar::add(a, b);
    case Operation::mul: return scalar::mul(a, b);
    case Operation::min: return scalar::min(a, b);
    default: return scalar::max(a, b);
  }
}

template <class T>
void scan_row(Operation operation, const T* x, T* result, int64_t length) {
  // A running f32 total would drift over a long row.
  using Total = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  Total total = operation == Operation::mul ? 1 : 0;
  for (int64_t i = 0; i < length; ++i) {
    total = combine<Total>(operation, total, x[i]);
    result[i] = static_cast<T>(total);
  }
}

// An unsigned number that sorts as the value does, with NaN last and both zeros equal.
template <class T>
std::uint64_t sort_key(T value) {
  constexpr std::uint64_t kSign = std::uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(value)) return ~std::uint64_t{0};
    const auto bits = std::bit_cast<std::uint64_t>(value == 0 ? 0.0 : static_cast<double>(value));
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
  } else if constexpr (std::is_signed_v<T>) {
    return static_cast<std::uint64_t>(static_cast<int64_t>(value)) ^ kSign;
  } else {
    return value;
  }
}

// Positions break ties, so the order is stable without the buffer that std::stable_sort allocates.
void sort_positions(const std::uint64_t* keys, int64_t* positions, int64_t length) {
  std::iota(positions, positions + length, 0);
  std::sort(positions, positions + length,
            [&](int64_t a, int64_t b) { return keys[a] != keys[b] ? keys[a] < keys[b] : a < b; });
}

}  // namespace

void run_scan(const Call& call) {
  const auto& scan = call.config<ScanConfig>();
  const int64_t rows = call[scan.rows];
  const int64_t length = call[scan.length];
  call.team().for_each(rows, rows * length, [&](int64_t row) {
    with_type(static_cast<DType>(scan.dtype), [&]<class T>(T) {
      scan_row(static_cast<Operation>(scan.operation), call.pointer<T>(scan.input) + row * length,
               call.pointer<T>(scan.output) + row * length, length);
    });
  });
}

void run_sort(const Call& call) {
  constexpr int64_t kWorkPerElement = 50;
  const auto& sort = call.config<SortConfig>();
  const int64_t rows = call[sort.rows];
  const int64_t length = call[sort.length];
  const std::uint64_t flip = sort.descending != 0 ? ~std::uint64_t{0} : 0;
  call.team().for_each(rows, rows * length * kWorkPerElement, [&](int64_t row) {
    std::uint64_t* keys = call.pointer<std::uint64_t>(sort.keys) + row * length;
    with_type(static_cast<DType>(sort.dtype), [&]<class T>(T) {
      const T* x = call.pointer<T>(sort.input) + row * length;
      for (int64_t i = 0; i < length; ++i) keys[i] = sort_key(x[i]) ^ flip;
    });
    sort_positions(keys, call.pointer<int64_t>(sort.output) + row * length, length);
  });
}

void run_scatter(const Call& call) {
  const auto& scatter = call.config<ScatterConfig>();
  const int64_t rows = call[scatter.rows];
  const int64_t width = call[scatter.width];
  const int64_t count = call[scatter.count];
  const int64_t* targets = call.pointer<int64_t>(scatter.targets);
  const auto operation = static_cast<Operation>(scatter.operation);

  with_type(static_cast<DType>(scatter.dtype), [&]<class T>(T) {
    T* output = call.pointer<T>(scatter.output);
    std::memcpy(output, call.pointer<T>(scatter.data), rows * width * sizeof(T));
    for (int64_t i = 0; i < count; ++i) {
      if (targets[i] < 0 || targets[i] >= rows) continue;
      const T* update = call.pointer<T>(scatter.updates) + i * width;
      T* row = output + targets[i] * width;
      if (scatter.replaces != 0) {
        std::copy_n(update, width, row);
      } else {
        for (int64_t j = 0; j < width; ++j) row[j] = combine(operation, row[j], update[j]);
      }
    }
  });
}

}  // namespace ingot::cpu
