#include "frontend/caffe/caffemodel.h"

#include <algorithm>

#include "base/limits.h"
#include "base/math.h"
#include "frontend/onnx/format/wire.h"

namespace ingot::caffe {
namespace {

using onnx::Fields;

// The field numbers of caffe.proto. The raw ones are those of NVIDIA's fork.
enum BlobField { kNum = 1, kWidth = 4, kFloats = 5, kShape = 7, kDoubles = 8, kRawType = 10, kRaw = 12 };

struct LayerFields {
  std::uint32_t layer;
  std::uint32_t name;
  std::uint32_t blob;
};
constexpr LayerFields kLayerFormats[] = {{100, 1, 7}, {2, 4, 6}};  // Today's, and that of 2014.

template <class T>
Array flat_copy(DType dtype, const T* data, std::size_t bytes) {
  const Sizes shape = {static_cast<std::int64_t>(bytes / size_of(dtype))};
  const Array copy = Array::allocate(DType::f32, shape);
  if (bytes > 0) copy_elements(Array::borrow(dtype, shape, data, nullptr), copy);
  return copy;
}

Array read_blob(std::string_view message) {
  Sizes shape;
  Sizes old_shape;
  std::vector<float> floats;
  std::vector<double> doubles;
  std::string_view raw;
  std::int64_t raw_type = 0;
  for (Fields fields(message); fields.next();) {
    const std::uint32_t number = fields.number();
    if (number >= kNum && number <= kWidth) {
      old_shape.resize(kWidth, 1);
      old_shape[number - kNum] = fields.integer();
      continue;
    }
    switch (number) {
      case kFloats: fields.append(floats); break;
      case kDoubles: fields.append(doubles); break;
      case kRawType: raw_type = fields.integer(); break;
      case kRaw: raw = fields.bytes(); break;
      case kShape:
        for (Fields sizes(fields.bytes()); sizes.next();) sizes.append(shape);
        break;
      default: fields.skip();
    }
  }
  constexpr DType kRawTypes[] = {DType::f64, DType::f32, DType::f16};
  if (raw_type < 0 || raw_type >= std::ssize(kRawTypes))
    fail(Code::unsupported, "a blob does not hold floats");
  const Array flat = !raw.empty() ? flat_copy(kRawTypes[raw_type], raw.data(), raw.size())
                     : !doubles.empty()
                         ? flat_copy(DType::f64, doubles.data(), doubles.size() * sizeof(double))
                         : flat_copy(DType::f32, floats.data(), floats.size() * sizeof(float));
  if (shape.empty()) shape = old_shape;
  // Strides multiply the other sizes even where one is zero.
  std::int64_t room = shape.size() <= limits::kRank ? limits::kElements : 0;
  for (const std::int64_t size : shape) room = size < 0 ? 0 : room / std::max<std::int64_t>(size, 1);
  if (room == 0 || product(shape) != flat.count())
    fail(Code::bad_model, "a blob of shape {} has {} elements", bracketed(shape), flat.count());
  return flat.reshaped(shape);
}

void read_layer(std::string_view message, const LayerFields& format, Weights& weights) {
  std::string name;
  std::vector<Array> blobs;
  for (Fields fields(message); fields.next();) {
    if (fields.number() == format.name) {
      name = fields.bytes();
    } else if (fields.number() == format.blob) {
      blobs.push_back(read_blob(fields.bytes()));
    } else {
      fields.skip();
    }
  }
  if (!blobs.empty()) weights[name] = std::move(blobs);
}

}  // namespace

Weights parse_caffemodel(std::string_view bytes) try {
  if (bytes.starts_with("version https://git-lfs"))
    fail(Code::bad_model, "the weights are a Git LFS pointer; fetch them with `git lfs pull`");
  Weights weights;
  for (Fields fields(bytes); fields.next();) {
    const auto* format = std::ranges::find(kLayerFormats, fields.number(), &LayerFields::layer);
    if (format == std::end(kLayerFormats)) {
      fields.skip();
    } else {
      read_layer(fields.bytes(), *format, weights);
    }
  }
  return weights;
} catch (const protozero::exception&) {
  fail(Code::bad_model, "the weights are not a .caffemodel, or are cut short");
}

Array parse_binaryproto(std::string_view bytes) try {
  return read_blob(bytes);
} catch (const protozero::exception&) {
  fail(Code::bad_model, "it is not a .binaryproto, or is cut short");
}

}  // namespace ingot::caffe
