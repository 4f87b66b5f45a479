// The elements of a TensorProto.
#include <cstring>

#include "base/dtype.h"
#include "base/limits.h"
#include "frontend/onnx/format/model.h"
#include "frontend/onnx/format/wire.h"
#include "frontend/writer/fields.h"

namespace ingot::onnx {
namespace {

std::int64_t checked_count(const TensorProto& tensor) {
  if (tensor.shape.size() > limits::kRank) {
    fail(Code::unsupported, "tensor '{}' has {} axes; the limit is {}", tensor.name, tensor.shape.size(),
         limits::kRank);
  }
  std::int64_t count = 1;
  std::int64_t extent = 1;  // Strides multiply the other sizes even where one is zero.
  for (const std::int64_t size : tensor.shape) {
    if (size < 0 || size > limits::kElements / extent) {
      fail(Code::bad_model, "tensor '{}' has the impossible shape {}", tensor.name, bracketed(tensor.shape));
    }
    extent *= size == 0 ? 1 : size;
    count *= size;
  }
  return count;
}

template <class T>
std::vector<T> typed_field(std::string_view message, std::uint32_t number) {
  std::vector<T> values;
  for (Fields fields(message); fields.next();) {
    if (fields.number() == number) {
      fields.append(values);
    } else {
      fields.skip();
    }
  }
  return values;
}

// The low `width` bytes of each value, which is how raw_data would hold it.
template <class T>
Bytes low_bytes(const std::vector<T>& values, std::size_t width) {
  auto bytes = std::make_shared<std::string>(values.size() * width, '\0');
  for (std::size_t i = 0; i < values.size(); ++i) std::memcpy(bytes->data() + i * width, &values[i], width);
  return {*bytes, bytes};
}

Bytes typed_elements(std::string_view message, DType dtype) {
  const auto integers = [&](std::uint32_t number) {
    return low_bytes(typed_field<std::int64_t>(message, number), size_of(dtype));
  };
  switch (dtype) {
    case DType::f32: return low_bytes(typed_field<float>(message, field::tensor::float_data), sizeof(float));
    case DType::f64:
      return low_bytes(typed_field<double>(message, field::tensor::double_data), sizeof(double));
    case DType::i64: return integers(field::tensor::int64_data);
    case DType::u32:
    case DType::u64: return integers(field::tensor::uint64_data);
    default: return integers(field::tensor::int32_data);
  }
}

// The first element is in the lowest bits.
Array unpack(std::string_view packed, DType dtype, const Sizes& shape) {
  const int bits = bit_width(dtype);
  const Array array = Array::allocate(dtype, shape);
  const std::int64_t count = array.count();
  for (std::int64_t i = 0; i < count; ++i) {
    const unsigned byte = static_cast<std::uint8_t>(packed[i * bits / 8]);
    array.as<std::uint8_t>()[i] = (byte >> (i * bits % 8)) & ((1U << bits) - 1);
  }
  return array;
}

// Kernels take a bool to be 0 or 1.
Array normalize_bools(std::string_view bytes, const Sizes& shape) {
  const Array array = Array::allocate(DType::boolean, shape);
  const std::int64_t count = array.count();
  for (std::int64_t i = 0; i < count; ++i) array.as<bool>()[i] = bytes[i] != 0;
  return array;
}

Array densify(const TensorProto& tensor, std::int64_t count) {
  if (count > limits::kFoldedElements.base) {
    fail(Code::unsupported, "sparse tensor '{}' has {} elements; the limit is {}", tensor.name, count,
         limits::kFoldedElements.base);
  }
  const Array values = elements_of(*tensor.sparse_values);
  const Array indices = elements_of(*tensor.sparse_indices);
  // An index is either a flat position or one coordinate for each axis.
  const Sizes bounds = indices.rank() == 2 ? tensor.shape : Sizes{count};
  const Sizes coordinates = indices.integers();
  if (coordinates.size() != values.count() * bounds.size()) {
    fail(Code::bad_model, "the indices of sparse tensor '{}' do not match its values", tensor.name);
  }
  const Array dense = Array::zeros(values.dtype, tensor.shape);
  const std::size_t width = size_of(values.dtype);
  for (std::int64_t i = 0; i < values.count(); ++i) {
    std::int64_t position = 0;
    for (std::size_t axis = 0; axis < bounds.size(); ++axis) {
      const std::int64_t coordinate = coordinates[i * bounds.size() + axis];
      if (coordinate < 0 || coordinate >= bounds[axis]) {
        fail(Code::bad_model, "sparse tensor '{}' has an index out of range", tensor.name);
      }
      position = position * bounds[axis] + coordinate;
    }
    std::memcpy(dense.data + position * width, values.data + i * width, width);
  }
  return dense;
}

}  // namespace

DType dtype_of(std::int64_t data_type, std::string_view what) {
  const auto dtype = static_cast<DType>(data_type);
  if (data_type == static_cast<std::int64_t>(dtype) && is_valid(dtype)) return dtype;
  switch (data_type) {
    case 0: fail(Code::unsupported, "{} is not a tensor, or has no element type", what);
    case 8: fail(Code::unsupported, "{} holds strings, which are not supported", what);
    case 14:
    case 15: fail(Code::unsupported, "{} holds complex numbers, which are not supported", what);
    case 27:
    case 28: fail(Code::unsupported, "{} holds 6-bit floats, which are not supported", what);
    default: fail(Code::unsupported, "{} has the unknown element type {}", what, data_type);
  }
}

Array elements_of(const TensorProto& tensor) {
  const DType dtype = dtype_of(tensor.data_type, fmt::format("tensor '{}'", tensor.name));
  const std::int64_t count = checked_count(tensor);
  if (tensor.sparse_values) return densify(tensor, count);

  Bytes bytes;
  try {
    bytes = tensor.raw ? *tensor.raw : typed_elements(tensor.message, dtype);
  } catch (const protozero::exception&) {
    fail(Code::bad_model, "the elements of tensor '{}' are damaged", tensor.name);
  }
  const int bits = dtype == DType::boolean ? 8 : bit_width(dtype);
  const std::size_t needed = (count * bits + 7) / 8;
  if (bytes.view.size() < needed) {
    fail(Code::bad_model, "tensor '{}' is {}{}, which takes {} bytes, but the model has {}", tensor.name,
         dtype, bracketed(tensor.shape), needed, bytes.view.size());
  }
  if (dtype == DType::boolean) return normalize_bools(bytes.view, tensor.shape);
  if (bits < 8) return unpack(bytes.view, dtype, tensor.shape);
  return Array::borrow(dtype, tensor.shape, bytes.view.data(), bytes.owner);
}

}  // namespace ingot::onnx
