#pragma once

#include "ir/ops/map.h"
#include "ir/ops/sources.h"
#include "ir/ops/views.h"
#include "ir/text/parse.h"
#include "support/testing.h"

namespace ingot::testing {

// With random weights.
inline void parse(std::string_view text, Graph& graph) {
  Random random;
  parse_graph(text, graph,
              [&](DType dtype, const Sizes& shape) { return random_array(random, dtype, shape, 0.3); });
}

// A graph with two symbolic sizes, whose values differ from seed to seed.
class PassTest : public ::testing::TestWithParam<int> {
 protected:
  Value input(const Dims& shape, DType dtype = DType::f32) {
    feed.push_back(random_array(random, dtype, evaluate(shape, sizes)));
    return graph.add_input(fmt::format("input{}", feed.size()), {dtype, shape});
  }
  Value weights(const Sizes& shape) { return constant(graph, random_array(random, DType::f32, shape, 0.3)); }
  Value linear(Value x, std::int64_t columns) {
    return matmul(x, weights({x.dim(-1).value(), columns})) + weights({columns});
  }

  // Runs the passes, checks that the outputs keep their values, and returns the operations that need a
  // kernel.
  std::string after(const Values& outputs, const std::function<void(Graph&)>& passes,
                    double tolerance = 1e-5) {
    for (const Value output : outputs) graph.add_output("output", output);
    const Arrays expected = evaluate(graph, feed);
    passes(graph);
    EXPECT_TRUE(are_close(evaluate(graph, feed), expected, tolerance)) << to_string(graph);

    Graph again;
    parse(to_string(graph), again);
    EXPECT_EQ(to_string(again), to_string(graph));

    std::vector<std::string> names;
    for (const Node* node : graph.nodes()) {
      if (node->constant || node->generated || node->is(Form::view) || node->as<Input>() != nullptr) continue;
      names.push_back(fmt::format("{}{}", node->op->name(), node->as<Fused>() != nullptr ? "+" : ""));
    }
    return join(names, " ");
  }

  Random random{static_cast<std::uint64_t>(GetParam())};
  Graph graph;
  Dim batch = graph.symbols().declare("batch");
  Dim length = graph.symbols().declare("length");
  Sizes sizes{random_integer(random, 1, 3), random_integer(random, 1, 9)};
  Arrays feed;
};

#define INGOT_PASS_SUITE(Suite) \
  using Suite = PassTest;       \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Range(0, 4))

}  // namespace ingot::testing
