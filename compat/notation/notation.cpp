#include "notation/notation.h"

#include <algorithm>
#include <charconv>

#include "ingot/error.h"

namespace ingot::notation {
namespace {

constexpr std::string_view kSpace = " \t\r\n";

void skip_space(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
}

// Whether there was one.
bool skip_times_sign(std::string_view& text) {
  for (const std::string_view sign : {"x", "X", "\u00D7"}) {
    if (!text.starts_with(sign)) continue;
    text.remove_prefix(sign.size());
    return true;
  }
  return false;
}

std::string unquoted(std::string name) {
  // A script may quote the backslashes too.
  for (const std::string quote : {"\\'", "'"}) {
    if (name.size() >= 2 * quote.size() && name.starts_with(quote) && name.ends_with(quote))
      return name.substr(quote.size(), name.size() - 2 * quote.size());
  }
  return name;
}

}  // namespace

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find(separator, begin), text.size());
    parts.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

std::string trimmed(const std::string& text) {
  std::string_view rest = text;
  skip_space(rest);
  return std::string(rest.substr(0, rest.find_last_not_of(kSpace) + 1));
}

Shape parse_shape(const std::string& text) {
  Shape shape;
  std::string_view rest = text;
  skip_space(rest);
  for (bool needs_size = false; needs_size || !rest.empty(); skip_space(rest)) {
    const auto [stop, error] = std::from_chars(rest.data(), rest.data() + rest.size(), shape.emplace_back());
    rest.remove_prefix(stop - rest.data());
    if (error != std::errc() || rest.starts_with('-'))
      throw Error(Code::bad_argument, "'" + text + "' is not a shape; write it as in 1x3x224x224");
    skip_space(rest);
    needs_size = skip_times_sign(rest);
  }
  return shape;
}

Named<std::string> parse_named(const std::string& text) {
  Named<std::string> entries;
  for (const std::string& part : split(text, ',')) {
    const std::string entry = trimmed(part);
    const std::size_t quoted = entry.starts_with('\'') ? entry.find("':", 1) : std::string::npos;
    const std::size_t colon = quoted != std::string::npos ? quoted + 1 : entry.rfind(':');
    if (colon == std::string::npos) throw Error(Code::bad_argument, "'" + entry + "' is not NAME:VALUE");
    entries.emplace_back(unquoted(entry.substr(0, colon)), entry.substr(colon + 1));
  }
  return entries;
}

Named<Shape> parse_shapes(const std::string& text) {
  Named<Shape> shapes;
  for (const auto& [name, sizes] : parse_named(text))
    shapes.emplace_back(name, sizes == "scalar" ? Shape() : parse_shape(sizes));
  return shapes;
}

bool matches(const std::string& pattern, const std::string& name) {
  const std::size_t star = pattern.find('*');
  if (star == std::string::npos) return pattern == name;
  return name.size() + 1 >= pattern.size() && name.starts_with(pattern.substr(0, star)) &&
         name.ends_with(pattern.substr(star + 1));
}

ShapeRange complete_range(const Shape* min, const Shape* opt, const Shape* max) {
  const Shape& typical = opt != nullptr ? *opt : max != nullptr ? *max : *min;
  return {min != nullptr ? *min : typical, typical, max != nullptr ? *max : typical};
}

int effort_for_level(int level) {
  constexpr int kEfforts[] = {0, 1, 1, 1, 2, 3};
  if (level < 0 || level >= std::ssize(kEfforts))
    throw Error(Code::bad_argument, "the builder's optimisation level must be from 0 to 5");
  return kEfforts[level];
}

}  // namespace ingot::notation
