#include "base/error.h"

#include <string_view>

namespace ingot {

void throw_error(Code code, fmt::string_view pattern, fmt::format_args arguments) {
  throw Error(code, fmt::vformat(pattern, arguments));
}

void throw_broken_invariant(const char* condition, const char* file, int line) {
  const std::string_view path = file;
  const size_t root = path.rfind("src/");
  fail(Code::internal, "internal error: {} does not hold at {}:{}; please report this, with the model",
       condition, root == std::string_view::npos ? path : path.substr(root), line);
}

}  // namespace ingot
