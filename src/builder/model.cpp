#include "builder/model.h"

#include "base/error.h"
#include "builder/formats.h"
#include "builder/precision.h"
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

}  // namespace

api::Source open_source(const std::filesystem::path& path, const Options& options) {
  api::Source source(path);
  if (engine::starts_like_engine(source.image.bytes)) {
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

SourceModel::SourceModel(const api::Source& source)
    : model_(source.path.empty()
                 ? onnx::parse_model(source.image.bytes, source.image.owner, source.stands_for)
                 : onnx::open_model(source.path)) {}

SourceModel::SourceModel(const engine::EngineFile& file, std::map<std::string, Array> replacements)
    : engine_image_(file.image()),
      stored_onnx_(file.source()),
      stored_initializers_(file.initializers(std::move(replacements))) {
  model_ = onnx::parse_model(stored_onnx_, file.image().owner);
}

onnx::ImportOptions SourceModel::import_options(const Options& options) const {
  onnx::ImportOptions result = {.initializers = stored_initializers_,
                                .names_tensors = code_type(options.precision).has_value()};
  for (const Profile& profile : options.profiles) {
    onnx::Profile& hints = result.profiles.emplace_back();
    for (const auto& [name, range] : profile) {
      hints[name] = in_model_order(name, hints_of(name, range), options);
    }
  }
  return result;
}

std::unique_ptr<Graph> SourceModel::import(const Options& options) const {
  std::unique_ptr<Graph> graph = onnx::import_model(*model_, import_options(options));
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

std::map<std::string, std::string> SourceModel::metadata() const {
  const auto pairs = onnx::metadata_of(*model_);
  return {pairs.begin(), pairs.end()};
}

std::vector<std::filesystem::path> SourceModel::external_files() const {
  return onnx::external_files_of(*model_);
}

SourceModel::Parts SourceModel::parts() const {
  const auto drop_pages = [model = model_, image = engine_image_] {
    onnx::drop_pages(*model);
    image.drop_pages(image.bytes);
  };
  if (!stored_onnx_.empty())
    return {stored_initializers_, {stored_onnx_.begin(), stored_onnx_.end()}, drop_pages};
  std::map<std::string, Array> large = onnx::initializers_of(*model_);
  std::erase_if(large, [](const auto& entry) { return entry.second.bytes() < kLargeInitializerBytes; });
  std::set<std::string> names;
  for (const auto& [name, array] : large) names.insert(name);
  return {std::move(large), onnx::serialize_without(*model_, names), drop_pages};
}

}  // namespace ingot::builder
