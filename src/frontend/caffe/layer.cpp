#include "frontend/caffe/layer.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/error.h"
#include "base/limits.h"
#include "base/math.h"
#include "frontend/onnx/size.h"

namespace ingot::caffe {
namespace {

// A kernel keeps the scale of its input. A vector is positive, since it may be a variance.
Array made_up_blob(const Shape& shape, std::size_t seed) {
  const Array blob = Array::allocate(DType::f32, shape);
  const bool is_kernel = shape.size() > 1 && blob.count() > 0;
  const float bound = is_kernel ? std::sqrt(3.0F * shape[0] / blob.count()) : 1;
  std::minstd_rand random(seed);
  std::uniform_real_distribution<float> values(is_kernel ? -bound : bound / 2, bound);
  std::generate_n(blob.as<float>(), blob.count(), [&] { return values(random); });
  return blob;
}

}  // namespace

Layer::Layer(Network& network, const Field& definition, Tensors bottoms, const Weights* weights,
             std::int64_t& made_up_bytes)
    : network_(network),
      definition_(definition),
      name_(definition.text("name", "")),
      bottoms_(std::move(bottoms)),
      weights_(weights),
      made_up_bytes_(made_up_bytes) {}

const std::string& Layer::bottom(std::size_t index) const {
  if (index >= bottoms_.size()) fail(Code::bad_model, "it has too few bottoms");
  return bottoms_[index];
}

int Layer::axis(std::int64_t given) const {
  if (given < -rank() || given >= rank()) fail(Code::bad_model, "it names axis {} of {}", given, rank());
  return static_cast<int>(given < 0 ? given + rank() : given);
}

Array Layer::next_blob(const Shape& shape) {
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size <= 0; }))
    fail(Code::bad_model, "its weights would have the shape {}", bracketed(shape));
  onnx::check_shape(to_dims(shape), "its weights");
  const std::size_t bytes = product(shape) * sizeof(float);
  const std::size_t index = blobs_used_++;
  if (weights_ == nullptr) {
    made_up_bytes_ += static_cast<std::int64_t>(bytes);
    if (made_up_bytes_ > limits::kFoldedBytes.base)
      fail(Code::unsupported, "the weights to make up pass the limit of {} bytes", limits::kFoldedBytes.base);
    return made_up_blob(shape, std::hash<std::string>()(name_) + index);
  }
  const auto found = weights_->find(name_);
  if (found == weights_->end() || index >= found->second.size())
    fail(Code::bad_model, "the .caffemodel lacks its weights; is it that of this network?");
  const Array& blob = found->second[index];
  if (blob.bytes() != bytes) {
    fail(Code::bad_model, "it needs weights of shape {}, but the .caffemodel has {}", bracketed(shape),
         bracketed(blob.shape));
  }
  return blob.reshaped(shape);
}

void Layer::check_all_used() const {
  // They matter only to training, or to Caffe's choice of a kernel.
  constexpr std::string_view kHarmless[] = {"engine", "dropout_ratio", "moving_average_fraction",
                                            "stable_prod_grad", "force_nd_im2col"};
  for (const Field& group : definition_.fields) {
    if (!group.name.ends_with("_param")) continue;
    for (const Field& field : group.fields) {
      if (field.is_read || field.name.ends_with("filler") || std::ranges::count(kHarmless, field.name) != 0)
        continue;
      fail(Code::unsupported, "{}.{} is not supported", group.name, field.name);
    }
  }
  if (weights_ != nullptr && weights_->contains(name_) && weights_->at(name_).size() > blobs_used_) {
    fail(Code::bad_model, "it takes {} blobs, but the .caffemodel has {}", blobs_used_,
         weights_->at(name_).size());
  }
}

std::string Layer::add(const std::string& op, const Tensors& inputs, const Attributes& attributes) {
  return network_.add(op, inputs, attributes, name_);
}

std::string Layer::constant(const Array& values) {
  return network_.add_constant({{values.data, values.dtype, values.shape}, values.owner});
}

}  // namespace ingot::caffe
