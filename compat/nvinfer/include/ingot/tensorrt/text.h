// The string that passes between a program and the library.
#pragma once

#include <string>
#include <utility>

#if defined(_GLIBCXX_USE_CXX11_ABI) && !_GLIBCXX_USE_CXX11_ABI
#include <ext/vstring.h>
#define INGOT_HAS_OLD_STRING
#endif

namespace ingot {
namespace trt {

// Under _GLIBCXX_USE_CXX11_ABI=0, std::string has another name and layout than the library's. libstdc++ has
// the newer layout there too, as __sso_string. So this class is the same to the linker and in memory for
// both.
#ifdef INGOT_HAS_OLD_STRING
using TextBase = __gnu_cxx::__sso_string;
#else
using TextBase = std::string;
#endif

class Text : public TextBase {
 public:
  using TextBase::TextBase;
  Text() = default;
  Text(TextBase text) : TextBase(std::move(text)) {}
#ifdef INGOT_HAS_OLD_STRING
  Text(const std::string& text) : TextBase(text.data(), text.size()) {}
#endif
};

inline Text text_of(long long number) { return std::to_string(number); }

}  // namespace trt
}  // namespace ingot
