// The entry points of libingot_runtime, which has no compiler. Those of libingot are in builder/build.cpp.
#include "api/load.h"
#include "base/error.h"

namespace ingot {

Engine load(const std::filesystem::path& path, const Options& options) try {
  return api::load(api::Source(path), options, nullptr);
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

Engine load(const Bytes& bytes, const Options& options) try {
  return api::load(api::Source(bytes), options, nullptr);
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

EngineInfo inspect(const std::filesystem::path& path, const Options& options) try {
  return api::inspect(api::Source(path), options, nullptr);
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

}  // namespace ingot
