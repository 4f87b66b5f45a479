// Writes the messages of onnx.proto. Every ONNX byte that Ingot makes comes from here.
#pragma once

#include <optional>
#include <protozero/pbf_writer.hpp>
#include <span>
#include <string>
#include <string_view>

#include "frontend/writer/fields.h"
#include "ingot/attribute.h"

namespace ingot::onnx {

// A message that is being appended to a string. A nested one must end before its parent goes on, and is left
// out if it stays empty.
class MessageWriter {
 public:
  explicit MessageWriter(std::string& bytes) : bytes_(bytes), writer_(bytes) {}
  MessageWriter(MessageWriter& parent, std::uint32_t number)
      : bytes_(parent.bytes_), writer_(parent.writer_, number) {}

  void integer(std::uint32_t number, std::int64_t value) { writer_.add_int64(number, value); }
  void real(std::uint32_t number, float value) { writer_.add_float(number, value); }
  // A string, or a finished message, which may be empty.
  void bytes(std::uint32_t number, std::string_view value);
  // Whole fields, as they stand in another message.
  void copy(std::string_view fields);

 private:
  void check_room(std::size_t more) const;

  std::string& bytes_;
  protozero::pbf_writer writer_;
};

// A size is dynamic where it is negative, and may then have a name.
struct DeclaredShape {
  Shape sizes;
  std::vector<std::string> names;
};

// A TypeProto. Without a shape, the rank is unknown.
std::string tensor_type(std::int64_t data_type, const std::optional<DeclaredShape>& shape);
// `kind` is a field of TypeProto other than `tensor`. `element` may be empty.
std::string container_type(std::uint32_t kind, std::string_view element);

// A ValueInfoProto. `type` may be empty.
void put_value(MessageWriter& graph, std::uint32_t number, std::string_view name, std::string_view type = {});
void put_tensor(MessageWriter& parent, std::uint32_t number, std::string_view name, std::int64_t data_type,
                const Shape& shape, std::string_view raw_data);
void put_opset(MessageWriter& parent, std::uint32_t number, std::string_view domain, std::int64_t version);

// All of a NodeProto but its attributes.
void put_node_fields(MessageWriter& node, std::string_view domain, std::string_view op_type,
                     std::string_view name, std::span<const std::string> inputs,
                     std::span<const std::string> outputs);
// All of an AttributeProto but its tensor or graph, which the caller then puts.
void put_attribute_fields(MessageWriter& attribute, std::string_view name, const Attribute& value);

}  // namespace ingot::onnx
