// What a test asks of the stand-in, and tells it.
#include <utility>

#include "machine.h"

using namespace stand_in;

// The breaches of the driver's rules since the last call, one on each line.
STAND_IN_API const char* stand_in_take_breaches() {
  static std::string& taken = *new std::string;
  call(__func__, [&](Machine& m) { taken = std::exchange(m.breaches, {}); });
  return taken.c_str();
}

// The calls of a function so far; or "kernels" that have run; or the "allocations" or "objects" that now
// exist.
STAND_IN_API long stand_in_count(const char* name) {
  long count = 0;
  call(__func__, [&](Machine& m) {
    m.counts["allocations"] = std::ssize(m.allocations);
    m.counts["objects"] = std::ssize(m.objects);
    count = m.counts[name];
  });
  return count;
}

STAND_IN_API void stand_in_fail_next(const char* function, int status) {
  call(__func__, [&](Machine& m) { m.failures[function] = static_cast<Status>(status); });
}

// The stream's work does not end until someone waits for it.
STAND_IN_API int stand_in_hold(Handle stream) {
  return call(__func__, [&](Machine& m) { m.stream(stream).progress->is_held = true; });
}

// Whether a kernel has been given that address since this was last asked of it.
STAND_IN_API bool stand_in_take_launched(Address address) {
  bool was_launched = false;
  call(__func__, [&](Machine& m) { was_launched = m.launched_words.erase(address) != 0; });
  return was_launched;
}
