#include "base/error.h"
#include "ir/text/parse.h"
#include "support/testing.h"

namespace ingot::testing {
namespace {

std::string printed_again(std::string_view text) {
  Graph graph;
  parse_graph(text, graph, Array::zeros);
  return to_string(graph);
}

std::string error_of(std::string_view text) {
  try {
    return printed_again(text);
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(Text, SizesAreReadAsTheyArePrinted) {
  for (const char* size : {"2*n*m - 1", "-n + 7", "div(n + 1, 2)", "min(n, 3)", "(3 < n)", "(n == 2)",
                           "floor(f32(real_mul(real(n), 0.7)))"}) {
    const std::string once = printed_again(fmt::format("%x: f32[{}] = input return %x", size));
    EXPECT_EQ(printed_again(once), once);
  }
}

TEST(Text, OperationsAreReadAsTheyArePrinted) {
  constexpr std::string_view kText = R"(%0: f32[n, 8, 6, 6] = input
%1: f32[n, 16] = input
%2: f32[4, 8, 3, 3] = constant 'filters'
%3: f32[n, 4, 3, 3] = conv(%0, %2) size=[3, 3] stride=[2, 2] dilation=[1, 1] pads=[1, 1][0, 0] groups=1
%4: f32[n, 4, 2, 2] = pool(%3) max size=[2, 2] stride=[1, 1] dilation=[1, 1] pads=[0, 0][0, 0]
%5: f32[n, 4, 1, 1], %6: f32[n, 4, 1, 1] = group_moments(%4) groups=2 epsilon=1e-05
%7: f32[n, 16] = softmax(%1) axis=1
%8: f32[n, 8] = slice(%7) axis=1 start=15 size=8 step=-2
%9: i64[n, 3] = top_k(%8) 3 descending
%10: f32[n, 1] = map(%1) [n, 16] rows=[1] {$0: f32 = load 0; $1: f32 = -inf; $2: f32 = max $0 $1; $3: f32 = reduce_sum $2} store $3 as f32 per row
return %5 %6 %9 %10
)";
  EXPECT_EQ(printed_again(kText), kText);
}

TEST(Text, BranchesAndLoopsAreReadAsTheyArePrinted) {
  constexpr std::string_view kText = R"(%0: i64[1] = input
%1: f32[n, 2] = input
read_dims(%0) [count]
%2: f32[rows, 2] = if(%1) count binds=[rows] {
%0: f32[n, 2] = input
%1: f32[2*n, 2] = concat(%0, %0) axis=0
return %1
} else {
%0: f32[n, 2] = input
return %0
}
%3: f32[rows, 2] = loop(%2) i < count carried=1 {
%0: f32[rows, 2] = input
%1: f32[rows, 2] = softmax(%0) axis=1
return %1
}
return %3
)";
  EXPECT_EQ(printed_again(kText), kText);
}

TEST(Text, AnErrorNamesItsLine) {
  const std::string start = "// A comment.\n%x: f32[2, 3] = input\n";
  EXPECT_EQ(error_of(start + "%y: f32[2, 3] = softmax(%z) axis=1"),
            "line 3: expected a value that is defined before ') axis=1'");
  EXPECT_EQ(error_of(start + "%y: f32[2, 3] = transpose(%x) [1, 0]"),
            "line 3: expected the type f32[3, 2] before ''");
  EXPECT_EQ(error_of(start + "%y: f32[2, 3] = softmax(%x) 1"), "line 3: expected 'axis' before '1'");
}

}  // namespace
}  // namespace ingot::testing
