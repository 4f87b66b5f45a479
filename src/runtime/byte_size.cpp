#include "runtime/byte_size.h"

#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "base/error.h"

namespace ingot::runtime {
namespace {

std::optional<double> unit_factor(const std::string& unit, std::size_t whole) {
  if (unit.empty() || unit == "b") return 1;
  if (unit == "%") return whole == 0 ? std::nullopt : std::optional(static_cast<double>(whole) / 100);
  const std::size_t prefix = std::string_view("kmgt").find(unit.front());
  if (prefix == std::string_view::npos) return std::nullopt;
  const auto power = static_cast<double>(prefix + 1);
  const std::string rest = unit.substr(1);
  if (rest == "b") return std::pow(1000.0, power);
  if (rest.empty() || rest == "i" || rest == "ib") return std::pow(1024.0, power);
  return std::nullopt;
}

}  // namespace

std::size_t parse_byte_size(std::string_view text, std::size_t whole) {
  std::string compact;
  for (const unsigned char c : text) {
    if (std::isspace(c) == 0) compact += static_cast<char>(std::tolower(c));
  }
  if (compact.empty()) return 0;

  double number = 0;
  const char* const end = compact.data() + compact.size();
  const auto [unit, error] = std::from_chars(compact.data(), end, number);
  const auto factor = error == std::errc() ? unit_factor({unit, end}, whole) : std::nullopt;
  const double bytes = number * factor.value_or(0);
  if (!(bytes >= 1 && bytes < 0x1p63)) {
    fail(Code::bad_argument, "'{}' is not an amount of memory; write it as in 512MiB, 2GB or 25%", text);
  }
  return static_cast<std::size_t>(bytes);
}

std::string format_byte_size(std::size_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1024 && unit + 1 < kUnits.size(); ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, kUnits[unit]);
}

std::string format_limit(std::size_t bytes) {
  const int shift = bytes > (8U << 20) ? 20 : 10;
  return fmt::format("{}{}", (bytes + (1U << shift) - 1) >> shift, shift == 20 ? "MiB" : "KiB");
}

}  // namespace ingot::runtime
