// The interpreter's cheap loops on 64-bit types, which hold most indices, and on bytes. They go by runs of a
// fixed length, of which the compiler makes vector code.
#if defined(INGOT_WIDE_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef INGOT_WIDE_LOOPS_INL_H
#undef INGOT_WIDE_LOOPS_INL_H
#else
#define INGOT_WIDE_LOOPS_INL_H
#endif

#include <algorithm>
#include <utility>

#include "cpu/kernels/loops.h"
#include "cpu/kernels/scalar.h"
#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {

template <class T>
constexpr int kRun = sizeof(T) == 1 ? 64 : 16;

// One row of an argument that may be broadcast along it.
template <class T>
class RunReader {
 public:
  HWY_INLINE RunReader(const Tile& tile, std::int64_t row)
      : data_(tile.row<T>(row)), step_(tile.column_stride) {
    if (step_ != 0) return;
    for (T& copy : copies_) copy = *data_;
    data_ = copies_;
  }

  HWY_INLINE const T* at(std::int64_t column) const { return data_ + column * step_; }

 private:
  const T* data_;
  std::int64_t step_;
  T copies_[kRun<T>];
};

// The result may be one of the arguments, but overlaps none in any other way.
template <auto Function, class Result, class... Readers>
HWY_INLINE void map_row(std::int64_t columns, Result* result, const Readers&... readers) {
  std::int64_t first = 0;
  for (; first + kRun<Result> <= columns; first += kRun<Result>) {
    Result run[kRun<Result>];
    for (int i = 0; i < kRun<Result>; ++i) run[i] = Function(readers.at(first)[i]...);
    for (int i = 0; i < kRun<Result>; ++i) result[first + i] = run[i];
  }
  for (; first < columns; ++first) result[first] = Function(*readers.at(first)...);
}

template <auto Function, class Result, class... Arguments, std::size_t... Index>
HWY_INLINE void map_rows(const LoopCall& call, Result (* /*signature*/)(Arguments...),
                         std::index_sequence<Index...> /*each*/) {
  for (std::int64_t row = 0; row < call.rows; ++row)
    map_row<Function>(call.columns, call.result.row<Result>(row),
                      RunReader<Arguments>(call.arguments[Index], row)...);
}

template <int Arity, auto Function>
void by_runs(const LoopCall& __restrict call) {
  map_rows<Function>(call, Function, std::make_index_sequence<Arity>());
}

template <class T>
void add_wide_loops_of(LoopTable& table, Lane lane) {
  table.set(Operation::add, lane, by_runs<2, scalar::add<T>>);
  table.set(Operation::sub, lane, by_runs<2, scalar::sub<T>>);
  table.set(Operation::mul, lane, by_runs<2, scalar::mul<T>>);
  table.set(Operation::min, lane, by_runs<2, scalar::min<T>>);
  table.set(Operation::max, lane, by_runs<2, scalar::max<T>>);
  table.set(Operation::equal, lane, by_runs<2, scalar::equal<T>>);
  table.set(Operation::less, lane, by_runs<2, scalar::less<T>>);
  table.set(Operation::less_equal, lane, by_runs<2, scalar::less_equal<T>>);
  table.set(Operation::select, lane, by_runs<3, scalar::select<T>>);
  table.set(Operation::to_f32, lane, by_runs<1, scalar::cast<float, T>>);
}

inline void add_wide_loops(LoopTable& table) {
  add_wide_loops_of<std::int64_t>(table, Lane::i64);
  add_wide_loops_of<double>(table, Lane::f64);
  table.set(Operation::min, Lane::u8, by_runs<2, scalar::min<std::uint8_t>>);
  table.set(Operation::bit_and, Lane::u8, by_runs<2, scalar::bit_and<std::uint8_t>>);
  table.set(Operation::bit_or, Lane::u8, by_runs<2, scalar::bit_or<std::uint8_t>>);
  table.set(Operation::bit_xor, Lane::u8, by_runs<2, scalar::bit_xor<std::uint8_t>>);
  table.set(Operation::div, Lane::f64, by_runs<2, scalar::div<double>>);
  table.set(Operation::to_f64, Lane::f32, by_runs<1, scalar::cast<double, float>>);
  table.set(Operation::to_i32, Lane::i64, by_runs<1, scalar::cast<std::int32_t, std::int64_t>>);
  table.set(Operation::to_i64, Lane::i32, by_runs<1, scalar::cast<std::int64_t, std::int32_t>>);
}

}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
