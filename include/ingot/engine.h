#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ingot/context.h"
#include "ingot/info.h"
#include "ingot/options.h"

namespace ingot {

namespace api {
struct EngineHandle;
}

// A compiled model with its weights and code on a device. Copies share them. Safe from any thread.
class INGOT_API Engine {
 public:
  // `threads` bounds the CPU threads of its runs; 0 is all that the process may use.
  Context create_context(int threads = 0) const;

  // Without the states.
  const std::vector<TensorInfo>& inputs() const;
  const std::vector<TensorInfo>& outputs() const;
  // The outputs that a context keeps, each with the input that it comes back as.
  const std::map<std::string, std::string>& state() const;
  // The model's and the user's own.
  const std::map<std::string, std::string>& metadata() const;
  // "cpu" or "cuda:N". Empty if it was built for a GPU that is not here, and so can only be saved.
  std::string device() const;
  // Whether it is proved that each row along the first axis gives the same results in any batch.
  bool has_independent_rows() const;
  // Whether all its states are caches whose rows can each have a length; see Context::select_state_rows.
  bool has_state_rows() const;
  // For inputs of these shapes; those not named have their typical ones.
  MemoryNeed memory(const std::map<std::string, Shape>& input_shapes = {}) const;
  const LoadReport& load_report() const;
  EngineInfo info() const;

  // The file appears whole or not at all. An engine that `load` had to plan again holds the model and that
  // plan alone; `build` gives it others.
  void save(const std::filesystem::path& path) const;
  // What `save` writes.
  Bytes to_bytes() const;

 private:
  friend struct api::EngineHandle;
  explicit Engine(std::shared_ptr<api::EngineHandle> handle) : handle_(std::move(handle)) {}
  std::shared_ptr<api::EngineHandle> handle_;
};

// Loads an engine. libingot also takes a model, which it builds once and then finds in the cache, and does
// the same with an engine that holds no plan for this device. libingot_runtime refuses both.
INGOT_API Engine load(const std::filesystem::path& path, const Options& options = {});
INGOT_API Engine load(const Bytes& bytes, const Options& options = {});

// Describes an engine file without touching a device. Takes a model as `load` does. For an engine, the first
// of Options::profiles takes the place of the typical shapes.
INGOT_API EngineInfo inspect(const std::filesystem::path& path, const Options& options = {});

// The library's release, as "MAJOR.MINOR.PATCH". ingot/version.h has that of the headers.
INGOT_API std::string version();

// The usable GPUs. If there are none, `reason` says why.
INGOT_API int gpu_count(std::string* reason = nullptr);

}  // namespace ingot
