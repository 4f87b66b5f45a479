#include "cuda/nvrtc/library.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "base/error.h"

namespace ingot::cuda {
namespace {

using NvrtcProgram = struct OpaqueNvrtcProgram*;

template <class... Parameters>
int call_nvrtc(void* library, const char* name, Parameters... parameters) {
  void* function = dlsym(library, name);
  if (function == nullptr) fail(Code::no_device, "this NVRTC has no {}; install release 12 or 13", name);
  return reinterpret_cast<int (*)(Parameters...)>(function)(parameters...);
}

std::vector<const char*> c_strings(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), [](const std::string& text) { return text.c_str(); });
  return pointers;
}

}  // namespace

Nvrtc Nvrtc::open(const std::string& path) {
  // NVRTC opens its builtins by name, and would not look beside itself.
  std::error_code no_folder;
  for (const auto& file :
       std::filesystem::directory_iterator(std::filesystem::path(path).parent_path(), no_folder)) {
    if (file.path().filename().string().starts_with("libnvrtc-builtins.so."))
      dlopen(file.path().c_str(), RTLD_NOW);
  }
  return {dlopen(path.c_str(), RTLD_NOW)};
}

std::string Nvrtc::path() const {
  link_map* map = nullptr;
  return dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : "";
}

std::pair<int, int> Nvrtc::version() const {
  std::pair<int, int> major_and_minor;
  call_nvrtc(library, "nvrtcVersion", &major_and_minor.first, &major_and_minor.second);
  return major_and_minor;
}

bool Nvrtc::compiles_for(int capability) const {
  int count = 0;
  call_nvrtc(library, "nvrtcGetNumSupportedArchs", &count);
  std::vector<int> capabilities(count);
  call_nvrtc(library, "nvrtcGetSupportedArchs", capabilities.data());
  return std::ranges::find(capabilities, capability) != capabilities.end();
}

Nvrtc::Outcome Nvrtc::compile(const Job& job) const {
  NvrtcProgram program = nullptr;
  call_nvrtc(library, "nvrtcCreateProgram", &program, job.source.c_str(), "entry.cu",
             static_cast<int>(job.header_names.size()), c_strings(job.header_texts).data(),
             c_strings(job.header_names).data());
  const auto destroy = [&](NvrtcProgram* made) { call_nvrtc(library, "nvrtcDestroyProgram", made); };
  const std::unique_ptr<NvrtcProgram, decltype(destroy)> guard(&program, destroy);
  const auto read = [&](const char* size_function, const char* function) {
    std::size_t size = 0;
    call_nvrtc(library, size_function, program, &size);
    std::string text(size, '\0');
    if (size > 0) call_nvrtc(library, function, program, text.data());
    return text;
  };

  Outcome outcome;
  outcome.status = call_nvrtc(library, "nvrtcCompileProgram", program, static_cast<int>(job.flags.size()),
                              c_strings(job.flags).data());
  outcome.log = read("nvrtcGetProgramLogSize", "nvrtcGetProgramLog");
  if (!outcome.log.empty()) outcome.log.pop_back();  // Its terminator.
  if (outcome.status == 0) outcome.cubin = read("nvrtcGetCUBINSize", "nvrtcGetCUBIN");
  return outcome;
}

}  // namespace ingot::cuda
