#include "fuzz/protobuf_mutator.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <protozero/buffer_string.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/varint.hpp>
#include <vector>

#include "frontend/onnx/operators.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t capacity);

namespace ingot::fuzz {
namespace {

using Wire = protozero::pbf_wire_type;

struct WireField {
  std::uint32_t number = 0;
  Wire wire = Wire::varint;
  std::uint64_t bits = 0;
  std::string bytes;
};

// Empty for what is not a message.
std::vector<WireField> fields_of(std::string_view message) {
  std::vector<WireField> fields;
  try {
    for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
      WireField& field = fields.emplace_back(WireField{reader.tag(), reader.wire_type()});
      switch (field.wire) {
        case Wire::varint: field.bits = reader.get_uint64(); break;
        case Wire::fixed32: field.bits = reader.get_fixed32(); break;
        case Wire::fixed64: field.bits = reader.get_fixed64(); break;
        default: field.bytes = reader.get_bytes();
      }
    }
  } catch (const protozero::exception&) {
    return {};
  }
  return fields;
}

std::string message_of(const std::vector<WireField>& fields) {
  std::string message;
  const auto put = [&](std::uint64_t number) { protozero::add_varint_to_buffer(&message, number); };
  for (const WireField& field : fields) {
    put(std::uint64_t{field.number} << 3 | static_cast<unsigned>(field.wire));
    if (field.wire == Wire::varint) {
      put(field.bits);
    } else if (field.wire == Wire::length_delimited) {
      put(field.bytes.size());
      message += field.bytes;
    } else {
      message.append(reinterpret_cast<const char*>(&field.bits), field.wire == Wire::fixed32 ? 4 : 8);
    }
  }
  return message;
}

std::uint64_t telling_integer(std::minstd_rand& random) {
  if (random() % 3 != 0) return random() % 20 - 3;
  const std::uint64_t near_a_power = (std::uint64_t{1} << random() % 64) - random() % 2;
  return random() % 4 == 0 ? -near_a_power : near_a_power;
}

std::uint32_t telling_float(std::minstd_rand& random) {
  using Limits = std::numeric_limits<float>;
  constexpr float kValues[] = {0, -1, 0.5F, 3, 1e-30F, 1e9F, 1e30F, Limits::infinity(), Limits::quiet_NaN()};
  return std::bit_cast<std::uint32_t>(kValues[random() % std::size(kValues)]);
}

template <class T>
void overwrite_one(std::string& elements, T value, std::minstd_rand& random) {
  if (elements.size() < sizeof value) return;
  std::memcpy(&elements[random() % (elements.size() / sizeof value) * sizeof value], &value, sizeof value);
}

void mutate_contents(std::string& bytes, std::span<const std::string_view> words, std::minstd_rand& random) {
  if (random() % 16 != 0 && !fields_of(bytes).empty()) {
    bytes = mutate_message(bytes, words, random);
  } else if (!words.empty() && std::ranges::count(words, bytes) > 0) {
    bytes = words[random() % words.size()];
  } else if (bytes.size() % sizeof(std::int64_t) == 0 && random() % 4 != 0) {
    overwrite_one(bytes, telling_integer(random), random);
  } else if (bytes.size() % sizeof(float) == 0 && random() % 2 != 0) {
    overwrite_one(bytes, telling_float(random), random);
  } else {
    bytes = mutate_bytes(bytes);
  }
}

// A large field has more in it to change.
std::size_t choose_field(const std::vector<WireField>& fields, std::minstd_rand& random) {
  std::vector<std::size_t> weights;
  weights.reserve(fields.size());
  for (const WireField& field : fields) weights.push_back(8 + std::min<std::size_t>(field.bytes.size(), 200));
  return std::discrete_distribution<std::size_t>(weights.begin(), weights.end())(random);
}

}  // namespace

std::string mutate_message(std::string_view message, std::span<const std::string_view> words,
                           std::minstd_rand& random) {
  std::vector<WireField> fields = fields_of(message);
  if (fields.empty()) return mutate_bytes(message);
  const auto field = fields.begin() + static_cast<std::ptrdiff_t>(choose_field(fields, random));
  const unsigned choice = random() % 32;
  if (choice == 0) {
    fields.erase(field);
  } else if (choice == 1) {
    fields.insert(field, WireField(*field));
  } else if (choice == 2) {
    field->bytes = fields[random() % fields.size()].bytes;
  } else if (field->wire == Wire::length_delimited) {
    mutate_contents(field->bytes, words, random);
  } else {
    field->bits = field->wire == Wire::fixed32 ? telling_float(random) : telling_integer(random);
  }
  return message_of(fields);
}

std::string mutate_bytes(std::string_view bytes) {
  constexpr std::size_t kRoomToGrow = 64;
  std::string mutated(bytes);
  mutated.resize(bytes.size() + kRoomToGrow);
  mutated.resize(LLVMFuzzerMutate(mutated.data(), bytes.size(), mutated.size()));
  return mutated;
}

std::string mutate_model(std::string_view model, unsigned seed) {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all;
    for (const auto& entry : onnx::all_operators())
      all.push_back(entry.first.substr(entry.first.rfind('.') + 1));
    return all;
  }();
  std::minstd_rand random(seed);
  return random() % 10 == 0 ? mutate_bytes(model) : mutate_message(model, names, random);
}

std::size_t deliver(std::string_view mutated, std::span<char> buffer) {
  return mutated.copy(buffer.data(), buffer.size());
}

}  // namespace ingot::fuzz
