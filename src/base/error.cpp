#include "base/error.h"

#include "ingot/text.h"

namespace ingot {
namespace {

// Its copies share the message.
const Error kHostIsFull(Code::out_of_memory, "the host is out of memory; use smaller inputs, or free some");

}  // namespace

void fail_for_host_memory() { throw Error(kHostIsFull); }

void throw_error(Code code, fmt::string_view pattern, fmt::format_args arguments) {
  throw Error(code, printable_lines(fmt::vformat(pattern, arguments)));
}

void throw_broken_invariant(const char* condition, const char* file, int line) {
  fail(Code::internal, "internal error: {} does not hold at {}:{}; please report this, with the model",
       condition, file, line);
}

}  // namespace ingot
