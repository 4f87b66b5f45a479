// Every weight passes through here on its way into an engine, so the common cases are fast.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "base/array.h"
#include "base/element.h"
#include "base/error.h"

namespace ingot {
namespace {

struct Axis {
  std::int64_t size = 1;
  std::int64_t from = 0;  // Strides, in elements.
  std::int64_t to = 0;
};

constexpr std::int64_t kChunk = 256;

// As encode_float does it, without looking up the format.
std::uint16_t to_half(std::uint32_t bits) {
  const std::uint32_t sign = (bits >> 16) & 0x8000;
  const std::uint32_t magnitude = bits & 0x7fffffff;
  if (magnitude > 0x7f800000) return sign | 0x7fff;
  if (magnitude >= 0x47800000) return sign | 0x7c00;
  // Adding 0.5 leaves a subnormal result in the low bits, rounded by the hardware.
  if (magnitude < 0x38800000)
    return sign | (std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7ff);
  return sign | ((magnitude - 0x38000000 + 0xfff + ((magnitude >> 13) & 1)) >> 13);
}

float from_half(std::uint32_t bits) {
  const std::uint32_t sign = (bits & 0x8000) << 16;
  const std::uint32_t magnitude = bits & 0x7fff;
  if (magnitude < 0x400)
    return std::bit_cast<float>(sign |
                                std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F));
  return std::bit_cast<float>(sign | ((magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000 : 0x38000000)));
}

template <class From, class To, class Convert>
void copy_run_as(const std::byte* from, std::byte* to, const Axis& run, Convert convert) {
  for (std::int64_t i = 0; i < run.size; ++i) {
    From value;
    std::memcpy(&value, from + i * run.from * std::int64_t{sizeof(From)}, sizeof(From));
    const To converted = convert(value);
    std::memcpy(to + i * run.to * std::int64_t{sizeof(To)}, &converted, sizeof(To));
  }
}

class Copier {
 public:
  Copier(DType from, DType to)
      : from_type_(from),
        to_type_(to),
        from_size_(static_cast<std::int64_t>(size_of(from))),
        to_size_(static_cast<std::int64_t>(size_of(to))) {}

  void copy(const std::byte* from, std::byte* to, std::span<const Axis> axes) const {
    if (axes.size() == 1) return copy_run(from, to, axes[0]);
    if (axes.size() == 2 && std::abs(axes[0].from) < std::abs(axes[1].from)) {
      return copy_in_tiles(from, to, axes[0], axes[1]);
    }
    for (std::int64_t i = 0; i < axes[0].size; ++i) {
      copy(from + i * axes[0].from * from_size_, to + i * axes[0].to * to_size_, axes.subspan(1));
    }
  }

 private:
  // A transposition: each tile's cache lines are used whole, on both sides.
  void copy_in_tiles(const std::byte* from, std::byte* to, const Axis& rows, const Axis& columns) const {
    constexpr std::int64_t kTile = 32;
    // Runs of a few elements, as a filter's taps are, would cost more to start than to copy.
    if (columns.size < kTile / 2 && rows.size > columns.size) return copy_in_tiles(from, to, columns, rows);
    for (std::int64_t first_row = 0; first_row < rows.size; first_row += kChunk) {
      for (std::int64_t column = 0; column < columns.size; column += kTile) {
        const Axis run{std::min(kTile, columns.size - column), columns.from, columns.to};
        for (std::int64_t row = first_row; row < std::min(first_row + kChunk, rows.size); ++row) {
          copy_run(from + (row * rows.from + column * columns.from) * from_size_,
                   to + (row * rows.to + column * columns.to) * to_size_, run);
        }
      }
    }
  }

  void copy_run(const std::byte* from, std::byte* to, const Axis& run) const {
    if (from_type_ == to_type_) return move_run(from, to, run);
    if (from_type_ == DType::f32 && to_type_ == DType::f16) {
      return copy_run_as<std::uint32_t, std::uint16_t>(from, to, run,
                                                       [](auto bits) { return to_half(bits); });
    }
    if (from_type_ == DType::f16 && to_type_ == DType::f32)
      return copy_run_as<std::uint16_t, float>(from, to, run, [](auto bits) { return from_half(bits); });
    if (from_type_ == DType::i8 && to_type_ == DType::f32)
      return copy_run_as<std::int8_t, float>(from, to, run,
                                             [](auto code) { return static_cast<float>(code); });
    Element elements[kChunk];
    for (std::int64_t done = 0; done < run.size; done += kChunk) {
      const std::int64_t count = std::min(kChunk, run.size - done);
      load_elements(from_type_, from + done * run.from * from_size_, run.from, elements, count);
      cast_elements(from_type_, to_type_, elements, count);
      store_elements(to_type_, elements, to + done * run.to * to_size_, run.to, count);
    }
  }

  void move_run(const std::byte* from, std::byte* to, const Axis& run) const {
    if (run.from == 1 && run.to == 1) {
      std::memcpy(to, from, run.size * to_size_);
      return;
    }
    const auto same = [](auto value) { return value; };
    switch (to_size_) {
      case 1: return copy_run_as<std::uint8_t, std::uint8_t>(from, to, run, same);
      case 2: return copy_run_as<std::uint16_t, std::uint16_t>(from, to, run, same);
      case 4: return copy_run_as<std::uint32_t, std::uint32_t>(from, to, run, same);
      default: return copy_run_as<std::uint64_t, std::uint64_t>(from, to, run, same);
    }
  }

  DType from_type_;
  DType to_type_;
  std::int64_t from_size_;
  std::int64_t to_size_;
};

// In the destination's order and merged where they nest; the source's innermost comes next to last.
std::vector<Axis> loop_axes(const Array& from, const Array& to) {
  std::vector<Axis> axes;
  for (int axis = 0; axis < to.rank(); ++axis) {
    if (to.shape[axis] != 1) axes.push_back({to.shape[axis], from.strides[axis], to.strides[axis]});
  }
  std::sort(axes.begin(), axes.end(),
            [](const Axis& a, const Axis& b) { return std::abs(a.to) > std::abs(b.to); });

  std::vector<Axis> merged;
  for (const Axis& axis : axes) {
    if (!merged.empty() && merged.back().from == axis.from * axis.size &&
        merged.back().to == axis.to * axis.size) {
      merged.back() = {merged.back().size * axis.size, axis.from, axis.to};
    } else {
      merged.push_back(axis);
    }
  }
  if (merged.empty()) merged.emplace_back();

  const auto last = merged.end() - 1;
  const auto contiguous = std::find_if(merged.begin(), last, [](const Axis& axis) { return axis.from == 1; });
  if (contiguous != last) std::rotate(contiguous, contiguous + 1, last);
  return merged;
}

}  // namespace

void copy_elements(const Array& from, const Array& to) {
  INGOT_ASSERT(from.shape == to.shape);
  if (to.count() == 0) return;
  Copier(from.dtype, to.dtype).copy(from.data, to.data, loop_axes(from, to));
}

}  // namespace ingot
