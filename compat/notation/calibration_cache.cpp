#include "notation/calibration_cache.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <fstream>
#include <iterator>
#include <sstream>

#include "ingot/error.h"

namespace ingot::notation {
namespace {

constexpr float kLargestCode = 127;
constexpr std::size_t kDigitsOfAScale = 8;
// A cache has a symmetric scale for each tensor, which is all that TensorRT knows. Beside it, lines whose
// names end in these hold the rest of Ingot's range, so that a build from the cache equals the one that wrote
// it.
constexpr std::string_view kLow = " [ingot low]";
constexpr std::string_view kHigh = " [ingot high]";
constexpr std::string_view kChannel = " [ingot channel scale]";
constexpr std::string_view kCovariance = " [ingot covariance]";  // Four bytes to a line.
using FourBytes = std::array<std::int8_t, 4>;

bool read_hexadecimal(std::string_view text, std::uint32_t& number) {
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), number, 16);
  return error == std::errc() && stop == text.data() + text.size();
}

}  // namespace

std::string format_calibration_cache(const Ranges& ranges, int release, std::string_view algorithm) {
  std::string text = fmt::format("TRT-{}-{}\n", release, algorithm);
  for (const auto& entry : ranges) {
    if (entry.first.find('\n') != std::string::npos) continue;  // It would read as another's line.
    const auto add_line = [&](std::string_view suffix, auto value) {
      text += fmt::format("{}{}: {:08x}\n", entry.first, suffix, std::bit_cast<std::uint32_t>(value));
    };
    const TensorRange& range = entry.second;
    const float widest = range.channel_scales.empty() ? 1 : std::ranges::max(range.channel_scales);
    add_line("", std::max(-range.low, range.high) * widest / kLargestCode);
    add_line(kLow, range.low);
    add_line(kHigh, range.high);
    for (const float scale : range.channel_scales) add_line(kChannel, scale);
    for (std::size_t i = 0; i + sizeof(FourBytes) <= range.covariance.size(); i += sizeof(FourBytes)) {
      FourBytes bytes{};
      std::copy_n(&range.covariance[i], bytes.size(), bytes.begin());
      add_line(kCovariance, bytes);
    }
  }
  return text;
}

Ranges parse_calibration_cache(const std::string& text) {
  Ranges ranges;
  std::istringstream lines(text.substr(0, text.find('\0')));
  std::string line;
  std::getline(lines, line);
  if (line.find("Calibration") == std::string::npos && !line.starts_with("TRT-"))
    throw Error(Code::bad_argument, "this is not a calibration cache of TensorRT's; calibrate again");
  while (std::getline(lines, line)) {
    line.erase(line.find_last_not_of(" \t\r") + 1);
    if (line.empty()) continue;
    const std::size_t colon = line.rfind(": ");
    std::uint32_t bits = 0;
    if (colon == std::string::npos || !read_hexadecimal(std::string_view(line).substr(colon + 2), bits))
      throw Error(Code::bad_argument,
                  "the calibration cache's line '" + line + "' is not a name and a scale");
    if (lines.eof() && bits != 0 && line.size() - colon - 2 < kDigitsOfAScale)
      throw Error(Code::bad_argument,
                  "the calibration cache is cut short; copy it again, or calibrate again");
    const auto value = std::bit_cast<float>(bits);
    const std::string name = line.substr(0, colon);
    const auto range_before = [&](std::string_view suffix) -> TensorRange& {
      return ranges[name.substr(0, name.size() - suffix.size())];
    };
    if (name.ends_with(kLow)) {
      range_before(kLow).low = value;
    } else if (name.ends_with(kHigh)) {
      range_before(kHigh).high = value;
    } else if (name.ends_with(kChannel)) {
      range_before(kChannel).channel_scales.push_back(value);
    } else if (name.ends_with(kCovariance)) {
      std::ranges::copy(std::bit_cast<FourBytes>(bits),
                        std::back_inserter(range_before(kCovariance).covariance));
    } else if (std::isfinite(value * kLargestCode) && value > 0) {
      ranges[name] = {-value * kLargestCode, value * kLargestCode};
    }
  }
  return ranges;
}

Ranges read_calibration_cache(const std::filesystem::path& path) {
  const std::ifstream file(path);
  if (!file) throw Error(Code::io, "cannot read the calibration cache '" + path.string() + "'");
  std::ostringstream text;
  text << file.rdbuf();
  try {
    return parse_calibration_cache(text.str());
  } catch (const Error& error) {
    throw Error(error.code(), path.string() + ": " + error.what());
  }
}

}  // namespace ingot::notation
