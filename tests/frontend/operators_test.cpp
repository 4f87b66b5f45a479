// docs/reference/operators.md is made from the table of operators. INGOT_UPDATE_DOCS=1 makes this test write
// it.
#include "frontend/onnx/operators.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>

namespace ingot::onnx {
namespace {

constexpr std::string_view kIntroduction = R"(# Operators

<!-- Generated from src/frontend/onnx/ops by `INGOT_UPDATE_DOCS=1 build/bin/frontend_test`. -->

Ingot takes ONNX opsets {} to {}. Each operator below runs on both devices, in all its numeric types and with all
its attributes, except as noted. An attribute, input or output that Ingot does not honour is an error that names the
node. [onnx.md](onnx.md) has what holds for whole models.

Not supported: the operators on strings, ImageDecoder, DequantizePacked, the training operators and `ai.onnx.ml`.
)";

std::string wrapped(const std::vector<std::string>& words) {
  constexpr std::size_t kWidth = 116;
  std::string text;
  std::size_t line_start = 0;
  for (const std::string& word : words) {
    if (!text.empty()) text += text.size() - line_start + word.size() > kWidth ? ",\n" : ", ";
    if (text.ends_with('\n')) line_start = text.size();
    text += word;
  }
  return text + ".\n";
}

std::string page() {
  std::map<std::string_view, std::vector<const Operator*>> domains;
  for (const auto& [name, entry] : all_operators()) {
    const std::size_t dot = name.rfind('.');
    domains[dot == std::string_view::npos ? "" : name.substr(0, dot)].push_back(&entry);
  }
  constexpr int kOldestOpset = 6;
  std::string text = fmt::format(fmt::runtime(kIntroduction), kOldestOpset, kNewestOpset);
  for (const auto& [domain, operators] : domains) {
    std::vector<std::string> names;
    std::string notes;
    for (const Operator* entry : operators) {
      names.emplace_back(entry->name.substr(domain.empty() ? 0 : domain.size() + 1));
      if (!entry->note.empty()) notes += fmt::format("| {} | {} |\n", names.back(), entry->note);
    }
    text +=
        fmt::format("\n## {} ({})\n\n{}", domain.empty() ? "ai.onnx" : domain, names.size(), wrapped(names));
    if (!notes.empty()) text += "\n| Operator | Note |\n|---|---|\n" + notes;
  }
  return text;
}

TEST(Operators, AreAllInTheDocs) {
  if (std::getenv("INGOT_UPDATE_DOCS") != nullptr) std::ofstream(INGOT_OPERATORS_PAGE) << page();
  std::ostringstream written;
  written << std::ifstream(INGOT_OPERATORS_PAGE).rdbuf();
  EXPECT_EQ(written.str(), page());
}

}  // namespace
}  // namespace ingot::onnx
