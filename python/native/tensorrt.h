#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>

namespace ingot::trt {

namespace nb = nanobind;

using Address = std::uintptr_t;

inline void* pointer(Address address) { return reinterpret_cast<void*>(address); }
inline Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

void add_plugins(nb::module_& module);

}  // namespace ingot::trt
