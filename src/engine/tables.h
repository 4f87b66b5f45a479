// Between standard containers and FlatBuffers, for the two codecs.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <span>
#include <string>
#include <vector>

#include "base/error.h"

namespace ingot::engine {

using Builder = flatbuffers::FlatBufferBuilder;

[[noreturn]] inline void refuse_tables() {
  fail(Code::bad_engine, "the engine's tables are damaged; build it again from the model");
}

// For numbers and structs. The verifier checks the alignment of a vector's length, but not of its elements.
template <class T>
const flatbuffers::Vector<T>& aligned(const flatbuffers::Vector<T>* items) {
  const auto address = reinterpret_cast<std::uintptr_t>(items->Data());
  if (items->size() > 0 && address % alignof(std::remove_pointer_t<T>) != 0) refuse_tables();
  return *items;
}

template <class Range, class Convert>
auto converted(const Range& items, const Convert& convert) {
  std::vector<decltype(convert(*items.begin()))> result;
  result.reserve(items.size());
  for (const auto& item : items) result.push_back(convert(item));
  return result;
}

// `put(builder, item)` writes one table or string.
template <class Range, class Put>
auto put_each(Builder& builder, const Range& items, const Put& put) {
  return builder.CreateVector(converted(items, [&](const auto& item) { return put(builder, item); }));
}

inline auto put_strings(Builder& builder, const std::vector<std::string>& strings) {
  return put_each(builder, strings,
                  [](Builder& b, const std::string& text) { return b.CreateSharedString(text); });
}

inline std::vector<std::string> get_strings(
    const flatbuffers::Vector<flatbuffers::Offset<flatbuffers::String>>* strings) {
  return converted(*strings, [](const flatbuffers::String* text) { return text->str(); });
}

template <class T>
std::vector<T> get_numbers(const flatbuffers::Vector<T>* numbers) {
  return {aligned(numbers).data(), numbers->data() + numbers->size()};
}

template <class Table>
std::vector<std::byte> finish(Builder& builder, flatbuffers::Offset<Table> root) {
  builder.Finish(root);
  const auto* begin = reinterpret_cast<const std::byte*>(builder.GetBufferPointer());
  return {begin, begin + builder.GetSize()};
}

template <class Table>
const Table& verified_root(std::span<const std::byte> bytes) {
  constexpr unsigned kMostDepth = 16;
  // Each takes four bytes or more. Tables that are shared could stand for any number.
  const auto most_tables = static_cast<unsigned>(bytes.size() / 4);
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !flatbuffers::Verifier(data, bytes.size(), kMostDepth, most_tables).VerifyBuffer<Table>(nullptr)) {
    refuse_tables();
  }
  return *flatbuffers::GetRoot<Table>(data);
}

}  // namespace ingot::engine
