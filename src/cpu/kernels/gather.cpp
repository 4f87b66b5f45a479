#include "cpu/kernels/gather.h"

#include <algorithm>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/gather.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// Where a vector of columns reads, from the start of its row.
struct Places {
  IntegerVector offsets;  // Zero for a lane that reads nothing.
  hn::Mask<Integers> reads;
};

HWY_INLINE IntegerVector load_index(const ColumnIndex& index, int64_t row, int64_t column, int64_t count) {
  if (!index.is_wide) return as_integers(load_up_to(index.values.row<float>(row) + column, count));
  const int64_t* wide = index.values.row<int64_t>(row) + column;
  std::int32_t narrow[kLanes] = {};
  const auto size = static_cast<std::uint64_t>(index.size);
  const auto within = [&](int64_t position) {
    return static_cast<std::int32_t>(std::min(static_cast<std::uint64_t>(position), size));
  };
  if (count == kLanes) {  // The compiler makes vector code of a run whose length it knows.
    for (int i = 0; i < kLanes; ++i) narrow[i] = within(wide[i]);
  } else {
    for (int64_t i = 0; i < count; ++i) narrow[i] = within(wide[i]);
  }
  return hn::LoadU(Integers(), narrow);
}

HWY_INLINE Places find_places(const WordGather& gather, int64_t row, int64_t column, int64_t count) {
  const auto number = [](int64_t value)
                          HWY_ATTR { return hn::Set(Integers(), static_cast<std::int32_t>(value)); };
  IntegerVector offsets =
      hn::Iota(Integers(), static_cast<std::int32_t>(column)) * number(gather.source.column_stride);
  auto reads = hn::FirstN(Integers(), count);
  for (const ColumnIndex& index : gather.indices) {
    const IntegerVector position = load_index(index, row, column, count);
    reads = hn::And(reads, hn::And(position > number(-1), position < number(index.size)));
    offsets += position * number(index.stride);
  }
  return {hn::IfThenElseZero(reads, offsets), reads};
}

// Null if the row reads nothing.
HWY_INLINE const float* start_of_row(const WordGather& gather, int64_t row) {
  const int64_t offset = *gather.row_offsets.row<int64_t>(row);
  return offset == kNowhere ? nullptr : gather.source.row<float>(row) + offset;
}

// How a vector of columns is read. It serves all rows that have the same indices.
struct ColumnReader {
  HWY_INLINE ColumnReader() = default;  // An implicit one would not be compiled for this target.

  HWY_INLINE void plan(const Places& places) {
    const IntegerVector lowest = hn::MinOfLanes(
        Integers(), hn::IfThenElse(places.reads, places.offsets, hn::Set(Integers(), INT32_MAX)));
    const IntegerVector from_lowest = hn::IfThenElseZero(places.reads, places.offsets - lowest);
    hn::Store(from_lowest, Integers(), offsets);
    reads = hn::RebindMask(Floats(), places.reads);
    first = hn::GetLane(lowest);
    span =
        hn::AllFalse(Floats(), reads) ? 0 : int64_t{hn::GetLane(hn::MaxOfLanes(Integers(), from_lowest))} + 1;
  }

  // Fetches the same place of the row that is `ahead` of this one.
  HWY_INLINE Vector read(const float* row, int64_t ahead) const {
    if (span == 0) return zeros();
    const float* source = row + first;
    const IntegerVector places = hn::Load(Integers(), offsets);
    if (span > kMostShuffled * kLanes)
      return hn::IfThenElseZero(reads, hn::GatherIndex(Floats(), source, places));
    // Padding, mirroring and resizing read neighbours, which a few loads bring faster than a gather does.
    const auto lanes = hn::IndicesFromVec(Floats(), places & hn::Set(Integers(), kLanes - 1));
    prefetch_far(source + ahead);
    Vector result = hn::TableLookupLanes(load_up_to(source, span), lanes);
    for (std::int32_t next = kLanes; next < span; next += kLanes) {
      prefetch_far(source + next + ahead);
      const auto is_before = hn::RebindMask(Floats(), places < hn::Set(Integers(), next));
      result = hn::IfThenElse(is_before, result,
                              hn::TableLookupLanes(load_up_to(source + next, span - next), lanes));
    }
    return hn::IfThenElseZero(reads, result);
  }

  static constexpr int kMostShuffled = 4;
  HWY_ALIGN std::int32_t offsets[kLanes];  // From `first`.
  hn::Mask<Floats> reads;
  int64_t first;
  int64_t span;
};

// Where one index differs from row to row, no plan is used twice, and single loads beat a vector's gather.
template <class Index>
HWY_INLINE void gather_singly(const WordGather& gather, const ColumnIndex index) {
  const auto size = static_cast<std::uint64_t>(index.size);
  for (int64_t row = 0; row < gather.rows; ++row) {
    const float* source = start_of_row(gather, row);
    const Index* positions = index.values.row<Index>(row);
    auto* target = gather.result.row<float>(row);
    if (source == nullptr) {
      std::fill_n(target, gather.columns, 0.0F);
      continue;
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < gather.columns; ++i, source += gather.source.column_stride) {
      const int64_t position = positions[i];
      target[i] =
          HWY_LIKELY(static_cast<std::uint64_t>(position) < size) ? source[position * index.stride] : 0;
    }
  }
}

void gather_tile(const WordGather& given) {
  constexpr int64_t kPlannedColumns = 1024;
  const WordGather gather = given;
  const auto varies_down = [](const ColumnIndex& index) { return index.values.row_stride != 0; };
  const bool rows_differ = std::any_of(gather.indices.begin(), gather.indices.end(), varies_down);
  if (rows_differ && gather.indices.size() == 1) {
    const ColumnIndex& index = gather.indices.front();
    return index.is_wide ? gather_singly<int64_t>(gather, index) : gather_singly<std::int32_t>(gather, index);
  }
  ColumnReader readers[kPlannedColumns / kLanes];
  for (int64_t first = 0; first < gather.columns; first += kPlannedColumns) {
    const int64_t columns = std::min(kPlannedColumns, gather.columns - first);
    for (int64_t row = 0; row < gather.rows; ++row) {
      for (int64_t i = 0; (row == 0 || rows_differ) && i < columns; i += kLanes)
        readers[i / kLanes].plan(find_places(gather, row, first + i, std::min<int64_t>(kLanes, columns - i)));
      const float* source = start_of_row(gather, row);
      const float* next = start_of_row(gather, std::min(row + 1, gather.rows - 1));
      const int64_t ahead = source != nullptr && next != nullptr ? next - source : 0;
      float* target = gather.result.row<float>(row) + first;
      const ColumnReader* reader = readers;
      for (int64_t i = 0; i < columns; i += kLanes, ++reader)
        store_up_to(source != nullptr ? reader->read(source, ahead) : zeros(), target + i, columns - i);
    }
  }
}

template <class T>
HWY_INLINE bool leaves_range(const T* indices, int64_t count, T first, T end) {
  const hn::ScalableTag<T> tag;
  const auto lanes = static_cast<int64_t>(hn::Lanes(tag));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto some = hn::LoadU(tag, indices + i);
    if (!hn::AllTrue(tag, hn::AndNot(some < hn::Set(tag, first), some < hn::Set(tag, end)))) return true;
  }
  return std::any_of(indices + i, indices + count, [&](T index) { return index < first || index >= end; });
}

bool narrow_leaves_range(const std::int32_t* indices, int64_t count, std::int32_t first, std::int32_t end) {
  return leaves_range(indices, count, first, end);
}

bool wide_leaves_range(const int64_t* indices, int64_t count, int64_t first, int64_t end) {
  return leaves_range(indices, count, first, end);
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void gather_words(const WordGather& gather) { INGOT_DISPATCH(gather_tile)(gather); }

bool any_outside(const std::int32_t* indices, std::int64_t count, std::int32_t first, std::int32_t end) {
  return INGOT_DISPATCH(narrow_leaves_range)(indices, count, first, end);
}

bool any_outside(const std::int64_t* indices, std::int64_t count, std::int64_t first, std::int64_t end) {
  return INGOT_DISPATCH(wide_leaves_range)(indices, count, first, end);
}

}  // namespace ingot::cpu
#endif
