#include "files/labels.h"

#include <algorithm>

#include "notation/notation.h"
#include "support/text.h"

namespace ingot::cli {

std::vector<std::string> read_labels(std::string_view bytes) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text(bytes);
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
