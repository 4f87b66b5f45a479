#include "files/numpy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "files/zip.h"
#include "notation/notation.h"
#include "support/tensors.h"
#include "support/text.h"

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

// What NumPy has and a tensor cannot be, by the letter of its type.
std::string_view kind_of_type(char letter) {
  switch (letter) {
    case 'c': return "complex numbers; give the two parts a last axis, with a.view(a.real.dtype)";
    case 'O': return "Python objects, as a ragged list or a dict becomes; save one array of numbers";
    case 'S':
    case 'U': return "text, which is not a number; convert it with astype, or tokenise it";
    case 'm':
    case 'M': return "dates or durations; convert it with astype";
    case 'V': return "raw bytes, as NumPy saves bfloat16 and FP8; save it as .safetensors";
    default: return "a type that is not a number or a bool of Ingot's; convert it with astype";
  }
}

DType type_of(std::string_view description) {
  if (description.size() < 2) refuse();
  for (const auto& [code, dtype] : kTypes) {
    if (description.substr(1) == code) return dtype;
  }
  fail(Code::bad_type, "the array's type is '{}': {}", description, kind_of_type(description[1]));
}

std::string_view code_of(DType dtype) {
  const auto* found =
      std::find_if(kTypes.begin(), kTypes.end(), [&](const auto& type) { return type.second == dtype; });
  return found == kTypes.end() ? "" : found->first;
}

}  // namespace

bool is_npy(std::string_view bytes) { return bytes.starts_with(kMagic); }

Tensor read_npy(std::string_view bytes) {
  if (!is_npy(bytes) || bytes.size() < 12) refuse();
  const std::size_t length_bytes = bytes[6] == 1 ? 2 : 4;
  std::size_t length = 0;
  std::memcpy(&length, &bytes[8], length_bytes);
  bytes.remove_prefix(8 + length_bytes);
  if (length > bytes.size()) refuse();
  const std::string_view header = bytes.substr(0, length);

  if (header.find("'descr': [") != std::string_view::npos)
    fail(Code::bad_type,
         "it is a structured array, with named fields; save one field, or stack them along an axis");
  const std::string_view description = value_of(header, "descr", '\'', '\'');
  const DType dtype = type_of(description);
  std::string sizes(value_of(header, "shape", '(', ')'));
  std::erase(sizes, 'L');  // Python 2 wrote it after each size.
  std::ranges::replace(sizes, ',', ' ');
  Shape shape = notation::parse_shape(sizes);

  const bool is_fortran = header.find("'fortran_order': True") != std::string_view::npos;
  if (is_fortran) std::ranges::reverse(shape);
  Tensor tensor = tensor_from(bytes.substr(length), dtype, shape);
  if (description.front() == '>') {
    const std::size_t width = size_of(dtype);
    for (char* at = tensor.as<char>(); at != tensor.as<char>() + tensor.bytes(); at += width)
      std::reverse(at, at + width);
  }
  if (!is_fortran) return tensor;
  std::vector<int> reversed(shape.size());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return transposed(tensor, reversed);
}

NamedTensors read_npz(std::string_view bytes) {
  NamedTensors tensors;
  for (const auto& [name, contents] : read_zip(bytes)) {
    if (name.ends_with("/data.pkl"))
      fail(Code::bad_argument, "it is from torch.save; save the tensors with numpy.savez");
    if (!name.ends_with(".npy"))
      fail(Code::bad_argument, "it is a zip archive that holds '{}', and not a .npz", name);
    tensors.emplace_back(name.substr(0, name.size() - 4), read_npy(contents));
  }
  return tensors;
}

std::string write_npy(const Tensor& given) {
  const bool is_signed = to_string(given.dtype).starts_with('i');
  const DType wider = is_floating(given.dtype) ? DType::f32 : is_signed ? DType::i8 : DType::u8;
  const Tensor tensor = code_of(given.dtype).empty() ? converted(given, wider) : given;
  std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}", code_of(tensor.dtype),
                  join(tensor.shape), tensor.shape.size() == 1 ? "," : "");
  // The elements start at a multiple of 64, after ten bytes of preamble and a newline.
  header.append(-(header.size() + 11) % 64, ' ') += '\n';
  std::string bytes = std::string(kMagic) + '\1' + '\0' + static_cast<char>(header.size()) +
                      static_cast<char>(header.size() >> 8) + header;
  return bytes += std::string_view(tensor.as<char>(), tensor.bytes());
}

std::string write_npz(const NamedTensors& tensors) {
  std::vector<ZipMember> members;
  for (const auto& [name, tensor] : tensors) members.push_back({name + ".npy", write_npy(tensor)});
  return write_zip(members);
}

}  // namespace ingot::cli
