#include "cuda/run/driver.h"

#include <dlfcn.h>

#include "base/error.h"
#include "base/mutex.h"

namespace ingot::cuda {
namespace {

void* library() {
  static void* const handle = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  return handle;
}

const Driver& functions() {
  static const Driver table;
  return table;
}

std::string describe(Status status) {
  const char* text = nullptr;
  if (functions().error_string.exists()) functions().error_string.status(status, &text);
  return text != nullptr ? text : fmt::format("error {}", status);
}

std::string find_problem() {
  if (library() == nullptr) return "the NVIDIA driver (libcuda.so.1) is not installed";
  if (!functions().init.exists()) return "libcuda.so.1 is not the NVIDIA driver";
  if (const Status status = functions().init.status(0))
    return fmt::format("the NVIDIA driver does not start: {}", describe(status));
  constexpr int kOldestRelease = 12;
  if (driver_release() < kOldestRelease)
    return "the NVIDIA driver is too old: Ingot needs one for CUDA 12 (release 525 or later)";
  return {};
}

}  // namespace

void* find_driver_function(const char* name) {
  return library() != nullptr ? dlsym(library(), name) : nullptr;
}

void throw_driver_error(const char* function, Status status) {
  const char* remedy =
      status == kInvalidHandle
          ? "; a stream must be of the CUDA context that was current when the engine was loaded"
          : "";
  fail(status == kOutOfMemory ? Code::out_of_memory : Code::device, "the GPU driver failed in {}: {}{}",
       function, describe(status), remedy);
}

void throw_missing_function(const char* function) {
  fail(Code::no_device, "the NVIDIA driver has no {}; install a newer one", function);
}

const std::string& driver_problem() {
  // Never destroyed: engines in other static objects call the driver as they go.
  static const std::string& problem = *new std::string(find_problem());
  static const std::string& forked = *new std::string(
      "CUDA does not work in the child of a fork, once the parent has started it; spawn the process instead");
  static const int started_at = fork_depth();
  return problem.empty() && fork_depth() != started_at ? forked : problem;
}

int driver_release() {
  constexpr int kPerRelease = 1000;
  int version = 0;
  if (functions().version.exists()) functions().version.status(&version);
  return version / kPerRelease;
}

const Driver& driver() {
  if (!driver_problem().empty())
    fail(Code::no_device, "no GPU can be used: {}; use --device cpu", driver_problem());
  return functions();
}

}  // namespace ingot::cuda
