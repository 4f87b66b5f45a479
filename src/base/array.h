#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "ingot/dtype.h"

namespace ingot {

using Sizes = std::vector<std::int64_t>;

// A strided tensor in host memory. Copies share the elements, and `owner` keeps them alive.
// `data` need not be aligned: initializers are read in place from the model file.
struct Array {
  DType dtype = DType::f32;
  Sizes shape;
  Sizes strides;  // In elements. Zero broadcasts; negative walks backwards.
  std::byte* data = nullptr;
  std::shared_ptr<const void> owner;

  // Dense, aligned to 64 bytes, and not initialised.
  static Array allocate(DType dtype, Sizes shape);
  static Array zeros(DType dtype, Sizes shape);
  // Dense, over memory that `owner` keeps alive.
  static Array borrow(DType dtype, Sizes shape, const void* data, std::shared_ptr<const void> owner);
  // The values converted to `dtype`. A single value fills the whole shape.
  static Array from_reals(DType dtype, Sizes shape, std::span<const double> values);
  static Array from_integers(DType dtype, Sizes shape, std::span<const std::int64_t> values);

  int rank() const { return static_cast<int>(shape.size()); }
  std::int64_t count() const;
  std::size_t bytes() const;  // Of a dense copy.
  bool is_dense() const;

  // Views. Only `reshaped` may copy.
  Array transposed(std::span<const int> order) const;
  Array sliced(int axis, std::int64_t start, std::int64_t size, std::int64_t step = 1) const;
  Array reshaped(Sizes new_shape) const;

  // This array if it is dense and aligned to its element size, otherwise a copy that is.
  Array dense() const;
  // This array if it has that type, otherwise a dense copy converted as copy_elements does.
  Array converted(DType to) const;

  // The elements in row-major order.
  std::vector<double> reals() const;
  std::vector<std::int64_t> integers() const;

  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

Sizes dense_strides(std::span<const std::int64_t> shape);

// Copies between arrays of one shape. Types convert as the `cast` instruction does (ir/program.h).
void copy_elements(const Array& from, const Array& to);

}  // namespace ingot
