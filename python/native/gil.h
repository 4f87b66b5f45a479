// Letting go of the GIL and taking it again, also while Python exits.
#pragma once

#include <Python.h>
#include <cxxabi.h>

#include <optional>
#include <type_traits>

#include "ingot/interrupt.h"

namespace ingot::python {

// Python ends a daemon thread that asks for the GIL during its exit by unwinding the thread's stack, which
// C++ answers with an abort. Such a thread stops here instead, until the process ends.
[[noreturn]] void park_thread();

// Python's exit waits a moment for these to end, since it goes on to destroy what the library's code uses.
class GilReleased {
 public:
  GilReleased();
  GilReleased(const GilReleased&) = delete;
  GilReleased& operator=(const GilReleased&) = delete;
  ~GilReleased();

 private:
  InterruptScope interruptible_;
  PyThreadState* thread_;
};

template <class Work>
auto without_gil(const Work& work) {
  const GilReleased released;
  return work();
}

// From any thread, whether it holds the GIL or not.
template <class Work>
auto with_gil(const Work& work) {
  struct Held {
    PyGILState_STATE before = PyGILState_Ensure();
    ~Held() { PyGILState_Release(before); }
  };
  std::optional<Held> held;
  try {
    held.emplace();
    return work();
  } catch (abi::__forced_unwind&) {
    park_thread();
  }
}

// Once, as the module is imported.
void prepare_for_exit();

}  // namespace ingot::python
