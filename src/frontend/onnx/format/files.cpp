// Opens a model and its external data, and says what a file is if it is not one.
#include <algorithm>
#include <protozero/exception.hpp>
#include <system_error>

#include "base/error.h"
#include "frontend/onnx/format/model.h"
#include "frontend/onnx/import.h"

namespace ingot::onnx {
namespace {

using namespace std::string_view_literals;
namespace fs = std::filesystem;

struct Signature {
  std::size_t offset;
  std::string_view magic;
  std::string_view verdict;
};

constexpr std::string_view kLfsMagic = "version https://git-lfs";
constexpr std::string_view kTensorRt =
    "it is a TensorRT engine, which only TensorRT can read; give Ingot the ONNX file that it was built from";
constexpr std::string_view kWebPage = "it is a web page, not an ONNX model; download the raw file";

constexpr Signature kSignatures[] = {
    {0, kLfsMagic, "it is a Git LFS pointer, not the model itself; fetch that with `git lfs pull`"},
    // It begins with a length, which may look like any of the others.
    {5, "\0\0\0{\""sv, "it is a safetensors file, which has weights but no graph; export the model to ONNX"},
    {0, "ptrt", kTensorRt},
    {0, "ftrt", kTensorRt},
    {0, "PK\3\4", "it is a zip archive, perhaps a PyTorch checkpoint, not an ONNX model; export it to ONNX"},
    {0, "\x80\2", "it is a Python pickle, not an ONNX model; export it to ONNX"},
    {0, "\x1f\x8b", "it is compressed with gzip; unpack it first"},
    {0, "\x89HDF", "it is an HDF5 (Keras) file, not an ONNX model; export it to ONNX"},
    {0, "GGUF", "it is a GGUF file, not an ONNX model"},
    {0, "<!DOCTYPE", kWebPage},
    {0, "<!doctype", kWebPage},
    {0, "<html", kWebPage},
    {4, "TFL3", "it is a TensorFlow Lite model, not an ONNX one; convert it to ONNX"},
    {4, "ORTM", "it is in ONNX Runtime's own format; give Ingot the ONNX file that it was made from"},
};

void refuse_other_formats(std::string_view bytes) {
  if (bytes.empty()) fail(Code::bad_model, "it is empty; fetch or export it again");
  for (const Signature& signature : kSignatures) {
    if (bytes.size() >= signature.offset && bytes.substr(signature.offset).starts_with(signature.magic)) {
      fail(Code::bad_model, "{}", signature.verdict);
    }
  }
}

// Every writer begins with ir_version, which is field 1 and a small number.
bool begins_like_onnx(std::string_view bytes) {
  return bytes[0] == '\x08' && (bytes.size() == 1 || static_cast<std::uint8_t>(bytes[1]) < 64);
}

std::shared_ptr<const Model> read_bytes(Model unread) {
  refuse_other_formats(unread.bytes.view);
  const auto model = std::make_shared<Model>(std::move(unread));
  const std::string_view view = model->bytes.view;
  try {
    read_model(*model);
  } catch (const protozero::exception& error) {
    if (!begins_like_onnx(view)) fail(Code::bad_model, "it is not an ONNX model");
    if (dynamic_cast<const protozero::end_of_buffer_exception*>(&error) != nullptr) {
      fail(Code::bad_model, "it is cut short, at {} bytes; fetch or export it again", view.size());
    }
    fail(Code::bad_model, "it is damaged; fetch or export it again");
  }
  return model;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
}

std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Parsing reads a few bytes of each tensor.
Bytes to_parse(const Image& image) {
  image.expect_sparse_reads();
  return {as_text(image.bytes), image.owner};
}

}  // namespace

DataFile open_external_file(Model& model, std::string_view location) {
  const fs::path& folder = model.folder;
  if (folder.empty()) {
    fail(Code::bad_model, "its weights are in a separate file, '{}'; give the model's path, not its bytes",
         location);
  }
  const fs::path relative = fs::path(location).lexically_normal();
  const auto refuse = [&] {
    fail(Code::bad_model, "its external data '{}' lies outside the model's folder; copy it there", location);
  };
  if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") refuse();
  if (location.find('\0') != std::string_view::npos) refuse();
  std::error_code error;
  const fs::path target = fs::canonical(folder / relative, error);
  if (error) {
    fail(Code::io, "cannot read its external data '{}': {}; that file must be kept beside the model",
         (folder / relative).string(), error.message());
  }
  // Download caches keep the model and its data together, and make both of them links.
  if (!is_within(target, fs::canonical(folder, error)) && !is_within(target, model.linked_folder)) refuse();
  if (const auto known = model.data_files.find(target); known != model.data_files.end()) return known->second;
  const auto file = std::make_shared<const File>(target);
  if (file->starts_with(kLfsMagic)) {
    fail(Code::bad_model, "its external data '{}' is a Git LFS pointer; fetch it with `git lfs pull`",
         location);
  }
  const Image image = file->hold(model.holding, {});
  return model.data_files[target] = {file, image, to_parse(image)};
}

std::shared_ptr<const Model> open_model(const fs::path& path) {
  return open_model(path, read_file(path), Holding::memory);
}

std::shared_ptr<const Model> open_model(const fs::path& path, const Image& contents, Holding holding) {
  try {
    std::error_code ignored;
    return read_bytes({.bytes = to_parse(contents),
                       .holding = holding,
                       .folder = fs::absolute(path).parent_path(),
                       .linked_folder = fs::canonical(path, ignored).parent_path()});
  } catch (const Error& error) {
    fail(error.code(), "cannot load '{}': {}", path.string(), error.what());
  }
}

std::shared_ptr<const Model> parse_model(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                                         const fs::path& path, Holding holding) {
  try {
    std::error_code ignored;
    return read_bytes({.bytes = {as_text(bytes), std::move(owner)},
                       .holding = holding,
                       .folder = fs::absolute(path, ignored).parent_path(),
                       .linked_folder = fs::canonical(path, ignored).parent_path()});
  } catch (const Error& error) {
    fail(error.code(), "cannot load the model: {}", error.what());
  }
}

std::pair<std::string, Array> parse_tensor(std::span<const std::byte> bytes) {
  const auto copy = std::make_shared<const std::string>(as_text(bytes));
  try {
    const TensorProto tensor = read_tensor(*copy, Model{.bytes = {*copy, copy}});
    return {std::string(tensor.name), elements_of(tensor).dense()};
  } catch (const protozero::exception&) {
    fail(Code::bad_argument, "it is not an ONNX tensor, or it is cut short");
  }
}

std::vector<std::pair<std::string, std::string>> metadata_of(const Model& model) { return model.metadata; }

std::map<std::string, Array> initializers_of(const Model& model) {
  std::map<std::string, Array> arrays;
  for (const TensorProto& tensor : model.graph.initializers) arrays.emplace(tensor.name, elements_of(tensor));
  return arrays;
}

void drop_pages(const Model& model) {
  for (const auto& [path, data] : model.data_files) data.image.drop_pages(data.image.bytes);
}

std::vector<std::shared_ptr<const File>> data_files_of(const Model& model) {
  std::vector<std::shared_ptr<const File>> files;
  files.reserve(model.external_files.size());
  for (const auto& [location, data] : model.external_files) files.push_back(data.file);
  return files;
}

std::vector<fs::path> external_files_of(const Model& model) {
  std::vector<fs::path> paths;
  paths.reserve(model.external_files.size());
  // In the form that was checked: a `..` after a link would lead elsewhere.
  for (const auto& [location, bytes] : model.external_files)
    paths.push_back(model.folder / fs::path(location).lexically_normal());
  return paths;
}

}  // namespace ingot::onnx
