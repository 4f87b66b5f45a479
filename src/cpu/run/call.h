#pragma once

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

  Team& team() const { return team_; }

 private:
  const plan::Launch& launch_;
  const Frame& frame_;
  Team& team_;
};

}  // namespace ingot::cpu
