#include "frontend/caffe/prototxt.h"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.h"
#include "base/limits.h"

namespace ingot::caffe {
namespace {

class TextParser {
 public:
  explicit TextParser(std::string_view text) : text_(text), at_(text.starts_with("\xEF\xBB\xBF") ? 3 : 0) {}

  // `closer` is zero at the top.
  void read_fields(Field& parent, char closer, int depth) {
    constexpr std::size_t kLongestName = 128;
    if (depth > limits::kNesting) refuse("fewer levels of braces");
    while (closer == '\0' ? !is_at_end() : !take(closer)) {
      const std::string name = word(closer == '\0' ? "a field's name" : "a field's name or a closing brace");
      // Each element of a list keeps a copy of it.
      if (name.size() > kLongestName) refuse("a shorter name");
      take(':');
      if (take('[')) {
        while (!take(']')) read_value(parent.fields.emplace_back(name), depth);
      } else {
        read_value(parent.fields.emplace_back(name), depth);
      }
      if (!take(',')) take(';');
    }
  }

 private:
  void read_value(Field& field, int depth) {
    if (take('{')) {
      read_fields(field, '}', depth + 1);
    } else if (take('<')) {
      read_fields(field, '>', depth + 1);
    } else if (take('"') || take('\'')) {
      field.value = quoted(text_[at_ - 1]);
    } else {
      field.value = word("a value");
    }
    take(',');
  }

  std::string quoted(char quote) {
    std::string value;
    for (; at_ < text_.size() && text_[at_] != quote && text_[at_] != '\n'; ++at_) {
      if (text_[at_] == '\\' && at_ + 1 < text_.size()) ++at_;
      value += text_[at_];
    }
    if (at_ == text_.size() || text_[at_] != quote) refuse("a closing quote");
    ++at_;
    return value;
  }

  std::string word(std::string_view expected) {
    skip_space();
    const std::size_t begin = at_;
    const auto is_part = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-' || c == '+';
    };
    while (at_ < text_.size() && is_part(text_[at_])) ++at_;
    if (at_ == begin) refuse(expected);
    return std::string(text_.substr(begin, at_ - begin));
  }

  void skip_space() {
    while (at_ < text_.size() &&
           (text_[at_] == '#' || std::isspace(static_cast<unsigned char>(text_[at_])) != 0))
      at_ = text_[at_] == '#' ? std::min(text_.find('\n', at_), text_.size()) : at_ + 1;
  }

  bool is_at_end() {
    skip_space();
    return at_ == text_.size();
  }

  bool take(char symbol) {
    if (is_at_end() || text_[at_] != symbol) return false;
    ++at_;
    return true;
  }

  [[noreturn]] void refuse(std::string_view expected) const {
    fail(Code::bad_model, "it is not a Caffe prototxt: line {} should have {}",
         1 + std::ranges::count(text_.substr(0, at_), '\n'), expected);
  }

  std::string_view text_;
  std::size_t at_;
};

template <class Number>
std::vector<Number> numbers_in(const std::vector<const Field*>& fields) {
  std::vector<Number> numbers;
  for (const Field* field : fields) {
    std::string_view text = field->value;
    if (text.starts_with('+')) text.remove_prefix(1);
    if (std::is_floating_point_v<Number> && text.ends_with('f') && !text.ends_with("inf"))
      text.remove_suffix(1);
    const auto [stop, error] =
        std::from_chars(text.data(), text.data() + text.size(), numbers.emplace_back());
    if (error != std::errc() || stop != text.data() + text.size())
      fail(Code::bad_model, "{} is '{}', and not a number of its type", field->name, field->value);
  }
  return numbers;
}

template <class T>
T last_or(const std::vector<T>& values, std::optional<T> fallback, std::string_view key) {
  if (!values.empty()) return values.back();
  if (!fallback) fail(Code::bad_model, "it lacks {}", key);
  return *fallback;
}

}  // namespace

std::vector<const Field*> Field::all(std::string_view key) const {
  std::vector<const Field*> found;
  for (const Field& field : fields) {
    if (field.name != key) continue;
    field.is_read = true;
    found.push_back(&field);
  }
  return found;
}

const Field& Field::operator[](std::string_view key) const {
  static const Field kEmpty;
  return *last_or<const Field*>(all(key), &kEmpty, key);
}

std::vector<std::string> Field::texts(std::string_view key) const {
  std::vector<std::string> values;
  for (const Field* field : all(key)) values.push_back(field->value);
  return values;
}

std::vector<double> Field::reals(std::string_view key) const { return numbers_in<double>(all(key)); }

// None of Caffe's is larger, and so sums and products of two cannot overflow.
Sizes Field::integers(std::string_view key) const {
  const std::vector<std::int32_t> numbers = numbers_in<std::int32_t>(all(key));
  return {numbers.begin(), numbers.end()};
}

std::string Field::text(std::string_view key, std::optional<std::string> fallback) const {
  return last_or(texts(key), std::move(fallback), key);
}

double Field::real(std::string_view key, std::optional<double> fallback) const {
  return last_or(reals(key), fallback, key);
}

std::int64_t Field::integer(std::string_view key, std::optional<std::int64_t> fallback) const {
  return last_or(integers(key), fallback, key);
}

bool Field::flag(std::string_view key, bool fallback) const {
  const std::string given = text(key, fallback ? "true" : "false");
  if (given == "True" || given == "t") return true;
  return given != "False" && given != "f" && choice(key, {"false", "true"}, fallback ? 1 : 0) == 1;
}

std::size_t Field::choice(std::string_view key, std::initializer_list<std::string_view> names,
                          std::size_t fallback) const {
  const std::string given = text(key, std::to_string(fallback));
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (given == names.begin()[i] || given == std::to_string(i)) return i;
  }
  fail(Code::unsupported, "{} is {}, and not one of {}", key, given, join(names));
}

Field parse_prototxt(std::string_view text) {
  Field root;
  TextParser(text).read_fields(root, '\0', 0);
  return root;
}

}  // namespace ingot::caffe
