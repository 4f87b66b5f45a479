// The file is the length of a JSON header, that header, and the elements.
#include "files/safetensors.h"

#include <cstring>
#include <nlohmann/json.hpp>

#include "support/text.h"

namespace ingot::cli {
namespace {

constexpr std::size_t kLengthBytes = sizeof(std::uint64_t);

DType safetensors_type(std::string name) {
  const std::map<std::string, DType> eight_bit_floats = {
      {"F8_E4M3", DType::f8e4m3fn}, {"F8_E5M2", DType::f8e5m2}, {"F8_E8M0", DType::f8e8m0}};
  if (eight_bit_floats.contains(name)) return eight_bit_floats.at(name);
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  const std::optional<DType> dtype = parse_dtype(name);
  if (!dtype) fail(Code::bad_type, "the safetensors file has the type '{}', which Ingot lacks", name);
  return *dtype;
}

}  // namespace

bool is_safetensors(std::string_view bytes) {
  constexpr std::string_view kEndOfLength = {"\0\0\0{", 4};
  return bytes.size() > kLengthBytes && bytes.substr(kLengthBytes - 3).starts_with(kEndOfLength);
}

NamedTensors read_safetensors(std::string_view bytes) try {
  std::uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  const std::string_view elements = bytes.substr(kLengthBytes + length);
  const nlohmann::json header = nlohmann::json::parse(bytes.substr(kLengthBytes, length));
  NamedTensors tensors;
  for (const auto& [name, entry] : header.items()) {
    if (name == "__metadata__") continue;
    const auto [begin, end] = entry.at("data_offsets").get<std::pair<std::size_t, std::size_t>>();
    tensors.emplace_back(name,
                         tensor_from(elements.substr(begin, end - begin), safetensors_type(entry.at("dtype")),
                                     entry.at("shape").get<Shape>()));
  }
  return tensors;
} catch (const nlohmann::json::exception&) {
  fail(Code::io, "the safetensors file has a damaged header; save it again");
} catch (const std::out_of_range&) {
  fail(Code::io, "the safetensors file is cut short; fetch or save it again");
}

}  // namespace ingot::cli
