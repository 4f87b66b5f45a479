#include "cuda/nvrtc/search.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <glob.h>
#include <link.h>

#include <cstdlib>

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

void* open_library(int major) {
  const std::string name = fmt::format("libnvrtc.so.{}", major);
  if (void* library = dlopen(name.c_str(), RTLD_NOW)) return library;
  for (const std::string& folder : folders_to_search()) {
    for (const std::string& path : matching(fmt::format("{}/{}", folder, name))) {
      if (void* library = Nvrtc::open(path).library) return library;
    }
  }
  return nullptr;
}

template <int kMajor>
void* release() {
  static void* const library = open_library(kMajor);
  return library;
}

void* chosen_release() {
  static void* const library = Nvrtc::open(variable("INGOT_NVRTC")).library;
  return library;
}

// Each opens one, or gives null. A driver for CUDA 12 cannot load what release 13 compiles.
std::vector<void* (*)()> releases_in_order() {
  if (!variable("INGOT_NVRTC").empty()) return {chosen_release};
  if (driver_release() == 12) return {release<12>, release<13>};
  return {release<13>, release<12>};
}

}  // namespace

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

std::filesystem::path nvrtc_worker_program() {
  const std::string folder = own_folder();
  return folder.empty() ? folder : folder + "/ingot-nvrtc-worker";
}

}  // namespace ingot::cuda
