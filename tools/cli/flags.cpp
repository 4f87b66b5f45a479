#include "cli/flags.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "notation/notation.h"
#include "support/text.h"

namespace ingot::cli {

using notation::split;
using notation::trimmed;

namespace {

constexpr std::string_view kCommas =
    "in --shape, commas mean MIN,OPT,MAX, and a shape is written 1x3x224x224";

bool is_within(const Shape& small, const Shape& large) {
  return std::ranges::equal(small, large, std::less_equal());
}

}  // namespace

double parse_number(const std::string& text) {
  std::istringstream stream(text);
  stream.imbue(std::locale::classic());
  double number = 0;
  bool is_read = static_cast<bool>(stream >> number);
  for (char joint = 0; is_read && stream >> joint;) {
    double divisor = 0;
    is_read = joint == '/' && stream >> divisor;
    number /= divisor;
  }
  if (!is_read || !std::isfinite(number)) fail(Code::bad_argument, "'{}' is not a number", text);
  return number;
}

std::vector<double> parse_numbers(const std::string& text) {
  std::vector<double> numbers;
  for (const std::string& part : split(text, ',')) numbers.push_back(parse_number(part));
  return numbers;
}

Shape parse_shape(const std::string& text) {
  const Shape shape = notation::parse_shape(text);
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 0; }))
    fail(Code::bad_argument, "'{}' is not a shape; write each size as a number from 0 up", text);
  return shape;
}

std::vector<Profile> parse_profiles(const std::vector<std::string>& flags) {
  std::vector<Profile> profiles;
  for (const std::string& flag : flags) {
    const std::size_t equals = flag.rfind('=');
    const bool is_named = equals != std::string::npos && equals != 0;
    const std::vector<std::string> shapes = split(is_named ? trimmed(flag.substr(equals + 1)) : "", ',');
    if (shapes.size() != 1 && shapes.size() != 3) {
      fail(Code::bad_argument, "'{}' is neither NAME=SHAPE nor NAME=MIN,OPT,MAX; {}", flag, kCommas);
    }
    const std::string name = trimmed(flag.substr(0, equals));
    if (profiles.empty() || profiles.back().contains(name)) profiles.emplace_back();
    const ShapeRange range = {parse_shape(shapes.front()), parse_shape(shapes[shapes.size() / 2]),
                              parse_shape(shapes.back())};
    if (!is_within(range.min, range.opt) || !is_within(range.opt, range.max))
      fail(Code::bad_argument, "'{}' does not have min <= opt <= max on each axis; {}", flag, kCommas);
    profiles.back()[name] = range;
  }
  return profiles;
}

std::string with_hint_at_commas(const Error& error, const std::vector<Profile>& profiles) {
  const std::string message = error.what();
  if (error.code() != Code::bad_shape) return message;
  for (const Profile& profile : profiles) {
    for (const auto& [name, range] : profile) {
      const bool is_three_numbers = range.opt.size() == 1 && range.min != range.max;
      if (is_three_numbers && message.find("input '" + name + "'") != std::string::npos)
        return fmt::format("{}; {}", message, kCommas);
    }
  }
  return message;
}

std::map<std::string, std::string> parse_pairs(const std::vector<std::string>& flags) {
  std::map<std::string, std::string> pairs;
  for (const std::string& flag : flags) {
    const std::size_t equals = flag.rfind('=');
    if (equals == std::string::npos) {
      pairs[""] = flag;
    } else {
      pairs[flag.substr(0, equals)] = flag.substr(equals + 1);
    }
  }
  return pairs;
}

std::map<std::string, std::string> parse_metadata(const std::vector<std::string>& flags) {
  std::map<std::string, std::string> pairs;
  for (const std::string& flag : flags) {
    const std::size_t equals = flag.find('=');
    if (equals == std::string::npos) fail(Code::bad_argument, "--metadata {} is not KEY=VALUE", flag);
    pairs[flag.substr(0, equals)] = flag.substr(equals + 1);
  }
  return pairs;
}

}  // namespace ingot::cli
