// Mutations that leave a protocol buffer well formed, so that they get past its parser.
#pragma once

#include <cstddef>
#include <random>
#include <span>
#include <string>
#include <string_view>

namespace ingot::fuzz {

// Changes, drops or repeats one field, at any depth. A text may become one of `words`.
std::string mutate_message(std::string_view message, std::span<const std::string_view> words,
                           std::minstd_rand& random);

// The same for an ONNX model, whose words are the operators' names.
std::string mutate_model(std::string_view model, unsigned seed);

// With libFuzzer's own mutations, and its dictionary.
std::string mutate_bytes(std::string_view bytes);

// Hands a mutation back to libFuzzer, and gives its size.
std::size_t deliver(std::string_view mutated, std::span<char> buffer);

}  // namespace ingot::fuzz
