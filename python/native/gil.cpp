#include "gil.h"

#include <nanobind/nanobind.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace ingot::python {
namespace {

// A call notices the exit at its next check for interrupts. One that waits for a GPU may never.
constexpr std::chrono::seconds kLongestWaitAtExit{2};

std::atomic<int> threads_in_library = 0;
thread_local int own_calls_in_library = 0;
std::atomic<bool> has_python_ended = false;

void count_calls(int change) {
  own_calls_in_library += change;
  threads_in_library += change;
}

void check_interrupts() {
  if (has_python_ended) park_thread();
  // Python runs its signal handlers on the main thread alone, so no other need wait for the GIL.
  if (gettid() != getpid()) return;
  with_gil([] {
    if (PyErr_CheckSignals() != 0) throw nanobind::python_error();
  });
}

void wait_for_daemons() {
  has_python_ended = true;
  const auto deadline = std::chrono::steady_clock::now() + kLongestWaitAtExit;
  while (threads_in_library > own_calls_in_library && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

void park_thread() {
  count_calls(-own_calls_in_library);
  while (true) pause();
}

GilReleased::GilReleased() : interruptible_(check_interrupts), thread_(PyEval_SaveThread()) {
  count_calls(1);
}

GilReleased::~GilReleased() {
  count_calls(-1);
  try {
    PyEval_RestoreThread(thread_);
  } catch (abi::__forced_unwind&) {
    park_thread();
  }
}

void prepare_for_exit() {
  Py_AtExit(wait_for_daemons);
  pthread_atfork(nullptr, nullptr, [] { threads_in_library = own_calls_in_library; });
}

}  // namespace ingot::python
