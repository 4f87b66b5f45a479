#include "base/array.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/math.h"

namespace ingot {
namespace {

template <class T>
Array filled(DType dtype, Sizes shape, DType given, std::span<const T> values) {
  Array result = Array::allocate(dtype, std::move(shape));
  INGOT_ASSERT(values.size() == 1 || std::ssize(values) == result.count());
  Array source = Array::borrow(given, result.shape, values.data(), nullptr);
  if (values.size() == 1) source.strides.assign(source.shape.size(), 0);
  copy_elements(source, result);
  return result;
}

template <class T>
std::vector<T> elements_as(const Array& array, DType dtype) {
  std::vector<T> values(array.count());
  copy_elements(array, Array::borrow(dtype, array.shape, values.data(), nullptr));
  return values;
}

}  // namespace

Sizes dense_strides(std::span<const std::int64_t> shape) {
  Sizes strides(shape.size());
  std::uint64_t stride = 1;  // Unsigned: the other sizes of an empty tensor may be absurd.
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(shape[axis]);
  }
  return strides;
}

Array Array::allocate(DType dtype, Sizes shape) {
  constexpr std::int64_t kAlignment = 64;
  constexpr std::int64_t kAbsurd = std::int64_t{1} << 46;
  auto bytes = static_cast<std::int64_t>(size_of(dtype));
  for (const std::int64_t size : shape) {
    if (size < 0) fail(Code::bad_shape, "a tensor cannot have the shape {}", bracketed(shape));
    if (__builtin_mul_overflow(bytes, size, &bytes) || bytes > kAbsurd) bytes = kAbsurd;
  }
  // Not aligned_alloc: glibc cannot reuse such a block for the next of its size, so the heap keeps growing.
  void* memory = bytes < kAbsurd ? std::malloc(bytes + kAlignment) : nullptr;
  if (memory == nullptr) {
    fail(Code::out_of_memory, "there is not enough host memory for a tensor {}{}", dtype, bracketed(shape));
  }
  const auto* aligned =
      static_cast<std::byte*>(memory) + -reinterpret_cast<std::uintptr_t>(memory) % kAlignment;
  return borrow(dtype, std::move(shape), aligned, std::shared_ptr<void>(memory, std::free));
}

Array Array::zeros(DType dtype, Sizes shape) {
  Array result = allocate(dtype, std::move(shape));
  std::memset(result.data, 0, result.bytes());
  return result;
}

Array Array::borrow(DType dtype, Sizes shape, const void* data, std::shared_ptr<const void> owner) {
  Sizes strides = dense_strides(shape);
  auto* bytes = static_cast<std::byte*>(const_cast<void*>(data));
  return {dtype, std::move(shape), std::move(strides), bytes, std::move(owner)};
}

Array Array::from_reals(DType dtype, Sizes shape, std::span<const double> values) {
  return filled(dtype, std::move(shape), DType::f64, values);
}

Array Array::from_integers(DType dtype, Sizes shape, std::span<const std::int64_t> values) {
  return filled(dtype, std::move(shape), DType::i64, values);
}

std::int64_t Array::count() const { return product(shape); }
std::size_t Array::bytes() const { return count() * size_of(dtype); }

bool Array::is_dense() const {
  if (count() == 0) return true;
  std::int64_t expected = 1;
  for (int axis = rank(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return false;
    expected *= shape[axis];
  }
  return true;
}

Array Array::transposed(std::span<const int> order) const {
  Array result = *this;
  for (int axis = 0; axis < rank(); ++axis) {
    result.shape[axis] = shape[order[axis]];
    result.strides[axis] = strides[order[axis]];
  }
  return result;
}

Array Array::sliced(int axis, std::int64_t start, std::int64_t size, std::int64_t step) const {
  Array result = *this;
  result.shape[axis] = size;
  if (result.count() == 0) return result;
  const std::int64_t last = start + (size - 1) * step;
  INGOT_ASSERT(size > 0 && std::min(start, last) >= 0 && std::max(start, last) < shape[axis]);
  result.data += start * strides[axis] * static_cast<std::int64_t>(size_of(dtype));
  result.strides[axis] *= size > 1 ? step : 1;
  return result;
}

Array Array::reshaped(Sizes new_shape) const {
  INGOT_ASSERT(product(new_shape) == count());
  Array result = *this;
  result.shape = std::move(new_shape);
  result.strides = dense_strides(result.shape);
  if (is_dense()) return result;

  // Hand out each run of nested axes, innermost first, to the new axes that make it up.
  int next = result.rank() - 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    const std::int64_t stride = strides[axis];
    std::int64_t run = shape[axis];
    while (axis > 0 && (shape[axis - 1] == 1 || strides[axis - 1] == stride * run)) run *= shape[--axis];
    std::int64_t taken = 1;
    for (; taken < run; --next) {
      result.strides[next] = stride * taken;
      taken *= result.shape[next];
    }
    if (taken != run) return dense().reshaped(result.shape);
  }
  return result;
}

Array Array::dense() const {
  if (is_dense() && reinterpret_cast<std::uintptr_t>(data) % size_of(dtype) == 0) return *this;
  Array result = allocate(dtype, shape);
  copy_elements(*this, result);
  return result;
}

Array Array::converted(DType to) const {
  if (to == dtype) return *this;
  Array result = allocate(to, shape);
  copy_elements(*this, result);
  return result;
}

std::vector<double> Array::reals() const { return elements_as<double>(*this, DType::f64); }
std::vector<std::int64_t> Array::integers() const { return elements_as<std::int64_t>(*this, DType::i64); }

}  // namespace ingot
