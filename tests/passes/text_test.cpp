// Each file in text/ holds a graph, a line "==> TARGET PASS...", and the graph that those passes make of it.
// INGOT_UPDATE_TEXTS=1 writes what they make into the files.
#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "cpu/compile/backend.h"
#include "cuda/backend.h"
#include "lower/compile.h"
#include "pass_test.h"

namespace ingot::testing {
namespace {

constexpr std::string_view kArrow = "==> ";

std::vector<std::string> text_names() {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator(INGOT_PASS_TEXTS))
    names.push_back(file.path().stem());
  return names;
}

// A GPU's passes run with FP16.
void run_passes(Graph& graph, const std::string& target_and_passes) {
  std::istringstream words(target_and_passes);
  std::string word;
  words >> word;
  const CompileOptions options{.precision = word == "cpu" ? DType::f32 : DType::f16};
  const std::unique_ptr<Backend> backend =
      word == "cpu" ? cpu::make_backend(options.precision)
                    : cuda::make_backend({.target = word, .precision = options.precision});
  Reasons reasons;
  std::vector<Pass> passes = pipeline(*backend, options, reasons);
  const FusionRules rules{[&](const Node& node) { return backend->fuses_rows(node); },
                          [&](const Node& node) { return backend->has_kernel(node); },
                          [](const FusionOffer&) { return true; }};
  for (const Pass& pass : optional_passes(rules)) passes.push_back(pass);
  while (words >> word) {
    const auto pass = std::ranges::find(passes, word, &Pass::name);
    ASSERT_NE(pass, passes.end()) << "there is no pass " << word;
    pass->run(graph);
  }
}

Arrays random_feed(const Graph& graph) {
  constexpr std::int64_t kEverySymbol = 3;
  const Sizes symbols(graph.symbols().size(), kEverySymbol);
  Random random;
  Arrays feed;
  for (const NamedValue& input : graph.inputs)
    feed.push_back(random_array(random, input.value.dtype(), evaluate(input.value.shape(), symbols)));
  return feed;
}

using PassText = ::testing::TestWithParam<std::string>;

TEST_P(PassText, GivesTheGraphThatFollowsAndKeepsItsValues) {
  const std::string path = fmt::format("{}/{}.ir", INGOT_PASS_TEXTS, GetParam());
  const std::string text = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  const size_t arrow = text.find(kArrow);
  const size_t after = text.find('\n', arrow) + 1;

  Graph graph;
  parse(std::string_view(text).substr(0, arrow), graph);
  const Arrays feed = random_feed(graph);
  const Arrays expected = evaluate(graph, feed);
  run_passes(graph, text.substr(arrow + kArrow.size(), after - arrow - kArrow.size()));
  const bool is_rounded = to_string(graph).find("as f16") != std::string::npos;
  EXPECT_TRUE(are_close(evaluate(graph, feed), expected, is_rounded ? 3e-3 : 1e-5));

  if (std::getenv("INGOT_UPDATE_TEXTS") != nullptr) {
    std::ofstream(path) << text.substr(0, after) << to_string(graph);
  } else {
    EXPECT_EQ(to_string(graph), text.substr(after));
  }
}

INSTANTIATE_TEST_SUITE_P(, PassText, ::testing::ValuesIn(text_names()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace ingot::testing
