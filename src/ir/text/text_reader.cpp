#include "ir/text/text_reader.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <map>
#include <utility>

#include "base/dtype.h"
#include "base/error.h"

namespace ingot {
namespace {

bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '.'; }

}  // namespace

void TextReader::skip_spaces() {
  while (true) {
    position_ = std::min(text_.find_first_not_of(" \n", position_), text_.size());
    if (!text_.substr(position_).starts_with("//")) return;
    position_ = std::min(text_.find('\n', position_), text_.size());
  }
}

bool TextReader::at_end() {
  skip_spaces();
  return position_ == text_.size();
}

bool TextReader::sees(std::string_view token) {
  skip_spaces();
  const std::string_view rest = text_.substr(position_);
  if (!rest.starts_with(token)) return false;
  return !is_in_word(token.back()) || rest.size() == token.size() || !is_in_word(rest[token.size()]);
}

bool TextReader::sees_number() {
  return !at_end() && std::isdigit(static_cast<unsigned char>(text_[position_])) != 0;
}

bool TextReader::takes(std::string_view token) {
  if (!sees(token)) return false;
  position_ += token.size();
  return true;
}

void TextReader::expect(std::string_view token) {
  if (!takes(token)) fail_to_find(fmt::format("'{}'", token));
}

void TextReader::fail_to_find(std::string_view what) const {
  const std::string_view rest = text_.substr(position_);
  fail(Code::bad_argument, "line {}: expected {} before '{}'",
       1 + std::ranges::count(text_.substr(0, position_), '\n'), what, rest.substr(0, rest.find('\n')));
}

std::string_view TextReader::word() {
  skip_spaces();
  const size_t start = position_;
  while (position_ < text_.size() && is_in_word(text_[position_])) ++position_;
  if (position_ == start) fail_to_find("a name");
  return text_.substr(start, position_ - start);
}

std::string_view TextReader::until(char end) {
  const size_t found = text_.find(end, position_);
  if (found == std::string_view::npos) fail_to_find(fmt::format("a closing {}", end));
  const size_t start = std::exchange(position_, found + 1);
  return text_.substr(start, found - start);
}

template <class T>
T TextReader::number() {
  skip_spaces();
  T value{};
  const auto [end, error] = std::from_chars(text_.data() + position_, text_.data() + text_.size(), value);
  if (error != std::errc()) fail_to_find("a number");
  position_ = end - text_.data();
  return value;
}

std::int64_t TextReader::integer() { return number<std::int64_t>(); }
double TextReader::real() { return number<double>(); }

DType TextReader::dtype() {
  const std::optional<DType> type = parse_dtype(word());
  if (!type) fail_to_find("a type");
  return *type;
}

Type TextReader::type() { return {dtype(), dims()}; }

TextReader& TextReader::field(std::string_view name) {
  expect(name);
  expect("=");
  return *this;
}

Dim TextReader::dim() {
  Dim sum = takes("-") ? -term() : term();
  while (true) {
    if (takes("+")) {
      sum = sum + term();
    } else if (takes("-")) {
      sum = sum - term();
    } else {
      return sum;
    }
  }
}

Dim TextReader::term() {
  Dim result = factor();
  while (takes("*")) result = result * factor();
  return result;
}

Dim TextReader::factor() {
  if (sees_number()) return integer();
  if (takes("(")) return comparison();
  const std::string_view name = word();
  if (takes("(")) return call(name);
  const auto [known, is_new] = declared_.try_emplace(name);
  if (is_new) known->second = symbols_.declare(std::string(name));
  return known->second;
}

Dim TextReader::comparison() {
  const Dim left = dim();
  const bool is_equality = takes("==");
  if (!is_equality) expect("<");
  const Dim right = dim();
  expect(")");
  return is_equality ? is_equal(left, right) : is_less(left, right);
}

Dim TextReader::call(std::string_view function) {
  static const std::map<std::string_view, Dim (*)(const Dim&, const Dim&)> kOfIntegers{
      {"div", floor_div}, {"min", min}, {"max", max}, {"broadcast", broadcast}};
  static const std::map<std::string_view, ShapeOp> kOfReals{
      {"real", ShapeOp::to_real},      {"real_add", ShapeOp::real_add}, {"real_mul", ShapeOp::real_mul},
      {"real_div", ShapeOp::real_div}, {"f32", ShapeOp::to_f32},        {"floor", ShapeOp::floor}};
  if (!kOfIntegers.contains(function) && !kOfReals.contains(function)) fail_to_find("a function of sizes");

  const auto argument = [&]() -> Dim {
    const bool is_real_literal = function.starts_with("real_") && (sees_number() || sees("-"));
    return is_real_literal ? std::bit_cast<std::int64_t>(real()) : dim();
  };
  const Dim first = argument();
  const Dim second = takes(",") ? argument() : 0;
  expect(")");
  return kOfReals.contains(function) ? real_operation(kOfReals.at(function), first, second)
                                     : kOfIntegers.at(function)(first, second);
}

}  // namespace ingot
