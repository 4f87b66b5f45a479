// The tensor cores, and the moves of their operands. A wgmma is done at once, each warp's 16 rows by that
// warp.
#include <cstring>

#include "swizzle.h"
#include "warp.h"

namespace emulator {
namespace {

constexpr int kQuad = 4;  // The lanes that share a row.
constexpr int kGroupRows = kLanes / kQuad;
constexpr int kMostRows = 16;
constexpr int kMostDepth = 32;
constexpr int kMostColumns = 256;
constexpr int kDepthBytes = 32;

Action move_matrices(const Statement& s) {
  const bool loads = s.name() == "ldmatrix";
  if (!loads && s.has("trans")) return {};
  return [loads, transposes = s.has("trans"), parts = s.operands[loads ? 0 : 1].registers,
          rows = s.operands[loads ? 1 : 0]](Warp& warp) {
    std::array<std::byte*, kLanes> places;
    for (int lane = 0; lane < kGroupRows * std::ssize(parts); ++lane)
      places[lane] = warp.memory(Space::shared, warp.address(rows, lane), kChunkBytes, lane);
    for (int part = 0; part < std::ssize(parts); ++part) {
      std::byte* const* row = &places[kGroupRows * part];
      for (int lane = 0; lane < kLanes; ++lane) {
        auto* word = reinterpret_cast<std::byte*>(&warp[parts[part]][lane]);
        for (int half = 0; half < 2; ++half) {
          const int within = lane % kQuad * 2 + half;
          std::byte* element = transposes ? row[within] + 2 * (lane / kQuad) : row[lane / kQuad] + 2 * within;
          loads ? std::memcpy(word + 2 * half, element, 2) : std::memcpy(element, word + 2 * half, 2);
        }
      }
    }
  };
}

// Floats hold the products of bytes exactly, and their sums over one depth.
class Product {
 public:
  Product(Type left, Type right, int rows, int columns)
      : left_type_(left), right_type_(right), rows_(rows), columns_(columns) {}

  void take_left(Warp& warp, const std::vector<int>& parts) {
    const int groups = rows_ / kGroupRows;
    for (int part = 0; part < std::ssize(parts); ++part) {
      for (int lane = 0; lane < kLanes; ++lane)
        set_left(part % groups * kGroupRows + lane / kQuad, part / groups * kQuad + lane % kQuad,
                 warp[parts[part]][lane]);
    }
  }

  void take_right(Warp& warp, const std::vector<int>& parts) {
    for (int part = 0; part < std::ssize(parts); ++part) {
      for (int lane = 0; lane < kLanes; ++lane)
        set_right(lane / kQuad, part * kQuad + lane % kQuad, warp[parts[part]][lane]);
    }
  }

  // A word is four bytes of the depth.
  void set_left(int row, int word, Word bits) {
    each_element(left_type_, word, bits, [&](int k, float value) { left_[k][row] = value; });
  }
  void set_right(int column, int word, Word bits) {
    each_element(right_type_, word, bits, [&](int k, float value) { right_[k][column] = value; });
  }
  void set_right_half(int column, int k, Word bits) { right_[k][column] = right_type_.small->decode(bits); }

  void finish(Warp& warp, int depth, const std::vector<int>& sums, const std::vector<int>* earlier) const {
    static constexpr Register kZeros{};
    const int groups = rows_ / kGroupRows;
    for (int square = 0; square < columns_ / kGroupRows * groups; ++square) {
      const Square products = multiply(square % groups * kGroupRows, square / groups * kGroupRows, depth);
      for (int half = 0; half < 2; ++half) {
        const Register& before = earlier != nullptr ? warp[(*earlier)[2 * square + half]] : kZeros;
        Register after;
        for (int lane = 0; lane < kLanes; ++lane) {
          const float product = products[2 * lane + half];
          after[lane] = left_type_.is_real() ? to_word(as<float>(before[lane]) + product)
                                             : before[lane] + to_word(static_cast<int>(product));
        }
        warp[sums[2 * square + half]] = after;
      }
    }
  }

 private:
  using Square = std::array<float, kGroupRows * kGroupRows>;

  Square multiply(int first_row, int first_column, int depth) const {
    using Row [[gnu::vector_size(kGroupRows * sizeof(float))]] = float;
    Row rows[kGroupRows] = {};
    for (int k = 0; k < depth; ++k) {
      Row right;
      std::memcpy(&right, &right_[k][first_column], sizeof right);
      for (int row = 0; row < kGroupRows; ++row) rows[row] += left_[k][first_row + row] * right;
    }
    return std::bit_cast<Square>(rows);
  }

  static void each_element(const Type& type, int word, Word bits, const auto& visit) {
    if (type.kind == Type::tf32) return visit(word, as<float>(bits & ~kBelowTf32));
    if (type.bits == 16) {
      for (int i = 0; i < 2; ++i) visit(2 * word + i, type.small->decode(bits >> 16 * i));
      return;
    }
    for (int i = 0; i < 4; ++i, bits >>= 8) {
      const int integer = type.kind == Type::signed_integer ? as<std::int8_t>(bits) : as<std::uint8_t>(bits);
      visit(4 * word + i, type.small != nullptr ? type.small->decode(bits) : static_cast<float>(integer));
    }
  }

  Type left_type_;
  Type right_type_;
  int rows_;
  int columns_;
  float left_[kMostDepth][kMostRows];
  float right_[kMostDepth][kMostColumns];
};

Action warp_product(const Statement& s) {
  if (s.type(0).bits != 32) return {};
  return [s, left = s.type(1), right = s.type(2)](Warp& warp) {
    const std::vector<int>& sums = s.operands[0].registers;
    Product product(left, right, static_cast<int>(sums.size()) / 2 * kGroupRows, 8);
    product.take_left(warp, s.operands[1].registers);
    product.take_right(warp, s.operands[2].registers);
    const int depth = static_cast<int>(s.operands[2].registers.size()) * kChunkBytes / right.bytes();
    product.finish(warp, depth, sums, &s.operands[3].registers);
  };
}

// A matrix in shared memory, as a descriptor gives it.
class SharedMatrix {
 public:
  SharedMatrix(Warp& warp, int descriptor) : warp_(warp), descriptor_(warp[descriptor][0]) {
    constexpr int kWidths[] = {0, 128, 64, 32};
    row_bytes_ = kWidths[descriptor_ >> 62];
    if (row_bytes_ == 0) throw Fault("a descriptor without a swizzle is not emulated");
  }

  template <class Element>
  void each_in_row(int row, int bytes, int panel, const auto& visit) const {
    constexpr int kStart = 0;
    constexpr int kPanelStride = 16;
    constexpr int kGroupStride = 32;
    const Word address = field(kStart) + panel * field(kPanelStride) +
                         row / kGroupRows * field(kGroupStride) + row % kGroupRows * row_bytes_;
    for (int byte = 0; byte < bytes; byte += kChunkBytes) {
      const Word place = Word{warp_.block->rank} << kRankShift | swizzled(address + byte, row_bytes_);
      Element elements[kChunkBytes / sizeof(Element)];
      std::memcpy(elements, warp_.block->cluster->shared(place, kChunkBytes), kChunkBytes);
      for (int i = 0; i < std::ssize(elements); ++i)
        visit(byte / static_cast<int>(sizeof(Element)) + i, elements[i]);
    }
  }

  int row_bytes() const { return row_bytes_; }

 private:
  Word field(int shift) const {
    constexpr int kFieldBits = 14;
    return (descriptor_ >> shift & low_bits(kFieldBits)) * kChunkBytes;
  }

  Warp& warp_;
  Word descriptor_;
  int row_bytes_;
};

// Its rows in memory are each of one k, and it lies in panels as wide as they are.
void take_transposed(Product& product, const SharedMatrix& matrix, int columns, int depth) {
  const int width = matrix.row_bytes() / 2;
  for (int first = 0; first < columns; first += width) {
    for (int k = 0; k < depth; ++k) {
      matrix.each_in_row<std::uint16_t>(
          k, 2 * std::min(width, columns - first), first / width,
          [&](int i, Word bits) { product.set_right_half(first + i, k, bits); });
    }
  }
}

Action group_product(const Statement& s) {
  constexpr int kWarpsOfGroup = 4;
  if (!s.has("mma_async")) return [](Warp&) {};
  return [s, left = s.type(1), right = s.type(2)](Warp& warp) {
    const std::vector<int>& sums = s.operands[0].registers;
    const int columns = 2 * static_cast<int>(sums.size());
    const int depth = kDepthBytes / right.bytes();
    Product product(left, right, kMostRows, columns);
    if (s.operands[1].registers.size() > 1) {
      product.take_left(warp, s.operands[1].registers);
    } else {
      const SharedMatrix matrix(warp, s[1]);
      for (int row = 0; row < kMostRows; ++row) {
        matrix.each_in_row<std::uint32_t>(warp.index % kWarpsOfGroup * kMostRows + row, kDepthBytes, 0,
                                          [&](int word, Word bits) { product.set_left(row, word, bits); });
      }
    }
    const SharedMatrix matrix(warp, s[2]);
    if (right.bits == 16 && warp[s[s.size() - 1]][0] != 0) {
      take_transposed(product, matrix, columns, depth);
    } else {
      for (int column = 0; column < columns; ++column)
        matrix.each_in_row<std::uint32_t>(
            column, kDepthBytes, 0, [&](int word, Word bits) { product.set_right(column, word, bits); });
    }
    product.finish(warp, depth, sums, (warp[s[3]][0] & 1) != 0 ? &sums : nullptr);
  };
}

}  // namespace

Action bind_matrices(const Statement& s) {
  if (s.name() == "ldmatrix" || s.name() == "stmatrix") return move_matrices(s);
  if (s.name() == "mma") return warp_product(s);
  return s.name() == "wgmma" ? group_product(s) : Action();
}

}  // namespace emulator
