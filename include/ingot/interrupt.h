#pragma once

#include <functional>

#include "ingot/export.h"

namespace ingot {

// While one lives, the long calls of its thread call `check` about ten times a second: builds, loops, and
// runs on the CPU, between their steps. It may throw, which ends the call with that exception, and leaves
// engines and contexts usable. A short call never reaches it. This is how Ctrl-C works from Python.
class INGOT_API InterruptScope {
 public:
  explicit InterruptScope(std::function<void()> check);
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
  ~InterruptScope();

 private:
  friend struct Interrupts;
  std::function<void()> check_;
  InterruptScope* outer_;
  double due_ = 0;
};

}  // namespace ingot
