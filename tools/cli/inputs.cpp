#include "cli/inputs.h"

#include <algorithm>
#include <random>

#include "api/engine_state.h"
#include "base/dtype.h"
#include "base/error.h"
#include "base/file.h"
#include "builder/formats.h"
#include "files/naming.h"
#include "files/numpy.h"
#include "files/zip.h"
#include "frontend/onnx/import.h"
#include "runtime/shapes.h"

namespace ingot::cli {
namespace {

// For a file that is no input, by its signature.
std::string_view kind_of_foreign(std::span<const std::byte> bytes) {
  struct Signature {
    std::size_t offset;
    std::string_view bytes;
    std::string_view kind;
  };
  constexpr Signature kSignatures[] = {
      {0, "\x1F\x8B", "compressed with gzip"},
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
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  for (const auto& [offset, signature, kind] : kSignatures) {
    if (text.size() > offset && text.substr(offset).starts_with(signature)) return kind;
  }
  return text.empty() ? "empty" : "of no known kind";
}

// Each step of normalising a picture is done once: by the input's format, or by the options.
PictureOptions beside_format(PictureOptions options, const TensorInfo& port,
                             const builder::Formats& formats) {
  const auto [has_scale, has_mean] = builder::normalization_of(port, formats);
  if (!has_scale && !has_mean) return options;
  if (options.imagenet || !options.mean.empty() || !options.deviation.empty() ||
      (has_scale && options.scale)) {
    fail(Code::bad_argument,
         "the format of input '{}' already scales its values; leave out {}--mean, --std and --imagenet, "
         "whose crop is --crop 0.875",
         port.name, has_scale ? "--scale, " : "");
  }
  if (!has_scale && !options.scale && is_float(port.dtype)) {
    fail(Code::bad_argument,
         "the format of input '{}' has no scale; give --scale 1 if it is for pixels from 0 to 255, or "
         "--scale 1/255 if from 0 to 1",
         port.name);
  }
  options.scale = options.scale.value_or(1);
  return options;
}

class InputReader {
 public:
  InputReader(const std::vector<TensorInfo>& ports, builder::Formats formats, const PictureOptions& picture)
      : ports_(ports), formats_(std::move(formats)), picture_(picture) {}

  void read(const std::string& name, const std::filesystem::path& path) {
    const Image file = map_file(path);
    naming_file(path, [&] { decode(name, file, path.extension() == ".pb"); });
  }

  Inputs take() { return std::move(inputs_); }
  bool has_read_picture() const { return has_read_picture_; }

 private:
  void decode(const std::string& name, const Image& file, bool is_protobuf) {
    if (is_npy(file.bytes)) {
      add(port(name), read_npy(file.bytes));
    } else if (is_zip(file.bytes)) {
      add_archive(name, read_npz(file.bytes));
    } else if (is_picture(file.bytes)) {
      add_picture(port(name), file);
    } else if (is_protobuf) {
      auto [own_name, array] = onnx::parse_tensor(file.bytes);
      add(port(name.empty() && find(own_name) != nullptr ? own_name : name), array);
    } else {
      fail(Code::bad_argument,
           "it is {}; an input is a .npy, .npz or ONNX .pb tensor, or a JPEG or PNG picture",
           kind_of_foreign(file.bytes));
    }
  }

  void add_picture(const TensorInfo& port, const Image& file) {
    const PictureOptions options = beside_format(picture_, port, formats_);
    add(port, builder::in_channel_order(port, read_picture(file.bytes, port, options), formats_));
    has_read_picture_ = true;
  }

  void add_archive(const std::string& name, const NamedArrays& arrays) {
    if (name.empty()) {
      // numpy.savez calls the arrays that it is given without names arr_0, arr_1 and so on.
      for (const auto& [key, array] : arrays)
        add(port(key.starts_with("arr_") && !find(key) ? "" : key), array);
      return;
    }
    for (const auto& [key, array] : arrays) {
      if (key == name || arrays.size() == 1) return add(port(name), array);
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

  void add(const TensorInfo& port, const Array& array) {
    if (!inputs_.emplace(port.name, array).second) {
      fail(Code::bad_argument, "input '{}' is given twice", port.name);
    }
  }

  const std::vector<TensorInfo>& ports_;
  builder::Formats formats_;
  const PictureOptions& picture_;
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

std::filesystem::path path_of_input(const std::string& flag) {
  const std::size_t at = end_of_name(flag);
  return at == std::string::npos ? flag : flag.substr(at + 1);
}

Inputs read_inputs(const Engine& engine, const Arguments& arguments) {
  InputReader reader(engine.inputs(), api::state_of(engine)->file.manifest().options.input_formats,
                     arguments.picture);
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
  if (const Image file = map_file(path); ports.size() == 1 && is_zip(file.bytes)) {
    // An archive that does not name the only input is a list of samples.
    for (const auto& [name, array] : naming_file(path, [&] { return read_npz(file.bytes); })) {
      if (name == ports[0].name) return {Inputs{{name, array}}};
      feeds.push_back({{ports[0].name, array}});
    }
    return feeds;
  }
  InputReader reader(ports, arguments.options.input_formats, arguments.picture);
  reader.read("", path);
  return {reader.take()};
}

void make_up_missing_inputs(const Engine& engine, const std::vector<Profile>& profiles, Inputs& inputs) {
  const Profile profile = profiles.empty() ? Profile() : profiles.front();
  const auto sizes = known_sizes(engine, profile, inputs);
  std::mt19937 random(0);
  std::normal_distribution<float> normal;
  for (const TensorInfo& port : engine.inputs()) {
    if (inputs.contains(port.name)) continue;
    Shape shape = port.typical_shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (port.shape[axis] < 0 && sizes.contains(port.axes[axis])) shape[axis] = sizes.at(port.axes[axis]);
    }
    if (profile.contains(port.name)) shape = profile.at(port.name).opt;
    runtime::bytes_of(DType::f32, shape);  // Refuses absurd sizes.
    const Array values = Array::allocate(DType::f32, shape);
    std::generate_n(values.as<float>(), values.count(),
                    [&] { return is_float(port.dtype) ? normal(random) : 1; });
    inputs[port.name] = values.converted(port.dtype);
  }
}

std::map<std::string, TensorView> views_of(const Inputs& inputs) {
  std::map<std::string, TensorView> views;
  for (const auto& [name, array] : inputs)
    views[name] = {array.data, array.dtype, array.shape, Location::host};
  return views;
}

}  // namespace ingot::cli
