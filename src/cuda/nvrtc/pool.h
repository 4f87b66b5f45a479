#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>

#include "cuda/nvrtc/library.h"

namespace ingot::cuda {

// A process of the worker program, with an NVRTC of its own. It ends with this object.
class NvrtcWorker {
 public:
  NvrtcWorker(const std::filesystem::path& program, const Nvrtc& nvrtc);
  NvrtcWorker(const NvrtcWorker&) = delete;
  NvrtcWorker& operator=(const NvrtcWorker&) = delete;
  ~NvrtcWorker();

  // Nothing if it has not started, or has died.
  std::optional<Nvrtc::Outcome> compile(const Nvrtc::Job& job) const;

 private:
  int socket_ = -1;
  int process_ = 0;
};

// Compiles for any number of threads. Within a process NVRTC parses one kernel at a time, and that is a fifth
// of its work. So a few threads use it here, and each further one gets a worker.
class NvrtcPool {
 public:
  static constexpr int kThreadsOfOneNvrtc = 4;
  static constexpr int kMostWorkers = 28;  // Each takes about 100 MB.

  NvrtcPool(Nvrtc nvrtc, std::filesystem::path worker_program, int most_threads_here = kThreadsOfOneNvrtc);

  Nvrtc::Outcome compile(const Nvrtc::Job& job);

 private:
  // Takes a place, and says whether it is in this process.
  bool enter_here();
  void leave_here();
  std::optional<Nvrtc::Outcome> compile_in_worker(const Nvrtc::Job& job);

  const Nvrtc nvrtc_;
  const std::filesystem::path worker_program_;
  std::mutex mutex_;
  int free_places_here_;
  int free_places_in_workers_ = kMostWorkers;
  bool workers_fail_ = false;
  std::vector<std::unique_ptr<NvrtcWorker>> idle_;
};

}  // namespace ingot::cuda
