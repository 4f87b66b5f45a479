// Protocol buffer fields, read with their wire type checked.
#pragma once

#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace ingot::onnx {

// One message. Bytes that are not a protocol buffer throw a protozero::exception.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next() { return reader_.next(); }
  std::uint32_t number() const { return reader_.tag(); }
  void skip() { reader_.skip(); }
  // Where the next field begins.
  const char* position() const { return reader_.data().data(); }
  // Skips the field, which began at `begin`, and gives all its bytes.
  std::string_view whole_field(const char* begin) {
    skip();
    return {begin, position()};
  }

  // A string, or a nested message.
  std::string_view bytes() {
    expect(protozero::pbf_wire_type::length_delimited);
    const protozero::data_view view = reader_.get_view();
    return {view.data(), view.size()};
  }
  std::int64_t integer() {
    expect(protozero::pbf_wire_type::varint);
    return reader_.get_int64();
  }
  float real() {
    expect(protozero::pbf_wire_type::fixed32);
    return reader_.get_float();
  }

  // A repeated field may be packed or not, whatever the schema says.
  void append(std::vector<std::int64_t>& values) {
    if (!is_packed()) return values.push_back(integer());
    for (const std::int64_t value : reader_.get_packed_int64()) values.push_back(value);
  }
  void append(std::vector<float>& values) {
    if (!is_packed()) return values.push_back(real());
    for (const float value : packed<float>()) values.push_back(value);
  }
  void append(std::vector<double>& values) {
    if (!is_packed()) {
      expect(protozero::pbf_wire_type::fixed64);
      return values.push_back(reader_.get_double());
    }
    for (const double value : packed<double>()) values.push_back(value);
  }

 private:
  bool is_packed() const { return reader_.wire_type() == protozero::pbf_wire_type::length_delimited; }

  void expect(protozero::pbf_wire_type type) const {
    if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
  }

  template <class T>
  protozero::iterator_range<protozero::const_fixed_iterator<T>> packed() {
    const std::string_view view = bytes();
    if (view.size() % sizeof(T) != 0) throw protozero::invalid_length_exception();
    using Iterator = protozero::const_fixed_iterator<T>;
    return {Iterator(view.data()), Iterator(view.data() + view.size())};
  }

  protozero::pbf_reader reader_;
};

}  // namespace ingot::onnx
