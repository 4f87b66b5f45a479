#pragma once

#include <utility>

#include "base/text.h"
#include "ingot/error.h"

namespace ingot {

[[noreturn]] void throw_error(Code code, fmt::string_view pattern, fmt::format_args arguments);
[[noreturn]] void throw_broken_invariant(const char* condition, const char* file, int line);
// For the public functions, in place of std::bad_alloc. It allocates nothing.
[[noreturn]] void fail_for_host_memory();

template <class... Arguments>
[[noreturn]] void fail(Code code, fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  throw_error(code, pattern, fmt::make_format_args(arguments...));
}

}  // namespace ingot

// For Ingot's own invariants, in every build type. What a user can get wrong goes through fail().
#define INGOT_ASSERT(...) \
  ((__VA_ARGS__) ? void() : ::ingot::throw_broken_invariant(#__VA_ARGS__, __FILE_NAME__, __LINE__))

// The whole path would put the checkout's folder into the objects, which ccache could then not share.
#ifndef __FILE_NAME__
#define __FILE_NAME__ __FILE__
#endif
