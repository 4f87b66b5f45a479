#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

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

template <>
struct nanobind::detail::type_caster<ingot::trt::Text> {
  NB_TYPE_CASTER(ingot::trt::Text, const_name("str"))

  bool from_python(handle source, std::uint8_t flags, cleanup_list* cleanup) noexcept {
    type_caster<std::string> plain;
    if (!plain.from_python(source, flags, cleanup)) return false;
    value = std::move(plain.value);
    return true;
  }
  static handle from_cpp(const std::string& text, rv_policy policy, cleanup_list* cleanup) noexcept {
    return type_caster<std::string>::from_cpp(text, policy, cleanup);
  }
};
