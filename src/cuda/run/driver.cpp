#include "cuda/run/driver.h"

#include <dlfcn.h>

#include "base/error.h"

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
  functions().error_string.status(status, &text);
  return text != nullptr ? text : fmt::format("error {}", status);
}

std::string find_problem() {
  if (library() == nullptr) return "the NVIDIA driver (libcuda.so.1) is not installed";
  if (!functions().add_kernel_node.exists())
    return "the NVIDIA driver is too old: Ingot needs one for CUDA 12 (release 525 or later)";
  if (const Status status = functions().init.status(0))
    return fmt::format("the NVIDIA driver does not start: {}", describe(status));
  return {};
}

}  // namespace

void* find_driver_function(const char* name) {
  return library() != nullptr ? dlsym(library(), name) : nullptr;
}

void throw_driver_error(const char* function, Status status) {
  fail(status == kOutOfMemory ? Code::out_of_memory : Code::device, "the GPU driver failed in {}: {}",
       function, describe(status));
}

void throw_missing_function(const char* function) {
  fail(Code::no_device, "the NVIDIA driver has no {}; install a newer one", function);
}

const std::string& driver_problem() {
  static const std::string problem = find_problem();
  return problem;
}

const Driver& driver() {
  if (!driver_problem().empty())
    fail(Code::no_device, "no GPU can be used: {}; use --device cpu", driver_problem());
  return functions();
}

}  // namespace ingot::cuda
