#include "ingot/files.h"

#include <algorithm>

#include "base/error.h"
#include "builder/compiler.h"
#include "builder/model.h"
#include "engine/file_name.h"
#include "engine/sink.h"
#include "ingot/build.h"
#include "ingot/convert.h"

namespace ingot {
namespace {

// The targets of an engine's plans that this build can run, with the CPU last.
std::vector<std::string> current_targets(const engine::EngineFile& file) {
  std::vector<std::string> targets;
  for (const engine::StoredPlan& stored : file.manifest().plans) {
    if (engine::is_current(stored)) targets.push_back(stored.target);
  }
  if (std::erase(targets, "cpu") > 0) targets.emplace_back("cpu");
  return targets;
}

}  // namespace

Bytes read_bytes(const std::filesystem::path& path) {
  const Image image = read_file(path);
  Bytes bytes(image.bytes.data(), image.bytes.size());
  bytes.owner = image.owner;
  return bytes;
}

bool is_engine_file(const std::filesystem::path& path) try {
  return api::Source(path).is_engine();
} catch (const Error&) {
  return false;
}

bool is_model_name(const std::filesystem::path& path) { return engine::is_named_as_model(path); }

std::vector<std::filesystem::path> weight_files_of(const std::filesystem::path& model) {
  const api::Source source(model);
  if (source.is_engine()) return {};
  return builder::SourceModel::outline(source, Holding::mapped).external_files();
}

std::pair<std::string, Tensor> parse_onnx_tensor(const Bytes& message) {
  const auto [name, given] = onnx::parse_tensor({static_cast<const std::byte*>(message.data), message.size});
  const Array elements = given.dense();
  return {name, converted({elements.data, elements.dtype, elements.shape}, elements.dtype)};
}

Engine open_engine(const std::filesystem::path& path) {
  return api::activate(api::Source(path).as_engine(), nullptr, {}, {}, &builder::compiler());
}

Engine load_as_planned(const std::filesystem::path& path, const Options& given) {
  const api::Source source = builder::open_source(path, given);
  std::optional<engine::EngineFile> file;
  if (source.is_engine()) file = source.as_engine();
  const std::vector<std::string> planned = file ? current_targets(*file) : std::vector<std::string>();
  Options options = given;
  if (options.device == "auto" && !planned.empty()) options.device = join(planned, ",");

  const std::vector<api::Target> targets = api::resolve_targets(options);
  if (std::ranges::any_of(targets, &api::Target::device)) return load(path, options);
  if (!planned.empty() && file->manifest().plans.front().target == targets.front().name)
    return api::activate(std::move(*file), nullptr, options, {}, nullptr);
  return build(path, options);
}

struct OutputFile::State {
  explicit State(const std::filesystem::path& path) : sink(path) {}
  engine::FileSink sink;
};

OutputFile::OutputFile(const std::filesystem::path& path) : state_(std::make_unique<State>(path)) {}
OutputFile::OutputFile(OutputFile&&) noexcept = default;
OutputFile& OutputFile::operator=(OutputFile&&) noexcept = default;
OutputFile::~OutputFile() = default;

void OutputFile::write(const Bytes& bytes) {
  state_->sink.write({static_cast<const std::byte*>(bytes.data), bytes.size});
}
void OutputFile::commit() { state_->sink.commit(); }

}  // namespace ingot
