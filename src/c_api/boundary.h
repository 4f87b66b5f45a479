// What crosses between C and C++: errors, pointers that may be null, and structs of any release.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>

#include "base/error.h"
#include "ingot/c_api.h"
#include "ingot/engine.h"

struct IngotEngine {
  ingot::Engine engine;
  std::string device = engine.device();
};

namespace ingot::c_api {

// Within a catch block: keeps the message for ingot_last_error.
IngotStatus report_current_exception() noexcept;

template <class Work>
IngotStatus guarded(const Work& work) noexcept {
  try {
    work();
    return INGOT_OK;
  } catch (...) {
    return report_current_exception();
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail(Code::bad_argument, "the argument '{}' is null", name);
  return pointer;
}

// `least` is the struct's size in the first release that had it.
template <class Struct>
std::size_t size_of_struct(const Struct* given, std::size_t least, const char* name) {
  const std::size_t size = required(given, name)->struct_size;
  constexpr std::size_t kNeverReached = 4096;
  if (size < least || size > kNeverReached)
    fail(Code::bad_argument, "the struct_size of '{}' is {}; set it to the struct's sizeof", name, size);
  return size;
}

// Fields that an older caller lacks are zero. Those of a newer one must be.
template <class Struct>
Struct read_struct(const Struct* given, std::size_t least, const char* name) {
  const std::size_t size = size_of_struct(given, least, name);
  const std::size_t known = std::min(size, sizeof(Struct));
  const auto* bytes = reinterpret_cast<const char*>(given);
  if (std::any_of(bytes + known, bytes + size, [](char byte) { return byte != 0; }))
    fail(Code::unsupported, "'{}' uses a field of a later release than this one, {}", name, version());
  Struct result{};
  std::memcpy(&result, given, known);
  return result;
}

template <class Struct>
void write_struct(Struct value, Struct* target, std::size_t least, const char* name) {
  value.struct_size = size_of_struct(target, least, name);
  std::memset(target, 0, value.struct_size);
  std::memcpy(target, &value, std::min(value.struct_size, sizeof(Struct)));
}

}  // namespace ingot::c_api

// The size of a struct that ends with this field.
#define INGOT_SIZE_THROUGH(Struct, field) (offsetof(Struct, field) + sizeof(Struct::field))
