#include "files/labels.h"

#include <algorithm>

#include "base/error.h"
#include "notation/notation.h"

namespace ingot::cli {

std::vector<std::string> read_labels(std::span<const std::byte> bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (text.find('\0') != std::string::npos)
    fail(Code::bad_argument, "it is UTF-16, or not text; save the labels as UTF-8");
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  std::ranges::replace(text, '\r', '\n');

  std::vector<std::string> labels;
  for (const std::string& line : notation::split(text, '\n')) {
    if (std::string label = notation::trimmed(line); !label.empty()) labels.push_back(std::move(label));
  }
  if (labels.empty()) fail(Code::bad_argument, "it holds no labels; write one on each line");
  return labels;
}

}  // namespace ingot::cli
