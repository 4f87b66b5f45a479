#include "files/numpy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "base/dtype.h"
#include "base/error.h"
#include "base/limits.h"
#include "cli/flags.h"
#include "files/zip.h"
#include "runtime/shapes.h"

namespace ingot::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr std::array<std::pair<std::string_view, DType>, 12> kTypes = {{
    {"b1", DType::boolean},
    {"i1", DType::i8},
    {"u1", DType::u8},
    {"i2", DType::i16},
    {"u2", DType::u16},
    {"i4", DType::i32},
    {"u4", DType::u32},
    {"i8", DType::i64},
    {"u8", DType::u64},
    {"f2", DType::f16},
    {"f4", DType::f32},
    {"f8", DType::f64},
}};

std::string_view text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

[[noreturn]] void refuse() {
  fail(Code::io, "the array is damaged or cut short; save it again with numpy.save");
}

// The header is a Python dictionary. This gives what stands between `open` and `close` after a key.
std::string_view value_of(std::string_view header, std::string_view key, char open, char close) {
  const std::size_t at = header.find(fmt::format("'{}':", key));
  const std::size_t begin = at == std::string_view::npos ? at : header.find(open, at + key.size() + 3);
  const std::size_t end = begin == std::string_view::npos ? begin : header.find(close, begin + 1);
  if (end == std::string_view::npos) refuse();
  return header.substr(begin + 1, end - begin - 1);
}

DType type_of(std::string_view description) {
  for (const auto& [code, dtype] : kTypes) {
    if (description.size() > 1 && description.substr(1) == code) return dtype;
  }
  fail(Code::bad_type, "the array's type '{}' is not a number or a bool; convert it with astype",
       description);
}

std::string_view code_of(DType dtype) {
  const auto* found =
      std::find_if(kTypes.begin(), kTypes.end(), [&](const auto& type) { return type.second == dtype; });
  return found == kTypes.end() ? "" : found->first;
}

}  // namespace

bool is_npy(std::span<const std::byte> bytes) { return text_of(bytes).starts_with(kMagic); }

Array read_npy(std::span<const std::byte> bytes) {
  if (!is_npy(bytes) || bytes.size() < 12) refuse();
  const std::size_t length_bytes = bytes[6] == std::byte{1} ? 2 : 4;
  std::size_t length = 0;
  std::memcpy(&length, &bytes[8], length_bytes);
  bytes = bytes.subspan(8 + length_bytes);
  if (length > bytes.size()) refuse();
  const std::string_view header = text_of(bytes.first(length));
  const auto elements = bytes.subspan(length);

  const std::string_view description = value_of(header, "descr", '\'', '\'');
  const DType dtype = type_of(description);
  std::string sizes(value_of(header, "shape", '(', ')'));
  std::erase(sizes, 'L');  // Python 2 wrote it after each size.
  std::replace(sizes.begin(), sizes.end(), ',', ' ');
  Sizes shape = parse_shape(sizes);
  if (shape.size() > limits::kRank)
    fail(Code::unsupported, "the array has {} axes; the limit is {}", shape.size(), limits::kRank);
  if (runtime::bytes_of(dtype, shape) > elements.size()) refuse();

  const bool is_fortran = header.find("'fortran_order': True") != std::string_view::npos;
  if (is_fortran) std::reverse(shape.begin(), shape.end());
  Array array = Array::allocate(dtype, shape);
  std::copy_n(elements.begin(), array.bytes(), array.data);
  // Kernels take a bool to be 0 or 1.
  if (dtype == DType::boolean)
    std::replace_if(
        array.data, array.data + array.bytes(), [](std::byte x) { return x > std::byte{1}; }, std::byte{1});
  if (description.front() == '>') {
    const std::size_t width = size_of(dtype);
    for (std::size_t at = 0; at < array.bytes(); at += width)
      std::reverse(array.data + at, array.data + at + width);
  }
  if (!is_fortran) return array;
  std::vector<int> reversed(shape.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return array.transposed(reversed).dense();
}

NamedArrays read_npz(std::span<const std::byte> bytes) {
  NamedArrays arrays;
  for (const auto& [name, contents] : read_zip(bytes)) {
    if (name.ends_with("/data.pkl"))
      fail(Code::bad_argument, "it is from torch.save; save the tensors with numpy.savez");
    if (!name.ends_with(".npy"))
      fail(Code::bad_argument, "it is a zip archive that holds '{}', and not a .npz", name);
    arrays.emplace_back(name.substr(0, name.size() - 4), read_npy(contents));
  }
  return arrays;
}

std::vector<std::byte> write_npy(const Array& array) {
  const Array dense =
      (code_of(array.dtype).empty() ? array.converted(arithmetic_type(array.dtype)) : array).dense();
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   code_of(dense.dtype), join(dense.shape), dense.rank() == 1 ? "," : "");
  // The elements start at a multiple of 64, after ten bytes of preamble and a newline.
  header.append(-(header.size() + 11) % 64, ' ') += '\n';
  const std::string start = std::string(kMagic) + '\1' + '\0' + static_cast<char>(header.size()) +
                            static_cast<char>(header.size() >> 8) + header;
  std::vector<std::byte> bytes(start.size() + dense.bytes());
  std::memcpy(bytes.data(), start.data(), start.size());
  std::copy_n(dense.data, dense.bytes(), bytes.data() + start.size());
  return bytes;
}

std::vector<std::byte> write_npz(const NamedArrays& arrays) {
  std::vector<ZipMember> members;
  for (const auto& [name, array] : arrays) members.push_back({name + ".npy", write_npy(array)});
  return write_zip(members);
}

}  // namespace ingot::cli
