// Between standard containers and FlatBuffers, for the two codecs.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <span>
#include <string>
#include <vector>

#include "base/error.h"

namespace ingot::engine {

using Builder = flatbuffers::FlatBufferBuilder;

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
  return {numbers->data(), numbers->data() + numbers->size()};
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
  constexpr unsigned kMostTables = 1U << 28;
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      !flatbuffers::Verifier(data, bytes.size(), kMostDepth, kMostTables).VerifyBuffer<Table>(nullptr)) {
    fail(Code::bad_engine, "the engine's tables are damaged; build it again from the model");
  }
  return *flatbuffers::GetRoot<Table>(data);
}

}  // namespace ingot::engine
