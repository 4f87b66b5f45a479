#include "base/error.h"

#include "base/printable.h"

namespace ingot {

void throw_error(Code code, fmt::string_view pattern, fmt::format_args arguments) {
  throw Error(code, printable_lines(fmt::vformat(pattern, arguments)));
}

void throw_broken_invariant(const char* condition, const char* file, int line) {
  fail(Code::internal, "internal error: {} does not hold at {}:{}; please report this, with the model",
       condition, file, line);
}

}  // namespace ingot
