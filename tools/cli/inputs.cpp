#include "cli/inputs.h"

#include <algorithm>
#include <random>

#include "files/folder.h"
#include "files/naming.h"
#include "files/numpy.h"
#include "files/safetensors.h"
#include "files/zip.h"
#include "ingot/files.h"
#include "ingot/inputs.h"
#include "notation/made_up.h"
#include "support/tensors.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

// For a file that is no input, by its signature.
std::string_view kind_of_foreign(std::string_view text) {
  struct Signature {
    std::size_t offset;
    std::string_view bytes;
    std::string_view kind;
  };
  constexpr Signature kSignatures[] = {
      {0, "\x1F\x8B", "compressed with gzip"},
      {0, "\x89HDF", "an HDF5 file"},
      {0, "MATLAB", "a MATLAB file"},
      {0, "GGUF", "a GGUF file"},
      {0, "\x89INGOT", "an engine"},
      {0, "BZh", "compressed with bzip2"},
      {1, "7zXZ", "compressed with xz"},
      {0, "\x80", "a Python pickle"},
      {0, "II*", "a TIFF picture"},
      {0, {"MM\0*", 4}, "a TIFF picture"},
      {0, "GIF8", "a GIF picture"},
      {0, "BM", "a BMP picture"},
      {8, "WEBP", "a WebP picture"},
      {4, "ftyp", "a HEIC or AVIF picture, or a video"},
      {0, "version https://git-lfs", "a Git LFS pointer (run `git lfs pull`)"},
  };
  for (const auto& [offset, signature, kind] : kSignatures) {
    if (text.size() > offset && text.substr(offset).starts_with(signature)) return kind;
  }
  return text.empty() ? "empty" : "of no known kind";
}

// Each step of normalising a picture is done once: by the input's format, or by the options.
PictureOptions beside_format(PictureOptions options, const TensorInfo& port, const InputSteps& steps) {
  const bool has_scale = steps.scales;
  const bool has_mean = steps.standardizes;
  if (!has_scale && !has_mean) return options;
  if (options.imagenet || !options.mean.empty() || !options.deviation.empty() ||
      (has_scale && options.scale)) {
    fail(Code::bad_argument,
         "the format of input '{}' already scales its values; leave out {}--mean, --std and --imagenet, "
         "whose crop is --crop 0.875",
         port.name, has_scale ? "--scale, " : "");
  }
  if (!has_scale && !options.scale && is_floating(port.dtype)) {
    fail(Code::bad_argument,
         "the format of input '{}' has no scale; give --scale 1 if it is for pixels from 0 to 255, or "
         "--scale 1/255 if from 0 to 1",
         port.name);
  }
  options.scale = options.scale.value_or(1);
  return options;
}

// The input with those sizes fixed that the profile gives.
TensorInfo with_given_sizes(TensorInfo port, const Profile& profile) {
  for (std::size_t axis = 0; axis < port.shape.size(); ++axis) {
    if (port.shape[axis] >= 0) continue;
    const auto whole = profile.find(port.name);
    const auto dimension = profile.find(port.axes[axis]);
    if (whole != profile.end() && whole->second.opt.size() == port.shape.size()) {
      port.shape[axis] = whole->second.opt[axis];
    } else if (dimension != profile.end() && !dimension->second.opt.empty()) {
      port.shape[axis] = dimension->second.opt[dimension->second.opt.size() / 2];
    }
  }
  return port;
}

class InputReader {
 public:
  InputReader(const std::vector<TensorInfo>& ports, PictureReader pictures)
      : ports_(ports), pictures_(std::move(pictures)) {}

  void read(const std::string& name, const std::filesystem::path& path) {
    const Bytes file = read_bytes(path);
    naming_file(path, [&] { decode(name, file, has_extension(path, {".pb"})); });
  }

  Inputs take() { return std::move(inputs_); }
  bool has_read_picture() const { return has_read_picture_; }

 private:
  void decode(const std::string& name, const Bytes& file, bool is_protobuf) {
    const std::string_view bytes = text_of(file);
    if (holds_named_tensors(bytes)) {
      add_archive(name, read_named_tensors(bytes));
    } else if (is_npy(bytes)) {
      add(port(name), read_npy(bytes));
    } else if (is_picture(bytes)) {
      add(port(name), pictures_.read(port(name), bytes).tensor);
      has_read_picture_ = true;
    } else if (is_protobuf) {
      auto [own_name, tensor] = parse_onnx_tensor(file);
      add(port(name.empty() && find(own_name) != nullptr ? own_name : name), tensor);
    } else {
      fail(Code::bad_argument,
           "it is {}; an input is a .npy, .npz, .safetensors or ONNX .pb file, or a JPEG or PNG picture",
           kind_of_foreign(bytes));
    }
  }

  // numpy.savez calls the arrays that it is given without names arr_0, arr_1 and so on. A folder that is
  // zipped puts its own name before theirs.
  std::string input_for(const std::string& key) const {
    if (find(key) != nullptr) return key;
    const std::string last = key.substr(key.rfind('/') + 1);
    return find(last) != nullptr ? last : last.starts_with("arr_") ? "" : key;
  }

  void add_archive(const std::string& name, const NamedTensors& tensors) {
    if (name.empty()) {
      for (const auto& [key, tensor] : tensors) add(port(input_for(key)), tensor);
      return;
    }
    for (const auto& [key, tensor] : tensors) {
      if (input_for(key) == name || tensors.size() == 1) return add(port(name), tensor);
    }
    fail(Code::bad_argument, "it holds no array named '{}'", name);
  }

  const TensorInfo* find(const std::string& name) const {
    const auto found =
        std::find_if(ports_.begin(), ports_.end(), [&](const auto& port) { return port.name == name; });
    return found == ports_.end() ? nullptr : &*found;
  }

  const TensorInfo& port(const std::string& name) const {
    std::vector<std::string> names;
    for (const TensorInfo& port : ports_) {
      if (name.empty() ? !inputs_.contains(port.name) : port.name == name) return port;
      names.push_back("'" + port.name + "'");
    }
    const std::string known = names.empty() ? "none" : join(names);
    if (name.empty()) fail(Code::bad_argument, "there are more tensors than inputs; the model has {}", known);
    fail(Code::bad_argument, "the model has no input named '{}'; it has {}", name, known);
  }

  void add(const TensorInfo& port, const Tensor& tensor) {
    if (!inputs_.emplace(port.name, tensor).second) {
      fail(Code::bad_argument, "input '{}' is given twice", port.name);
    }
  }

  const std::vector<TensorInfo>& ports_;
  PictureReader pictures_;
  Inputs inputs_;
  bool has_read_picture_ = false;
};

// Both the name and the path may hold an equals sign.
std::size_t end_of_name(const std::string& flag) {
  std::error_code error;
  if (std::filesystem::exists(flag, error)) return std::string::npos;
  for (std::size_t at = flag.find('='); at != std::string::npos; at = flag.find('=', at + 1)) {
    if (std::filesystem::exists(flag.substr(at + 1), error)) return at;
  }
  return flag.find('=');
}

// The sizes of the dynamic dimensions, as far as the profile and the tensors so far tell.
std::map<std::string, std::int64_t> known_sizes(const Engine& engine, const Profile& profile,
                                                const Inputs& inputs) {
  std::map<std::string, std::int64_t> sizes;
  for (const auto& [name, range] : profile) {
    const auto& ports = engine.inputs();
    const auto uses_it = [&name = name](const TensorInfo& port) {
      return port.name == name || std::count(port.axes.begin(), port.axes.end(), name) > 0;
    };
    if (std::none_of(ports.begin(), ports.end(), uses_it)) {
      fail(Code::bad_argument, "the model has no input or dimension named '{}'; `ingot inspect` lists them",
           name);
    }
    // For a dimension, three sizes are its min, opt and max.
    if (range.opt.size() == 1 || range.opt.size() == 3) sizes[name] = range.opt[range.opt.size() / 2];
  }
  for (const TensorInfo& port : engine.inputs()) {
    const Shape shape = inputs.contains(port.name)    ? inputs.at(port.name).shape
                        : profile.contains(port.name) ? profile.at(port.name).opt
                                                      : Shape();
    for (std::size_t axis = 0; axis < std::min(shape.size(), port.axes.size()); ++axis) {
      sizes[port.axes[axis]] = shape[axis];
    }
  }
  return sizes;
}

}  // namespace

bool holds_named_tensors(std::string_view bytes) { return is_safetensors(bytes) || is_zip(bytes); }

NamedTensors read_named_tensors(std::string_view bytes) {
  return is_safetensors(bytes) ? read_safetensors(bytes) : read_npz(bytes);
}

PictureReader::PictureReader(const Options& built, const PictureOptions& options)
    : formats_(built.input_formats), profiles_(built.profiles), options_(options) {}

PictureReader::PictureReader(const Engine& engine, const Arguments& arguments)
    : PictureReader(arguments.options, arguments.picture) {
  const EngineInfo info = engine.info();
  formats_ = info.input_formats;
  if (profiles_.empty()) profiles_ = info.profiles;
}

Picture PictureReader::read(const TensorInfo& port, std::string_view bytes) const {
  if (!is_picture(bytes))
    fail(Code::bad_argument, "it is {}, and not a JPEG or PNG picture", kind_of_foreign(bytes));
  const InputSteps steps = steps_of_input(port, formats_);
  return read_picture(bytes, profiles_.empty() ? port : with_given_sizes(port, profiles_.front()),
                      beside_format(options_, port, steps), steps.is_bgr);
}

std::filesystem::path path_of_input(const std::string& flag) {
  const std::size_t at = end_of_name(flag);
  return at == std::string::npos ? flag : flag.substr(at + 1);
}

Inputs read_inputs(const Engine& engine, const Arguments& arguments) {
  InputReader reader(engine.inputs(), {engine, arguments});
  // Those with names go first, so that the others fill the gaps.
  for (const std::string& flag : arguments.inputs) {
    if (const auto at = end_of_name(flag); at != std::string::npos)
      reader.read(flag.substr(0, at), flag.substr(at + 1));
  }
  for (const std::string& flag : arguments.inputs) {
    if (end_of_name(flag) == std::string::npos) reader.read("", flag);
  }
  if (arguments.picture != PictureOptions() && !reader.has_read_picture() && arguments.calibration.empty())
    fmt::print(stderr, "note: no input is a picture, so the options for pictures have no effect\n");
  return reader.take();
}

std::vector<Inputs> read_feeds(const std::vector<TensorInfo>& ports, const Arguments& arguments,
                               const std::filesystem::path& path) {
  std::vector<Inputs> feeds;
  if (const Bytes file = read_bytes(path); ports.size() == 1 && holds_named_tensors(text_of(file))) {
    // An archive that does not name the only input is a list of samples.
    for (const auto& [name, array] : naming_file(path, [&] { return read_named_tensors(text_of(file)); })) {
      if (name == ports[0].name) return {Inputs{{name, array}}};
      feeds.push_back({{ports[0].name, array}});
    }
    return feeds;
  }
  InputReader reader(ports, {arguments.options, arguments.picture});
  reader.read("", path);
  return {reader.take()};
}

std::string make_up_missing_inputs(const Engine& engine, const std::vector<Profile>& profiles,
                                   Inputs& inputs) {
  const Profile profile = profiles.empty() ? Profile() : profiles.front();
  const auto sizes = known_sizes(engine, profile, inputs);
  std::mt19937 random(0);
  std::normal_distribution<float> normal;
  std::vector<std::string> indices;
  std::vector<std::string> guessed;
  for (const TensorInfo& port : engine.inputs()) {
    if (inputs.contains(port.name)) continue;
    Shape shape = port.typical_shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (port.shape[axis] < 0 && sizes.contains(port.axes[axis])) shape[axis] = sizes.at(port.axes[axis]);
    }
    if (profile.contains(port.name)) {
      shape = profile.at(port.name).opt;
    } else if (shape != port.shape) {
      guessed.push_back(fmt::format("'{}' as {}", port.name, bracketed(shape)));
    }
    const Tensor values = Tensor::allocate(DType::f32, shape);
    std::ranges::generate(elements_of<float>(values),
                          [&] { return is_floating(port.dtype) ? normal(random) : 1; });
    inputs[port.name] = converted(values, port.dtype);
    if (notation::may_hold_indices(port.dtype)) indices.push_back(port.name);
  }
  notation::bring_into_range(engine, inputs, indices);
  if (guessed.empty()) return "";
  return fmt::format("the command made up {}; give other sizes with --shape, or files with --input",
                     join(guessed));
}

std::map<std::string, TensorView> views_of(const Inputs& inputs) { return {inputs.begin(), inputs.end()}; }

}  // namespace ingot::cli
