#include "files/exif.h"

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace ingot::cli {
namespace {

constexpr int kUpright = 1;

// What lies beyond the end is empty, and so reads as zero.
std::string_view slice(std::string_view bytes, std::size_t offset, std::size_t size) {
  return bytes.substr(std::min(offset, bytes.size()), size);
}

std::size_t number_in(std::string_view digits, bool is_big_endian = true) {
  std::size_t number = 0;
  for (std::size_t i = 0; i < digits.size(); ++i)
    number = number << 8 | static_cast<std::uint8_t>(digits[is_big_endian ? i : digits.size() - 1 - i]);
  return number;
}

// A segment is a marker and a length that counts itself. All metadata comes before the first scan.
std::string_view exif_of_jpeg(std::string_view jpeg) {
  constexpr std::string_view kSignature("Exif\0\0", 6);
  std::size_t at = 2;
  while (slice(jpeg, at, 1) == "\xFF" && slice(jpeg, at + 1, 1) != "\xDA") {
    if (slice(jpeg, at + 1, 1) == "\xFF") {  // Padding.
      ++at;
      continue;
    }
    const std::size_t length = std::max<std::size_t>(number_in(slice(jpeg, at + 2, 2)), 2);
    const std::string_view contents = slice(jpeg, at + 4, length - 2);
    if (slice(jpeg, at + 1, 1) == "\xE1" && contents.starts_with(kSignature))
      return contents.substr(kSignature.size());
    at += 2 + length;
  }
  return {};
}

// A chunk is a length, a type, the contents and a checksum.
std::string_view exif_of_png(std::string_view png) {
  for (std::size_t at = 8; at < png.size();) {
    const std::size_t length = number_in(slice(png, at, 4));
    if (slice(png, at + 4, 4) == "eXIf") return slice(png, at + 8, length);
    at += 12 + length;
  }
  return {};
}

// EXIF is a TIFF header and a directory, whose entries are a tag, a type, a count and a value.
int orientation_in(std::string_view exif) {
  constexpr std::size_t kOrientationTag = 0x112;
  constexpr std::size_t kLongType = 4;
  const auto number = [&](std::size_t offset, std::size_t width) {
    return number_in(slice(exif, offset, width), exif.starts_with("MM"));
  };
  const std::size_t directory = number(4, 4);
  for (std::size_t i = 0; i < number(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + 12 * i;
    if (number(entry, 2) != kOrientationTag) continue;
    const std::size_t orientation = number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
    return orientation >= 1 && orientation <= 8 ? static_cast<int>(orientation) : kUpright;
  }
  return kUpright;
}

}  // namespace

int exif_orientation(std::string_view bytes) {
  return orientation_in(bytes.starts_with("\x89PNG") ? exif_of_png(bytes) : exif_of_jpeg(bytes));
}

}  // namespace ingot::cli
