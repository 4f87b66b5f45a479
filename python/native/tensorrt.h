#pragma once

#include <nanobind/nanobind.h>

#include <concepts>
#include <cstdint>

#include "ingot/tensorrt/plugin.h"

namespace ingot::trt {

namespace nb = nanobind;

using Address = std::uintptr_t;

inline void* pointer(Address address) { return reinterpret_cast<void*>(address); }
inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

void add_plugins(nb::module_& module);

}  // namespace ingot::trt

// nanobind would ask these for their own types, which a library that is compiled without RTTI cannot tell.
template <class T>
  requires std::same_as<T, ingot::trt::Plugin> || std::same_as<T, ingot::trt::Creator>
struct nanobind::detail::type_hook<T> {
  static const std::type_info* get(T* /*object*/) { return &typeid(T); }
};
