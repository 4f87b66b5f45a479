// An NVRTC that stops at PTX, and hands that out as the cubin, so that the stand-in can run it. It passes
// everything else on to the real one, which STAND_IN_NVRTC names.
#include <dlfcn.h>

#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "machine.h"

namespace {

template <class... Parameters>
int pass_on(const char* name, Parameters... parameters) {
  static void* const library = dlopen(std::getenv("STAND_IN_NVRTC"), RTLD_NOW);
  return reinterpret_cast<int (*)(Parameters...)>(dlsym(library, name))(parameters...);
}

}  // namespace

STAND_IN_API int nvrtcCompileProgram(void* program, int count, const char* const* flags) {
  constexpr std::string_view kRealGpu = "-arch=sm_";
  std::string architecture = "-arch=compute_";
  std::vector<const char*> changed(flags, flags + count);
  for (const char*& flag : changed) {
    if (std::string_view(flag).starts_with(kRealGpu))
      flag = architecture.append(flag + kRealGpu.size()).c_str();
  }
  return pass_on(__func__, program, count, changed.data());
}

STAND_IN_API int nvrtcGetCUBINSize(void* program, std::size_t* size) {
  return pass_on("nvrtcGetPTXSize", program, size);
}

STAND_IN_API int nvrtcGetCUBIN(void* program, char* code) { return pass_on("nvrtcGetPTX", program, code); }

STAND_IN_API int nvrtcVersion(int* major, int* minor) { return pass_on(__func__, major, minor); }

STAND_IN_API int nvrtcGetNumSupportedArchs(int* count) { return pass_on(__func__, count); }

STAND_IN_API int nvrtcGetSupportedArchs(int* capabilities) { return pass_on(__func__, capabilities); }

STAND_IN_API int nvrtcCreateProgram(void** program, const char* source, const char* name, int header_count,
                                    const char* const* headers, const char* const* header_names) {
  return pass_on(__func__, program, source, name, header_count, headers, header_names);
}

STAND_IN_API int nvrtcDestroyProgram(void** program) { return pass_on(__func__, program); }

STAND_IN_API int nvrtcGetProgramLogSize(void* program, std::size_t* size) {
  return pass_on(__func__, program, size);
}

STAND_IN_API int nvrtcGetProgramLog(void* program, char* log) { return pass_on(__func__, program, log); }
