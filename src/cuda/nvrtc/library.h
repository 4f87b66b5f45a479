// NVIDIA's compiler, which is opened only when a build needs it.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace ingot::cuda {

struct Nvrtc {
  struct Job {
    std::string source;
    std::vector<std::string> flags;
    std::vector<std::string> header_names;
    std::vector<std::string> header_texts;
  };

  struct Outcome {
    int status = 0;  // An nvrtcResult.
    std::string log;
    std::string cubin;
  };

  void* library = nullptr;  // Null if it could not be opened.

  static Nvrtc open(const std::string& path);

  std::string path() const;
  std::pair<int, int> version() const;
  bool compiles_for(int capability) const;
  Outcome compile(const Job& job) const;
};

}  // namespace ingot::cuda
