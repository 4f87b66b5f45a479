#include <cmath>

#include "ir/ops/ordered.h"
#include "kernel_test.h"

namespace ingot::testing {
namespace {

INGOT_KERNEL_SUITE(Suppression, machines());

// Scores have many ties, both zeros, and NaNs. The larger the boxes, the more candidates are visited.
void expect_like_reference(Case& c, const Suppress& op, const std::vector<double>& thresholds,
                           const Dims& shape, bool shares_boxes, double side) {
  const Value noise = c.input(shape);
  const Value scores = where(greater(noise, 2.5), NAN, unary(ScalarOp::ceil, noise * 16));
  const Value low = c.input({c.coin() ? shape[0] : 1, shape[1], shares_boxes ? 1 : shape[2], 2});
  EXPECT_TRUE(c.matches({c.graph().emit(
      op, {scores, concat({low + side, low}, 3), c.input(Array::from_reals(DType::f32, {2}, thresholds))})}));
}

TEST_P(Suppression, AnySettings) {
  for_seeds(18, [](Case& c) {
    Suppress op;
    op.most = c.one_of<std::int64_t>({1, 100, 300, 1100});
    op.background = c.between(-1, 1);
    const std::vector<double> thresholds = {c.one_of<double>({-INFINITY, 0, 30, 100}),
                                            c.one_of<double>({0, 0.3, 0.65})};
    op.across_classes = c.coin();
    const Dims shape = {c.maybe_symbol(c.between(1, 3)),
                        c.maybe_symbol(c.one_of<std::int64_t>({1, 33, 1024, 1500})),
                        c.maybe_symbol(c.between(1, 3))};
    expect_like_reference(c, op, thresholds, shape, c.coin(), c.one_of<double>({0, 1, 8}));
  });
}

TEST_P(Suppression, ManyRoundsOfCandidates) {
  for_seeds(1, [](Case& c) {
    Suppress op;
    op.most = 300;
    expect_like_reference(c, op, {-INFINITY, 0.5}, {2, 4000, 3}, true, 4);
  });
}

TEST_P(Suppression, NoBoxes) {
  for_seeds(1, [](Case& c) { expect_like_reference(c, Suppress(), {0, 0}, {2, c.symbol(0), 3}, true, 1); });
}

}  // namespace
}  // namespace ingot::testing
