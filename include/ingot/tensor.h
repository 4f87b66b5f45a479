#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ingot/dtype.h"

namespace ingot {

using Shape = std::vector<std::int64_t>;

enum class Location : std::uint8_t {
  unspecified,  // The host for Context::run, and the engine's device for Context::bind.
  host,
  device,
};

// Dense, row-major elements in memory that someone else owns. Inputs are never written to.
struct INGOT_API TensorView {
  TensorView() = default;
  TensorView(const void* data, DType dtype, Shape shape, Location location = Location::unspecified)
      : data(const_cast<void*>(data)), dtype(dtype), shape(std::move(shape)), location(location) {}

  void* data = nullptr;
  DType dtype = DType::f32;
  Shape shape;
  Location location = Location::unspecified;

  std::int64_t count() const;
  std::size_t bytes() const;
  template <class T>
  T* as() const {
    return static_cast<T*>(data);
  }
};

// A view that keeps its memory alive. Copies share the elements.
struct INGOT_API Tensor : TensorView {
  Tensor() = default;
  Tensor(TensorView view, std::shared_ptr<const void> owner)
      : TensorView(std::move(view)), owner(std::move(owner)) {}
  // On the host, and not initialised.
  static Tensor allocate(DType dtype, Shape shape);

  std::shared_ptr<const void> owner;
};

// "name[index]". A sequence passes in and out of a run as one tensor for each element, under these names.
INGOT_API std::string element_name(std::string_view sequence, std::size_t index);

}  // namespace ingot
