// Loading, with a compiler at hand or without one.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "api/devices.h"
#include "api/variants.h"
#include "engine/reader.h"
#include "ingot/engine.h"
#include "runtime/loaded_plan.h"

namespace ingot::api {

// A model or an engine, as the caller gave it.
struct Source {
  explicit Source(const std::filesystem::path& path);
  explicit Source(const Bytes& bytes);

  // One of the two is set.
  std::shared_ptr<const File> file;
  Image in_memory;
  std::filesystem::path path;        // Empty for bytes.
  std::filesystem::path stands_for;  // Bytes::path.

  bool is_engine() const;
  engine::EngineFile as_engine() const;
  // For messages.
  std::string name() const { return path.empty() ? "the buffer" : "'" + path.string() + "'"; }
};

// What libingot adds to libingot_runtime.
class Compiler {
 public:
  struct Result {
    engine::EngineFile file;
    std::string cache_miss;  // Empty for a hit.
  };

  virtual ~Compiler() = default;
  // Why nothing can be compiled for that GPU, or empty text.
  virtual std::string gpu_objection(const Device& gpu) const = 0;
  // Both go through the cache.
  virtual Result compile(const Source& model, const std::vector<Target>& targets,
                         const Options& options) const = 0;
  virtual Result replan(const engine::EngineFile& file, const std::vector<Target>& targets,
                        const Options& options) const = 0;
  // Sets the inputs and outputs, as the model inside the file declares them.
  virtual void declare_ports(const engine::EngineFile& file, EngineInfo& info) const = 0;
  // Compiles nothing yet. `part` bounds their memory, or is null.
  virtual std::unique_ptr<Variants> variants(const engine::EngineFile& file, Device& device,
                                             const Options& options,
                                             std::shared_ptr<runtime::Resources> part) const = 0;
};

// `compiler` may be null.
Engine load(const Source& source, const Options& options, const Compiler* compiler);
EngineInfo inspect(const Source& source, const Options& options, const Compiler* compiler);

// The options that were fixed when the engine was built, and are given otherwise.
std::vector<std::string> unheeded_options(const Options& given, const engine::EngineFile& file);

// Those that the file has plans for, current or not.
std::vector<Target> planned_targets(const engine::EngineFile& file);

// Puts a file on a device for which it has a plan. With no device, it can only be described and saved.
// A file with no current plan needs the compiler. The variants of one engine share an `allowance`.
Engine activate(engine::EngineFile file, Device* device, const Options& options, LoadReport report,
                const Compiler* compiler, std::optional<runtime::Allowance> allowance = {});

// With a part of the device's resources, if the options give a limit.
runtime::Allowance allowance_on(Device& device, const Options& options);

}  // namespace ingot::api
