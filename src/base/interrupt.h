// Where long work gives the thread's InterruptScope its turn.
#pragma once

namespace ingot {

struct Interrupts {
  // For work that must first let go of something.
  static bool are_due();
  // Calls the scope's function if that is due, and so may throw anything.
  static void check();
};

}  // namespace ingot
