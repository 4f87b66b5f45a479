#include "ingot/text.h"

#include <bit>

#include "base/text.h"

namespace ingot {
namespace {

// The bytes of the first character, or zero if it is a control character or is not UTF-8.
std::size_t length_if_printable(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const std::size_t length = std::countl_one(lead);
  if (length == 0) return lead >= ' ' && lead != '\x7f' ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7fU >> length);
  for (const unsigned char next : text.substr(1, length - 1)) {
    if (std::countl_one(next) != 1) return 0;
    code = code << 6 | (next & 0x3fU);
  }
  // By length. Those below have a shorter form, or are the second set of control characters.
  constexpr char32_t kLowest[] = {0, 0, 0xa0, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  return code >= kLowest[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

std::string escape_controls(std::string_view text, bool keeps_lines) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = keeps_lines && text.front() == '\n' ? 1 : length_if_printable(text);
    if (length == 0) safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    safe += text.substr(0, length);
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return safe;
}

}  // namespace

std::string printable(std::string_view text) { return escape_controls(text, false); }
std::string printable_lines(std::string_view text) { return escape_controls(text, true); }

}  // namespace ingot
