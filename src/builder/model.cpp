#include "builder/model.h"

#include "base/error.h"
#include "builder/cache.h"
#include "builder/cache_sizes.h"
#include "builder/formats.h"
#include "builder/precision.h"
#include "cpu/run/device.h"
#include "engine/checksum.h"
#include "engine/file_name.h"
#include "ingot/caffe.h"

namespace ingot::builder {
namespace {

// Smaller initializers are cheaper to keep twice than to describe.
constexpr std::size_t kLargeInitializerBytes = 1024;

std::vector<SizeHint> hints_of(const std::string& name, const ShapeRange& range) {
  const std::string shapes =
      fmt::format("{}, {} and {}", bracketed(range.min), bracketed(range.opt), bracketed(range.max));
  if (range.min.size() != range.opt.size() || range.max.size() != range.opt.size()) {
    fail(Code::bad_argument, "the shapes for '{}' are {}; they must have the same number of axes", name,
         shapes);
  }
  std::vector<SizeHint> hints;
  for (std::size_t axis = 0; axis < range.opt.size(); ++axis) {
    const SizeHint hint = {range.min[axis], range.opt[axis], range.max[axis]};
    if (hint.min < 0 || hint.min > hint.opt || hint.opt > hint.max) {
      fail(Code::bad_argument, "the shapes for '{}' are {}; on each axis, 0 <= min <= opt <= max must hold",
           name, shapes);
    }
    hints.push_back(hint);
  }
  return hints;
}

// A build reads each weight about once, so a copy that would crowd the host's memory goes to the disk.
Holding holding_of(std::size_t bytes, Holding wanted) {
  constexpr std::size_t kAlwaysFits = std::size_t{1} << 30;
  const bool is_vast = bytes > kAlwaysFits && bytes > cpu::device().free_memory() / 4;
  return wanted == Holding::memory && is_vast ? Holding::disk : wanted;
}

}  // namespace

api::Source open_source(const std::filesystem::path& path, const Options& options) {
  api::Source source(path);
  if (source.is_engine()) {
    if (!engine::is_named_as_model(path)) return source;
    fail(Code::bad_model,
         "{} is named as a model, but is an engine, which holds code; if you trust it, name it .engine",
         source.name());
  }
  if (!options.weights.empty()) return api::Source(caffe_to_onnx(path, options.weights));
  if (path.extension() == ".prototxt" || path.extension() == ".caffemodel") {
    fail(Code::bad_argument,
         "{} is half of a Caffe model; give the .prototxt, and the .caffemodel as its weights",
         source.name());
  }
  return source;
}

std::shared_ptr<const onnx::Model> stored_model(const engine::EngineFile& file) {
  const Image source = file.source();
  return onnx::parse_model(source.bytes, source.owner);
}

SourceModel::SourceModel(const api::Source& source, Holding how) : SourceModel(outline(source, how)) {
  read_data(source, how);
}

SourceModel SourceModel::outline(const api::Source& source, Holding how) {
  SourceModel model;
  model.image_ = source.file ? source.file->hold(holding_of(source.file->size(), how), {}) : source.in_memory;
  model.parse(source, Holding::mapped);  // Parsing does not read external data.
  return model;
}

void SourceModel::parse(const api::Source& source, Holding how) {
  model_ = source.file ? onnx::open_model(source.path, image_, how)
                       : onnx::parse_model(image_.bytes, image_.owner, source.stands_for, how);
}

void SourceModel::read_data(const api::Source& source, Holding how) {
  const std::vector<std::shared_ptr<const File>> outlined = onnx::data_files_of(*model_);
  if (outlined.empty() || how == Holding::mapped) return;
  std::size_t bytes = 0;
  for (const auto& file : outlined) bytes += file->size();
  parse(source, holding_of(bytes, how));
  const std::vector<std::shared_ptr<const File>> read = onnx::data_files_of(*model_);
  if (read.size() != outlined.size()) refuse_change(source.name());
  for (std::size_t i = 0; i < read.size(); ++i) read[i]->check_same_as(*outlined[i]);
}

SourceModel::SourceModel(const engine::EngineFile& file, Holding how,
                         std::map<std::string, Array> replacements) {
  const engine::EngineFile held = file.held(holding_of(file.size(), how));
  image_ = held.image();
  stored_onnx_ = held.source();
  stored_initializers_ = held.initializers(std::move(replacements));
  model_ = onnx::parse_model(stored_onnx_.bytes, stored_onnx_.owner);
}

std::uint64_t SourceModel::content_hash() const {
  std::vector<std::uint64_t> hashes = {builder::content_hash({image_})};
  for (const auto& file : onnx::data_files_of(*model_)) hashes.push_back(builder::content_hash(*file));
  return engine::checksum(std::as_bytes(std::span(hashes)));
}

onnx::ImportOptions SourceModel::import_options(const Options& options) const {
  onnx::ImportOptions result = {
      .initializers = stored_initializers_,
      .keeps_weights_packed = !options.weight_precision.empty(),
      .names_tensors = code_type(options.precision) || !options.weight_precision.empty()};
  for (const auto& [output, input] : options.state) result.states[input] = output;
  for (const Profile& profile : options.profiles) {
    onnx::Profile& hints = result.profiles.emplace_back();
    for (const auto& [name, range] : profile) {
      hints[name] = in_model_order(name, hints_of(name, range), options);
    }
  }
  return result;
}

std::unique_ptr<Graph> SourceModel::import(const Options& options) const {
  std::unique_ptr<Graph> graph = import_with_agreeing_caches(*model_, import_options(options));
  apply_formats(*graph, options);
  return graph;
}

onnx::Specialization SourceModel::import_for(const onnx::Feed& feed, const Options& options,
                                             std::vector<std::string> outputs) const {
  onnx::ImportOptions chosen = import_options(options);
  chosen.outputs = std::move(outputs);
  onnx::Specialization special = onnx::import_for(*model_, feed, chosen);
  apply_formats(*special.graph, options);
  return special;
}

void SourceModel::replace(const std::string& initializer, const onnx::PackedInitializer& packed) {
  packed.store_as(initializer, stored_initializers_);
  packed_.insert(initializer);
}

std::map<std::string, std::string> SourceModel::metadata() const {
  const auto pairs = onnx::metadata_of(*model_);
  return {pairs.begin(), pairs.end()};
}

std::vector<std::filesystem::path> SourceModel::external_files() const {
  return onnx::external_files_of(*model_);
}

std::function<void()> SourceModel::page_dropper() const {
  return [model = model_, image = image_] {
    onnx::drop_pages(*model);
    image.drop_pages(image.bytes);
  };
}

SourceModel::Parts SourceModel::parts() const {
  const std::function<void()> drop_pages = page_dropper();
  if (is_from_engine())
    return {stored_initializers_, {stored_onnx_.bytes.begin(), stored_onnx_.bytes.end()}, drop_pages};
  std::map<std::string, Array> large = onnx::initializers_of(*model_);
  std::erase_if(large, [](const auto& entry) { return entry.second.bytes() < kLargeInitializerBytes; });
  std::set<std::string> names;
  for (const auto& [name, array] : large) names.insert(name);
  for (const std::string& name : packed_) large.erase(name);
  large.insert(stored_initializers_.begin(), stored_initializers_.end());
  return {std::move(large), onnx::serialize_without(*model_, names), drop_pages};
}

}  // namespace ingot::builder
