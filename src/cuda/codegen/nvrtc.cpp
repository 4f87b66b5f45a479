#include "cuda/codegen/nvrtc.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

#include "base/error.h"
#include "cuda/backend.h"
#include "cuda/codegen/kernel_headers.h"
#include "cuda/codegen/miscompiles.h"
#include "cuda/run/driver.h"

namespace ingot::cuda {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<std::string> matching(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), 0, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

// For `matching`, to which brackets and stars in a folder's name would be a pattern.
std::string escaped(const std::string& path) {
  std::string pattern;
  for (const char letter : path) {
    if (std::string_view("\\[*?").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

// That of libingot, or of the program that has the compiler linked in.
std::string own_folder() {
  Dl_info info{};
  link_map* self = nullptr;
  if (dladdr1(reinterpret_cast<const void*>(&variable), &info, reinterpret_cast<void**>(&self),
              RTLD_DL_LINKMAP) == 0)
    return {};
  std::error_code error;
  return std::filesystem::canonical(*self->l_name != '\0' ? self->l_name : "/proc/self/exe", error)
      .parent_path();
}

// Patterns for toolkits, and for NVIDIA's wheels: beside this library's package, or in a virtual environment.
std::vector<std::string> folders_to_search() {
  std::vector<std::string> folders;
  for (const std::string& toolkit :
       {variable("CUDA_HOME"), variable("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (!toolkit.empty()) folders.push_back(escaped(toolkit) + "/lib64");
  }
  if (const std::string here = own_folder(); !here.empty()) {
    for (const char* packages : {"/..", "/../../.venv/lib/python3*/site-packages"})
      folders.push_back(escaped(here) + packages + "/nvidia/*/lib");
  }
  if (const std::string environment = variable("VIRTUAL_ENV"); !environment.empty()) {
    folders.push_back(escaped(environment) + "/lib/python3*/site-packages/nvidia/*/lib");
  }
  return folders;
}

void* open_at(const std::string& path) {
  // NVRTC opens its builtins by name, and would not look beside itself.
  for (const std::string& builtins :
       matching(escaped(path.substr(0, path.rfind('/'))) + "/libnvrtc-builtins.so.*.*")) {
    dlopen(builtins.c_str(), RTLD_NOW);
  }
  return dlopen(path.c_str(), RTLD_NOW);
}

void* open_library(int major) {
  const std::string name = fmt::format("libnvrtc.so.{}", major);
  if (void* library = dlopen(name.c_str(), RTLD_NOW)) return library;
  for (const std::string& folder : folders_to_search()) {
    for (const std::string& path : matching(fmt::format("{}/{}", folder, name))) {
      if (void* library = open_at(path)) return library;
    }
  }
  return nullptr;
}

struct Nvrtc {
  using Program = struct NvrtcProgram*;
  void* library = nullptr;

  template <class... Parameters>
  int call(const char* name, Parameters... parameters) const {
    void* function = dlsym(library, name);
    if (function == nullptr) fail(Code::no_device, "this NVRTC has no {}; install release 12 or 13", name);
    return reinterpret_cast<int (*)(Parameters...)>(function)(parameters...);
  }

  std::pair<int, int> version() const {
    std::pair<int, int> major_and_minor;
    call("nvrtcVersion", &major_and_minor.first, &major_and_minor.second);
    return major_and_minor;
  }

  bool compiles_for(int capability) const {
    int count = 0;
    call("nvrtcGetNumSupportedArchs", &count);
    std::vector<int> capabilities(count);
    call("nvrtcGetSupportedArchs", capabilities.data());
    return std::ranges::find(capabilities, capability) != capabilities.end();
  }

  std::string read(Program program, const char* size_function, const char* function) const {
    std::size_t size = 0;
    call(size_function, program, &size);
    std::string text(size, '\0');
    if (size > 0) call(function, program, text.data());
    return text;
  }
};

template <int kMajor>
void* release() {
  static void* const library = open_library(kMajor);
  return library;
}

void* chosen_release() {
  static void* const library = open_at(variable("INGOT_NVRTC"));
  return library;
}

// Each opens one, or gives null. A driver for CUDA 12 cannot load what release 13 compiles.
std::vector<void* (*)()> releases_in_order() {
  if (!variable("INGOT_NVRTC").empty()) return {chosen_release};
  if (driver_release() == 12) return {release<12>, release<13>};
  return {release<13>, release<12>};
}

Nvrtc find_nvrtc(int capability) {
  for (const auto open : releases_in_order()) {
    const Nvrtc nvrtc = {open()};
    if (nvrtc.library != nullptr && nvrtc.compiles_for(capability)) return nvrtc;
  }
  return {};
}

std::string why_no_nvrtc(int capability) {
  constexpr int kOldestInThirteen = 75;
  const char* wanted = capability < kOldestInThirteen ? "release 12" : "the latest release";
  for (const auto open : releases_in_order()) {
    if (open() == nullptr) continue;
    const auto [major, minor] = Nvrtc{open()}.version();
    return fmt::format("NVRTC {}.{} cannot compile for sm_{}; install {} of it", major, minor, capability,
                       wanted);
  }
  if (const std::string chosen = variable("INGOT_NVRTC"); !chosen.empty())
    return fmt::format("INGOT_NVRTC is '{}', which cannot be opened; set it to the path of libnvrtc.so",
                       chosen);
  return "NVRTC, which compiles GPU kernels, was not found; install a CUDA toolkit or `pip install "
         "nvidia-cuda-nvrtc-cu12`, or set INGOT_NVRTC to the library's path";
}

std::vector<std::string> flags_for(const Target& target, std::pair<int, int> release) {
  std::vector<std::string> flags = {
      fmt::format("-arch=sm_{}{}", target.capability, target.has_wgmma ? "a" : ""), "-std=c++20",
      "-default-device", fmt::format("-DINGOT_OVERLAP={}", target.can_overlap ? 1 : 0),
      "-Xptxas=-warn-spills",
      // Generated code has unused names and redundant comparisons by nature.
      "-diag-suppress=111,128,177,186,514,550"};
  // It would keep a second copy of each kernel in the driver's cache.
  constexpr std::pair kFirstWithCache(12, 9);
  if (release >= kFirstWithCache) flags.emplace_back("-no-cache");
  return flags;
}

std::string run_nvrtc(const Target& target, const std::string& source, std::string* warnings) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const KernelHeader& header : kernel_headers()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  const Nvrtc nvrtc = find_nvrtc(target.capability);
  const std::vector<std::string> flags = flags_for(target, nvrtc.version());
  std::vector<const char*> arguments;
  for (const std::string& flag : flags) arguments.push_back(flag.c_str());

  Nvrtc::Program program = nullptr;
  nvrtc.call("nvrtcCreateProgram", &program, source.c_str(), "entry.cu", static_cast<int>(names.size()),
             texts.data(), names.data());
  const auto destroy = [&](Nvrtc::Program* made) { nvrtc.call("nvrtcDestroyProgram", made); };
  const std::unique_ptr<Nvrtc::Program, decltype(destroy)> guard(&program, destroy);
  const int status =
      nvrtc.call("nvrtcCompileProgram", program, static_cast<int>(arguments.size()), arguments.data());
  std::string log = nvrtc.read(program, "nvrtcGetProgramLogSize", "nvrtcGetProgramLog");
  if (!log.empty()) log.pop_back();  // Its terminator.

  constexpr int kInvalidOption = 5;
  if (status == kInvalidOption)
    fail(Code::no_device, "this NVRTC cannot compile for {}; install a newer one: {}", target.name, log);
  if (status != 0)
    fail(Code::internal, "internal error: a generated kernel does not compile; please report this\n{}\n{}",
         log, source);
  if (warnings != nullptr) *warnings = log;
  return nvrtc.read(program, "nvrtcGetCUBINSize", "nvrtcGetCUBIN");
}

}  // namespace

bool compiler_available(std::string* reason, const std::string& target) {
  const int capability = Target::parse(target).capability;
  const bool found = find_nvrtc(capability).library != nullptr;
  if (!found && reason != nullptr) *reason = why_no_nvrtc(capability);
  return found;
}

std::pair<int, int> compiler_release(const std::string& target) {
  return find_nvrtc(Target::parse(target).capability).version();
}

std::string compiler_advice(const std::string& name) {
  Target target = Target::parse(name);
  if (!target.has_fp8()) return {};
  target.nvrtc = compiler_release(name);
  if (target.compiles_all_bytes()) return {};
  return fmt::format(
      "NVRTC {}.{} cannot compile the FP8 kernels of {}, nor all its fastest INT8 ones; install 12.4 or "
      "later",
      target.nvrtc.first, target.nvrtc.second, name);
}

KernelCompiler::KernelCompiler(Target target, const std::filesystem::path& cache_folder)
    : target_(std::move(target)), cache_(cache_folder, "kernels") {
  if (std::string reason; !compiler_available(&reason, target_.name)) throw Error(Code::no_device, reason);
  const auto [major, minor] = find_nvrtc(target_.capability).version();
  environment_ = fmt::format("{}.{} {}", major, minor, join(flags_for(target_, {major, minor})));
  for (const KernelHeader& header : kernel_headers()) environment_ += header.text;
  environment_ = digest(environment_);
}

std::string KernelCompiler::key_of(const std::string& source) const { return digest(environment_ + source); }

std::string KernelCompiler::compile(const std::string& source, std::string* warnings) const {
  const std::string key = key_of(source);
  if (std::optional<std::string> cached = cache_.find(key)) return std::move(*cached);

  std::string cubin = run_nvrtc(target_, source, warnings);
  if (has_lost_copy_policy(cubin))
    cubin = run_nvrtc(target_, "#define INGOT_NO_COPY_POLICY\n" + source, warnings);
  cache_.keep(key, cubin);
  return cubin;
}

}  // namespace ingot::cuda
