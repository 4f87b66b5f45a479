// The entry points of libingot_runtime, which has no compiler. Those of libingot are in builder/build.cpp.
#include "api/load.h"

namespace ingot {

Engine load(const std::filesystem::path& path, const Options& options) {
  return api::load(api::Source(path), options, nullptr);
}

Engine load(const Bytes& bytes, const Options& options) {
  return api::load(api::Source(bytes), options, nullptr);
}

EngineInfo inspect(const std::filesystem::path& path, const Options& options) {
  return api::inspect(api::Source(path), options, nullptr);
}

}  // namespace ingot
