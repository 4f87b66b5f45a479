#pragma once

#include <string_view>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace ingot {

// Reads the small parts of a graph's text. Spaces between them do not matter, and `//` starts a comment.
class TextReader {
 public:
  // A name in a size declares its symbol there, when it is first met.
  TextReader(std::string_view text, SymbolTable& symbols) : text_(text), symbols_(symbols) {}

  bool at_end();
  bool sees(std::string_view token);
  // Passes the token if it comes next.
  bool takes(std::string_view token);
  void expect(std::string_view token);
  [[noreturn]] void fail_to_find(std::string_view what) const;

  std::string_view word();
  std::string_view until(char end);
  std::int64_t integer();
  int small_integer() { return static_cast<int>(integer()); }
  double real();
  DType dtype();
  Dim dim();
  Type type();

  // The same reader, past "name=".
  TextReader& field(std::string_view name);

  // "[a, b]", each read by `element`.
  template <class T>
  std::vector<T> list(T (TextReader::*element)()) {
    std::vector<T> elements;
    for (expect("["); !takes("]"); takes(",")) elements.push_back((this->*element)());
    return elements;
  }
  Dims dims() { return list(&TextReader::dim); }
  Sizes sizes() { return list(&TextReader::integer); }
  std::vector<int> axes() { return list(&TextReader::small_integer); }

 private:
  void skip_spaces();
  bool sees_number();
  template <class T>
  T number();
  Dim term();
  Dim factor();
  Dim comparison();
  Dim call(std::string_view function);

  std::string_view text_;
  size_t position_ = 0;
  SymbolTable& symbols_;
  std::unordered_map<std::string_view, Dim> declared_;
};

}  // namespace ingot
