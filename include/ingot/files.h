// The files of models and engines, for tools that handle them. These are in libingot.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ingot/engine.h"

namespace ingot {

// A copy of a whole file, with an owner.
INGOT_API Bytes read_bytes(const std::filesystem::path& path);

// By its contents. False if it cannot be read.
INGOT_API bool is_engine_file(const std::filesystem::path& path);
// By its name alone. No engine is saved under such a name.
INGOT_API bool is_model_name(const std::filesystem::path& path);
// The files beside an ONNX model that hold its weights. An engine has none.
INGOT_API std::vector<std::filesystem::path> weight_files_of(const std::filesystem::path& model);

// A serialised TensorProto, as in ONNX's test data: its name, and a copy of its elements.
INGOT_API std::pair<std::string, Tensor> parse_onnx_tensor(const Bytes& message);

// An engine on no device, with all its plans. It can be described, refitted and saved, but cannot run.
INGOT_API Engine open_engine(const std::filesystem::path& path);
// As `load` does, if a device that the options or the engine's plans name is here. Otherwise as
// `open_engine`, with a plan for the first of them.
INGOT_API Engine load_as_planned(const std::filesystem::path& path, const Options& options = {});

// A file that appears whole or not at all, as an engine's does. Without `commit` nothing is left, even if the
// process is killed.
class INGOT_API OutputFile {
 public:
  // Fails at once if the file cannot be made.
  explicit OutputFile(const std::filesystem::path& path);
  OutputFile(OutputFile&&) noexcept;
  OutputFile& operator=(OutputFile&&) noexcept;
  ~OutputFile();

  void write(const Bytes& bytes);
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot
