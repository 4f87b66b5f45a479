#include "ingot/tensorrt/caffe.h"

#include "ingot/caffe.h"

namespace ingot::trt {
namespace {

void add_caffe_model(Definition& network, const Bytes& model) {
  network.keeps_implicit_batch = true;
  network.parse(model.data, model.size, "", /*marks_outputs=*/false);
}

}  // namespace

void parse_caffe(Definition& network, const Text& prototxt, const Text& weights) {
  add_caffe_model(network, caffe_to_onnx(std::filesystem::path(prototxt.c_str()), weights.c_str()));
}

void parse_caffe(Definition& network, const void* prototxt, std::size_t prototxt_size, const void* weights,
                 std::size_t weights_size) {
  add_caffe_model(network, caffe_to_onnx(Bytes(prototxt, prototxt_size), Bytes(weights, weights_size)));
}

std::vector<float> read_binary_proto(const Text& path, Shape& shape) {
  const Tensor blob = read_caffe_blob(path.c_str());
  shape = blob.shape;
  return {blob.as<float>(), blob.as<float>() + blob.count()};
}

}  // namespace ingot::trt
