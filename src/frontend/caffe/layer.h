// One layer of a Caffe network, as the function that translates it sees it.
#pragma once

#include "frontend/caffe/caffemodel.h"
#include "frontend/caffe/prototxt.h"
#include "ingot/network.h"

namespace ingot::caffe {

using Tensors = std::vector<std::string>;

class Layer {
 public:
  // Without `weights`, they are made up.
  Layer(Network& network, const Field& definition, Tensors bottoms, const Weights* weights,
        std::int64_t& made_up_bytes);

  const Field& operator[](std::string_view parameters) const { return definition_[parameters]; }
  const Tensors& bottoms() const { return bottoms_; }
  const std::string& bottom(std::size_t index = 0) const;
  std::size_t top_count() const { return definition_.all("top").size(); }

  // The batch size is -1.
  Shape shape(std::size_t index = 0) const { return network_.info(bottom(index)).shape; }
  int rank(std::size_t index = 0) const { return static_cast<int>(shape(index).size()); }
  // Counted from the front of the first bottom.
  int axis(std::int64_t given) const;

  // The layer's next blob, which must have that many elements.
  Array next_blob(const Shape& shape);
  std::string next_weight(const Shape& shape) { return constant(next_blob(shape)); }
  // Fails if the layer has a setting or a blob that was not used.
  void check_all_used() const;

  std::string add(const std::string& op, const Tensors& inputs, const Attributes& attributes = {});
  std::string constant(const Array& values);
  std::string scalar(double value) { return network_.add_scalar(value); }
  std::string integers(const Shape& values) { return network_.add_integers(values); }

 private:
  Network& network_;
  const Field& definition_;
  std::string name_;
  Tensors bottoms_;
  const Weights* weights_;
  std::int64_t& made_up_bytes_;  // By all the layers so far.
  std::size_t blobs_used_ = 0;
};

// Gives the tops.
using Translator = Tensors (*)(Layer&);

// Null if there is none. Takes the old names too, such as INNER_PRODUCT.
Translator find_translator(const std::string& type);

}  // namespace ingot::caffe
