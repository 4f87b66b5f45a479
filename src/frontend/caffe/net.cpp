// A whole Caffe network: its inputs, its blobs and its outputs.
#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "frontend/caffe/layer.h"
#include "ingot/caffe.h"

namespace ingot {
namespace caffe {
namespace {

bool is_for_inference(const Field& layer) {
  const auto fits = [](const Field* rule) {
    return rule->choice("phase", {"TRAIN", "TEST"}, 1) == 1 && !rule->has("stage") &&
           rule->integer("min_level", 0) <= 0 && rule->integer("max_level", 0) >= 0;
  };
  return layer.has("include") ? std::ranges::any_of(layer.all("include"), fits)
                              : std::ranges::none_of(layer.all("exclude"), fits);
}

class NetTranslator {
 public:
  NetTranslator(const Field& net, const Weights* weights)
      : net_(net), weights_(weights), layers_(net.all(net.has("layer") ? "layer" : "layers")) {
    std::erase_if(layers_, [](const Field* layer) { return !is_for_inference(*layer); });
    for (const Field* layer : layers_) {
      for (const std::string& top : layer->texts("top")) last_writers_[top] = layer;
    }
  }

  Bytes run(const std::vector<std::string>& outputs) {
    check_types();
    add_inputs(net_.texts("input"), declared_shapes());
    for (const Field* layer : layers_) {
      try {
        add_layer(*layer);
      } catch (const Error& error) {
        if (error.code() == Code::cancelled || error.code() == Code::out_of_memory) throw;
        const Code code = error.code() == Code::unsupported ? Code::unsupported : Code::bad_model;
        fail(code, "layer '{}' ({}): {}", layer->text("name", ""), layer->text("type"), error.what());
      }
    }
    for (const std::string& blob : outputs.empty() ? unread_ : outputs) network_.add_output(tensor_of(blob));
    return network_.to_onnx();
  }

 private:
  void check_types() const {
    if (layers_.empty()) fail(Code::bad_model, "it has no layers");
    std::map<std::string, std::string> unknown;
    for (const Field* layer : layers_) {
      const std::string type = layer->text("type");
      if (type == "Data" || type == "DATA" || type == "ImageData")
        fail(Code::bad_model, "it reads its own data, and so is for training; give the deploy.prototxt");
      if (type != "Input" && find_translator(type) == nullptr) unknown.emplace(type, layer->text("name", ""));
    }
    std::string lines;
    for (const auto& [type, name] : unknown) lines += fmt::format("\n  {}: '{}'", type, name);
    if (!lines.empty()) {
      fail(Code::unsupported,
           "it has layers that Ingot does not support (docs/reference/caffe.md lists those that it does):{}",
           lines);
    }
  }

  std::vector<Shape> declared_shapes() const {
    constexpr std::size_t kOldRank = 4;
    std::vector<Shape> shapes = shapes_in(net_, "input_shape");
    const Sizes sizes = net_.integers("input_dim");
    for (std::size_t at = 0; at + kOldRank <= sizes.size(); at += kOldRank)
      shapes.emplace_back(sizes.begin() + at, sizes.begin() + at + kOldRank);
    return shapes;
  }

  static std::vector<Shape> shapes_in(const Field& parent, std::string_view key) {
    std::vector<Shape> shapes;
    for (const Field* shape : parent.all(key)) shapes.push_back(shape->integers("dim"));
    return shapes;
  }

  void add_inputs(const std::vector<std::string>& names, std::vector<Shape> shapes) {
    if (shapes.size() == 1) shapes.resize(names.size(), Shape(shapes.front()));
    if (shapes.size() != names.size()) fail(Code::bad_model, "each input needs a shape");
    for (std::size_t i = 0; i < names.size(); ++i) {
      Shape& shape = shapes[i];
      if (shape.empty() || std::ranges::min(shape) <= 0)
        fail(Code::bad_model, "input '{}' has the shape {}", names[i], bracketed(shape));
      std::vector<std::string> axes(shape.size());
      axes.front() = "batch";
      shape.front() = -1;
      tensors_[names[i]] = network_.add_input(names[i], DType::f32, shape, axes);
    }
  }

  const std::string& tensor_of(const std::string& blob) const {
    const auto found = tensors_.find(blob);
    if (found == tensors_.end()) fail(Code::bad_model, "there is no blob '{}'", blob);
    return found->second;
  }

  void add_layer(const Field& definition) {
    const std::vector<std::string> tops = definition.texts("top");
    const std::string type = definition.text("type");
    if (type == "Input") return add_inputs(tops, shapes_in(definition["input_param"], "shape"));
    Tensors bottoms;
    for (const std::string& blob : definition.texts("bottom")) {
      bottoms.push_back(tensor_of(blob));
      std::erase(unread_, blob);
    }
    Layer layer(network_, definition, std::move(bottoms), weights_, made_up_bytes_);
    const Tensors results = find_translator(type)(layer);
    layer.check_all_used();
    if (results.size() != tops.size())
      fail(Code::unsupported, "it has {} tops, and not {}", tops.size(), results.size());
    for (std::size_t i = 0; i < tops.size(); ++i) {
      // A layer may write over its bottom, but a tensor's name stands for one value.
      const bool takes_name = last_writers_.at(tops[i]) == &definition && !network_.has(tops[i]);
      const NetworkNode naming = {"Identity", {results[i]}, {tops[i]}, {}, definition.text("name", "")};
      tensors_[tops[i]] = takes_name ? network_.add_node(naming).front() : results[i];
      std::erase(unread_, tops[i]);
      unread_.push_back(tops[i]);
    }
  }

  const Field& net_;
  const Weights* weights_;
  std::int64_t made_up_bytes_ = 0;
  std::vector<const Field*> layers_;
  std::map<std::string, const Field*> last_writers_;
  Network network_;
  std::map<std::string, std::string> tensors_;  // The present value of each blob.
  std::vector<std::string> unread_;
};

std::string_view text_of(const Bytes& bytes) { return {static_cast<const char*>(bytes.data), bytes.size}; }

Bytes contents_of(const std::filesystem::path& path) {
  const Image image = read_file(path);
  if (image.bytes.empty()) fail(Code::bad_model, "'{}' is empty", path.string());
  Bytes bytes(image.bytes.data(), image.bytes.size());
  bytes.owner = image.owner;
  return bytes;
}

}  // namespace
}  // namespace caffe

Bytes caffe_to_onnx(const Bytes& prototxt, const Bytes& weights, const std::vector<std::string>& outputs) {
  const caffe::Field net = caffe::parse_prototxt(caffe::text_of(prototxt));
  const caffe::Weights blobs = caffe::parse_caffemodel(caffe::text_of(weights));
  return caffe::NetTranslator(net, weights.data == nullptr ? nullptr : &blobs).run(outputs);
}

Bytes caffe_to_onnx(const std::filesystem::path& prototxt, const std::filesystem::path& weights,
                    const std::vector<std::string>& outputs) {
  const Bytes text = caffe::contents_of(prototxt);
  const Bytes blobs = weights.empty() ? Bytes(nullptr, 0) : caffe::contents_of(weights);
  try {
    return caffe_to_onnx(text, blobs, outputs);
  } catch (const Error& error) {
    fail(error.code(), "cannot load '{}': {}", prototxt.string(), error.what());
  }
}

Tensor read_caffe_blob(const std::filesystem::path& path) {
  const Array blob = caffe::parse_binaryproto(caffe::text_of(caffe::contents_of(path)));
  return {{blob.data, blob.dtype, blob.shape, Location::host}, blob.owner};
}

}  // namespace ingot
