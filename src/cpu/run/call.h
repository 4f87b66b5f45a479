#pragma once

#include <initializer_list>
#include <span>

#include "base/math.h"
#include "cpu/run/config.h"
#include "cpu/run/team.h"
#include "runtime/device.h"

namespace ingot::cpu {

// One launch in one run: what its config refers to, and the threads that may work on it.
class Call {
 public:
  Call(const plan::Launch& launch, const Frame& frame, Team& team)
      : launch_(launch), frame_(frame), team_(team) {}

  template <class Config>
  const Config& config() const {
    const std::size_t offset = launch_.config.size() - round_up(sizeof(Config), kConfigAlignment);
    return *reinterpret_cast<const Config*>(launch_.config.data() + offset);
  }

  std::int64_t operator[](SizeRef size) const { return frame_.slots[launch_.sizes[size.index]]; }

  template <class T>
  std::span<const T> operator[](List<T> list) const {
    return {reinterpret_cast<const T*>(launch_.config.data() + list.byte_offset),
            static_cast<std::size_t>(list.count)};
  }

  template <class T = float>
  T* pointer(AddressRef address) const {
    return reinterpret_cast<T*>(frame_.address(launch_.addresses[address.index]));
  }

  // The address of the element with these leading indices.
  template <class T = float>
  T* at(const TensorRef& tensor, std::initializer_list<std::int64_t> indices) const {
    T* element = pointer<T>(tensor.address);
    int axis = 0;
    for (const std::int64_t index : indices) element += index * (*this)[tensor.strides[axis++]];
    return element;
  }

  // The offset of matrix number `index`, counting through leading axes of that shape.
  std::int64_t batch_offset(const TensorRef& tensor, SizeList shape, std::int64_t index) const {
    std::int64_t offset = 0;
    for (int axis = shape.count - 1; axis >= 0 && index > 0; --axis) {
      offset += index % (*this)[shape[axis]] * (*this)[tensor.strides[axis]];
      index /= (*this)[shape[axis]];
    }
    return offset;
  }

  std::int64_t product(SizeList sizes) const {
    std::int64_t total = 1;
    for (int i = 0; i < sizes.count; ++i) total *= (*this)[sizes[i]];
    return total;
  }

  Team& team() const { return team_; }

 private:
  const plan::Launch& launch_;
  const Frame& frame_;
  Team& team_;
};

}  // namespace ingot::cpu
