#include "cpu/kernels/chain.h"

#include <algorithm>
#include <array>

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/chain.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// Lambdas would not inherit the instruction set, so each operation is a function.
HWY_INLINE Vector second(Vector /*x*/, Vector a) { return a; }
HWY_INLINE Vector add_integer(Vector x, Vector a) { return as_floats(as_integers(x) + as_integers(a)); }
HWY_INLINE Vector subtract_integer(Vector x, Vector a) { return as_floats(as_integers(x) - as_integers(a)); }
HWY_INLINE Vector bit_and(Vector x, Vector a) { return hn::And(x, a); }
HWY_INLINE Vector bit_xor(Vector x, Vector a) { return hn::Xor(x, a); }
HWY_INLINE Vector to_f32(Vector x) { return hn::ConvertTo(Floats(), as_integers(x)); }
HWY_INLINE Vector add(Vector x, Vector a) { return x + a; }
HWY_INLINE Vector subtract(Vector x, Vector a) { return x - a; }
HWY_INLINE Vector subtract_from(Vector x, Vector a) { return a - x; }
HWY_INLINE Vector multiply(Vector x, Vector a) { return x * a; }
HWY_INLINE Vector divide(Vector x, Vector a) { return x / a; }
HWY_INLINE Vector multiply_add(Vector x, Vector a, Vector b) { return hn::MulAdd(x, a, b); }
HWY_INLINE Vector add_product(Vector x, Vector a, Vector b) { return hn::MulAdd(a, b, x); }
HWY_INLINE Vector round(Vector x) { return hn::Round(x); }

// A fused correction makes the product with a reciprocal the correctly rounded quotient, at a fifth of the
// cost.
HWY_INLINE Vector divide_with(Vector x, Vector divisor, Vector reciprocal) {
  if (!HWY_NATIVE_FMA) return x / divisor;
  const Vector estimate = x * reciprocal;
  const Vector quotient = hn::NegMulAdd(hn::MulSub(estimate, divisor, x), reciprocal, estimate);
  return hn::IfThenElse(hn::IsFinite(estimate), quotient, estimate);
}

// The part of a tile that is in registers. Only a block one vector wide may be cut short by the tile's edge.
template <int Rows, int Vectors, bool IsWhole>
class Block {
 public:
  HWY_INLINE Block(int64_t row, int64_t column, int64_t columns)
      : row_(row),
        column_(column),
        left_(IsWhole ? kLanes : std::min<int64_t>(columns - column, kLanes - 1)) {}

  HWY_INLINE void run(const Chain& chain) {
    const Tile* next = chain.arguments;
    start(chain.links.front(), *next++);
    for (const Link* link = chain.links.data() + 1;; ++link) {
      switch (*link) {
        case Link::add_integer: apply<add_integer>(*next++); break;
        case Link::subtract_integer: apply<subtract_integer>(*next++); break;
        case Link::bit_and: apply<bit_and>(*next++); break;
        case Link::bit_xor: apply<bit_xor>(*next++); break;
        case Link::to_f32: apply<to_f32>(); break;
        case Link::add: apply<add>(*next++); break;
        case Link::subtract: apply<subtract>(*next++); break;
        case Link::subtract_from: apply<subtract_from>(*next++); break;
        case Link::multiply: apply<multiply>(*next++); break;
        case Link::divide: apply<divide>(*next++); break;
        case Link::divide_by_number: divide_by(number(*next++)); break;
        case Link::multiply_add:
          apply<multiply_add>(next[0], next[1]);
          next += 2;
          break;
        case Link::add_product:
          apply<add_product>(next[0], next[1]);
          next += 2;
          break;
        case Link::at_least: bound<at_least>(*next++); break;
        case Link::at_most: bound<at_most>(*next++); break;
        case Link::round: apply<round>(); break;
        case Link::saturate:
          saturate_between(number(next[0]), number(next[1]));
          next += 2;
          break;
        case Link::store_low_byte: return store_bytes(*next);
        case Link::store_saturated_u8: return store_saturated(*next);
        default: return store_words(*next);
      }
    }
  }

 private:
  static HWY_INLINE Vector number(const Tile& tile) { return splat(*tile.row<float>(0)); }

  template <class T>
  HWY_INLINE T* corner(const Tile& tile) const {
    return tile.row<T>(row_) + column_ * tile.column_stride;
  }

  template <bool Varies>
  HWY_INLINE Vector read(const float* row, int vector) const {
    return Varies ? load_up_to(row + vector * kLanes, left_) : splat(*row);
  }

  HWY_INLINE void start(Link link, const Tile& source) {
    if (link == Link::load_u8) return start_from_bytes<std::uint8_t>(source);
    if (link == Link::load_i8) return start_from_bytes<std::int8_t>(source);
    for (auto& row : x_) {
      for (Vector& x : row) x = zeros();
    }
    apply<second>(source);
  }

  template <class Byte>
  HWY_INLINE void start_from_bytes(const Tile& source) {
    const Byte* row = corner<Byte>(source);
    if (source.column_stride == 0) {
      for (int r = 0; r < Rows; ++r, row += source.row_stride) {
        for (Vector& x : x_[r]) x = as_floats(hn::Set(Integers(), *row));
      }
      return;
    }
    for (int r = 0; r < Rows; ++r, row += source.row_stride) {
      for (int v = 0; v < Vectors; ++v) x_[r][v] = as_floats(load_bytes(row + v * kLanes, left_));
    }
  }

  template <Vector (*Function)(Vector)>
  HWY_INLINE void apply() {
    for (auto& row : x_) {
      for (Vector& x : row) x = Function(x);
    }
  }

  template <Vector (*Function)(Vector, Vector)>
  HWY_INLINE void bound(const Tile& a) {
    const Vector limit = number(a);
    for (auto& row : x_) {
      for (Vector& x : row) x = Function(x, limit);
    }
  }

  HWY_INLINE void divide_by(Vector divisor) {
    const Vector reciprocal = splat(1) / divisor;
    for (auto& row : x_) {
      for (Vector& x : row) x = divide_with(x, divisor, reciprocal);
    }
  }

  HWY_INLINE void saturate_between(Vector low, Vector high) {
    for (auto& row : x_) {
      for (Vector& x : row) x = as_floats(saturate(x, low, high));
    }
  }

  template <Vector (*Function)(Vector, Vector)>
  HWY_INLINE void apply(const Tile& a) {
    a.column_stride != 0 ? apply<Function, true>(a) : apply<Function, false>(a);
  }

  template <Vector (*Function)(Vector, Vector), bool Varies>
  HWY_INLINE void apply(const Tile& a) {
    const float* row = corner<float>(a);
    for (int r = 0; r < Rows; ++r, row += a.row_stride) {
      for (int v = 0; v < Vectors; ++v) x_[r][v] = Function(x_[r][v], read<Varies>(row, v));
    }
  }

  template <Vector (*Function)(Vector, Vector, Vector)>
  HWY_INLINE void apply(const Tile& a, const Tile& b) {
    if (Rows > 1 && (a.row_stride | b.row_stride) == 0) {
      apply_by_column<Function>(a, b);
    } else if (a.column_stride != 0) {
      b.column_stride != 0 ? apply<Function, true, true>(a, b) : apply<Function, true, false>(a, b);
    } else {
      b.column_stride != 0 ? apply<Function, false, true>(a, b) : apply<Function, false, false>(a, b);
    }
  }

  template <Vector (*Function)(Vector, Vector, Vector), bool AVaries, bool BVaries>
  HWY_INLINE void apply(const Tile& a, const Tile& b) {
    const float* a_row = corner<float>(a);
    const float* b_row = corner<float>(b);
    for (int r = 0; r < Rows; ++r, a_row += a.row_stride, b_row += b.row_stride) {
      for (int v = 0; v < Vectors; ++v)
        x_[r][v] = Function(x_[r][v], read<AVaries>(a_row, v), read<BVaries>(b_row, v));
    }
  }

  // The usual scale and offset. All rows share their loads.
  template <Vector (*Function)(Vector, Vector, Vector)>
  HWY_INLINE void apply_by_column(const Tile& a, const Tile& b) {
    Vector a_row[Vectors];
    Vector b_row[Vectors];
    read_first_row(a, a_row);
    read_first_row(b, b_row);
    for (auto& row : x_) {
      for (int v = 0; v < Vectors; ++v) row[v] = Function(row[v], a_row[v], b_row[v]);
    }
  }

  HWY_INLINE void read_first_row(const Tile& tile, Vector (&row)[Vectors]) const {
    if (tile.column_stride == 0) {
      for (Vector& x : row) x = number(tile);
    } else {
      for (int v = 0; v < Vectors; ++v) row[v] = read<true>(tile.row<float>(0) + column_, v);
    }
  }

  HWY_INLINE void store_words(Tile result) const {
    auto* row = corner<float>(result);
    for (int r = 0; r < Rows; ++r, row += result.row_stride) {
      for (int v = 0; v < Vectors; ++v) store_up_to(x_[r][v], row + v * kLanes, left_);
    }
  }

  HWY_INLINE void store_bytes(Tile result) const {
    auto* row = corner<std::uint8_t>(result);
    for (int r = 0; r < Rows; ++r, row += result.row_stride) {
      for (int v = 0; v < Vectors; ++v) store_low_bytes(as_integers(x_[r][v]), row + v * kLanes, left_);
    }
  }

  HWY_INLINE void store_saturated(Tile result) const {
    auto* row = corner<std::uint8_t>(result);
    for (int r = 0; r < Rows; ++r, row += result.row_stride) {
      if constexpr (Vectors == 1) {
        store_saturated_u8(x_[r][0], row, left_);
      } else {
        for (int v = 0; v < Vectors; v += 4) store_saturated_u8(&x_[r][v], row + v * kLanes);
      }
    }
  }

  int64_t row_;
  int64_t column_;
  int64_t left_;
  Vector x_[Rows][Vectors];
};

// Covers the columns from `first` to `end` of as many rows from `row` on as make whole blocks. Returns the
// next row.
template <int Rows, int Vectors, bool IsWhole = true>
HWY_NOINLINE int64_t cover(const Chain& given, int64_t row, int64_t first, int64_t end) {
  const Chain chain = given;
  for (; row + Rows <= chain.rows; row += Rows) {
    for (int64_t column = first; column < end; column += int64_t{Vectors} * kLanes) {
      Block<Rows, Vectors, IsWhole>(row, column, end).run(chain);
    }
  }
  return row;
}

// What follows most products of bytes: a scale and an offset for each column, and then bytes again.
bool only_rescales(const Chain& chain) {
  constexpr std::array kLinks{Link::load, Link::to_f32, Link::multiply_add, Link::store_saturated_u8};
  const Tile* arguments = chain.arguments;
  return std::ranges::equal(chain.links, kLinks) && arguments[0].column_stride == 1 &&
         arguments[1].row_stride == 0 && arguments[2].row_stride == 0;
}

// Four vectors of each row, from `column` on.
HWY_INLINE void rescale(const Chain& chain, int64_t column) {
  Vector factors[2][4];
  for (int i = 0; i < 2; ++i) {
    const Tile& tile = chain.arguments[1 + i];
    for (int v = 0; v < 4; ++v)
      factors[i][v] = tile.column_stride == 0 ? splat(*tile.row<float>(0))
                                              : load(tile.row<float>(0) + column + v * kLanes);
  }
  const Tile sums = chain.arguments[0];
  const Tile result = chain.arguments[3];
  for (int64_t row = 0, rows = chain.rows; row < rows; ++row) {
    Vector x[4];
    for (int v = 0; v < 4; ++v)
      x[v] = multiply_add(to_f32(load(sums.row<float>(row) + column + v * kLanes)), factors[0][v],
                          factors[1][v]);
    store_saturated_u8(x, result.row<std::uint8_t>(row) + column);
  }
}

void run_links(const Chain& chain) {
  // So many vectors repay the choice of each link, and leave registers for its arguments.
  constexpr int kVectors = kLanes == 1 ? 4 : kRegisters / 2;
  const int64_t end_of_fours = chain.columns - chain.columns % (int64_t{4} * kLanes);
  int64_t end_of_wide = 0;
  if (only_rescales(chain)) {
    for (; end_of_wide < end_of_fours; end_of_wide += int64_t{4} * kLanes) rescale(chain, end_of_wide);
  } else {
    end_of_wide = chain.columns - chain.columns % (int64_t{kVectors} * kLanes);
    if (end_of_wide > 0) cover<1, kVectors>(chain, 0, 0, end_of_wide);
  }
  if (end_of_fours > end_of_wide) {
    const int64_t row = cover<kVectors / 4, 4>(chain, 0, end_of_wide, end_of_fours);
    if (row < chain.rows) cover<1, 4>(chain, row, end_of_wide, end_of_fours);
  }
  const int64_t end_of_whole = chain.columns - chain.columns % kLanes;
  if (end_of_whole > end_of_fours) {
    int64_t row = cover<kVectors, 1>(chain, 0, end_of_fours, end_of_whole);
    if (kVectors > 4 && row + 4 <= chain.rows) row = cover<4, 1>(chain, row, end_of_fours, end_of_whole);
    if (row < chain.rows) cover<1, 1>(chain, row, end_of_fours, end_of_whole);
  }
  if (kLanes > 1 && chain.columns > end_of_whole) {
    const int64_t row = cover<kVectors / 2, 1, false>(chain, 0, end_of_whole, chain.columns);
    if (row < chain.rows) cover<1, 1, false>(chain, row, end_of_whole, chain.columns);
  }
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void run_chain(const Chain& chain) { INGOT_DISPATCH(run_links)(chain); }

}  // namespace ingot::cpu
#endif
