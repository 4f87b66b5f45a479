#include "cuda/nvrtc/pool.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "cuda/nvrtc/channel.h"

namespace ingot::cuda {
namespace {

// Returns the process, or 0. It has a group of its own, so that Ctrl-C reaches only the build.
pid_t spawn_with_input(char* const* arguments, int input) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t process = 0;
  const bool has_started =
      posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) == 0 &&
      posix_spawn(&process, arguments[0], &actions, &attributes, arguments, environ) == 0;
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return has_started ? process : 0;
}

}  // namespace

NvrtcWorker::NvrtcWorker(const std::filesystem::path& program, const Nvrtc& nvrtc) {
  std::string name = program;
  std::string library = nvrtc.path();
  std::string version = NvrtcChannel::version();
  char* const arguments[] = {name.data(), version.data(), library.data(), nullptr};
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) return;
  socket_ = ends[0];
  process_ = spawn_with_input(arguments, ends[1]);
  close(ends[1]);
}

NvrtcWorker::~NvrtcWorker() {
  if (socket_ < 0) return;
  shutdown(socket_, SHUT_RDWR);  // The child of a fork may have the socket too.
  close(socket_);
  if (process_ != 0) TEMP_FAILURE_RETRY(waitpid(process_, nullptr, 0));
}

std::optional<Nvrtc::Outcome> NvrtcWorker::compile(const Nvrtc::Job& job) const {
  const NvrtcChannel channel(socket_);
  Nvrtc::Outcome outcome;
  if (process_ != 0 && channel.send(job) && channel.receive(outcome)) return outcome;
  return std::nullopt;
}

NvrtcPool::NvrtcPool(Nvrtc nvrtc, std::filesystem::path worker_program, int most_threads_here)
    : nvrtc_(nvrtc), worker_program_(std::move(worker_program)), free_places_here_(most_threads_here) {}

Nvrtc::Outcome NvrtcPool::compile(const Nvrtc::Job& job) {
  while (!enter_here()) {
    if (std::optional<Nvrtc::Outcome> outcome = compile_in_worker(job)) return std::move(*outcome);
  }
  const auto leave = [](NvrtcPool* pool) { pool->leave_here(); };
  const std::unique_ptr<NvrtcPool, decltype(leave)> place(this, leave);
  return nvrtc_.compile(job);
}

bool NvrtcPool::enter_here() {
  const std::lock_guard lock(mutex_);
  const bool stays = free_places_here_ > 0 || free_places_in_workers_ == 0 || workers_fail_;
  --(stays ? free_places_here_ : free_places_in_workers_);
  return stays;
}

void NvrtcPool::leave_here() {
  const std::lock_guard lock(mutex_);
  ++free_places_here_;
}

std::optional<Nvrtc::Outcome> NvrtcPool::compile_in_worker(const Nvrtc::Job& job) {
  std::unique_ptr<NvrtcWorker> worker;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    worker = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!worker) worker = std::make_unique<NvrtcWorker>(worker_program_, nvrtc_);
  std::optional<Nvrtc::Outcome> outcome = worker->compile(job);

  const std::lock_guard lock(mutex_);
  ++free_places_in_workers_;
  if (outcome) {
    idle_.push_back(std::move(worker));
  } else {
    workers_fail_ = true;
  }
  return outcome;
}

}  // namespace ingot::cuda
