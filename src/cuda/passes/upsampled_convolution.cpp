// A picture whose pixels were each repeated 2x2 times has only four different ones under a 3x3 filter. So the
// convolution runs on the small picture, with 2x2 filters whose taps are sums of the true ones, one for each
// place in a repeated pixel. That is 4/9 of the work. A gather then deals the results out.
#include <optional>
#include <vector>

#include "base/dtype.h"
#include "cuda/passes/passes.h"
#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/ops/map.h"
#include "ir/ops/sources.h"
#include "passes/match/patterns.h"
#include "passes/rewrite.h"

namespace ingot::cuda {
namespace {

// Whether it is half of each position along `axis`.
bool halves_positions(Value index, int axis) {
  const ViewChain chain(index);
  const std::optional<Layout> layout = chain.apply(Layout::dense(chain.root.shape()));
  if (!layout || layout->offset != 0 || layout->strides[axis] != 1 ||
      product(chain.root.shape()) != index.dim(axis))
    return false;
  for (int other = 0; other < index.rank(); ++other) {
    if (other != axis && varies_along(index, other)) return false;
  }
  if (chain.root.is_constant()) {
    const std::vector<double> positions = evaluate_constant(chain.root).reals();
    for (std::int64_t i = 0; i < std::ssize(positions); ++i) {
      if (static_cast<std::int64_t>(positions[i]) != i / 2) return false;
    }
    return true;
  }
  const std::optional<Values> quotient = match(chain.root, ScalarOp::div);
  return quotient && producer<Iota>((*quotient)[0]) != nullptr && uniform_value((*quotient)[1]) == 2;
}

// The picture whose pixels this one repeats, if there is one.
Value before_doubling(Value doubled) {
  const auto* map = producer<Map>(doubled);
  const Values& inputs = doubled.node->inputs;
  // The loads of two indices, and then of the pixel.
  if (map == nullptr || inputs.size() != 3 || map->program.code.size() != 3 ||
      map->program.code[2].args != std::vector{0, 1})
    return {};
  if (map->program.code[0].input != 1 || map->program.code[1].input != 2 ||
      map->program.code[2].op != ScalarOp::load)
    return {};
  if (!inputs[0].node->traits.repeats || !halves_positions(inputs[1], 2) || !halves_positions(inputs[2], 3))
    return {};
  const Value table = inputs[0].node->inputs[0];
  const Dims small{doubled.dim(0), doubled.dim(1), table.dim(4), table.dim(5)};
  const bool is_doubled = table.shape() == Dims{small[0], small[1], 1, 1, small[2], small[3]} &&
                          doubled.dim(2) == 2 * small[2] && doubled.dim(3) == 2 * small[3];
  return is_doubled ? reshape(table, small) : Value();
}

// Three taps along `axis` as two: for odd positions, and then for even ones. Those become a new first axis.
Value taps_by_parity(Value filters, int axis) {
  const auto tap = [&](int i) { return slice(filters, axis, i, 1); };
  const Value odd = concat({tap(0) + tap(1), tap(2)}, axis);
  const Value even = concat({tap(0), tap(1) + tap(2)}, axis);
  return concat({unsqueeze(odd, 0), unsqueeze(even, 0)}, 0);
}

// With fewer channels the gather costs what is saved. With fewer pixels, so do the larger filters.
bool gains_from_small_picture(Value small) {
  constexpr std::int64_t kFewestChannels = 128;
  constexpr std::int64_t kFewestPixels = 512;
  return small.dim(1).typical() >= kFewestChannels &&
         (small.dim(0) * small.dim(2) * small.dim(3)).typical() >= kFewestPixels;
}

}  // namespace

Value convolve_before_doubling(const Conv& op, Value x, Value filters) {
  const Window& window = op.window;
  const bool is_plain = op.groups == 1 && window.size == Sizes{3, 3} && window.stride == Sizes{1, 1} &&
                        window.dilation == Sizes{1, 1} && window.pad_begin == Dims{1, 1} &&
                        window.pad_end == Dims{1, 1};
  if (!is_plain || !filters.is_constant() || size_of(x.dtype()) == 1 ||
      arithmetic_type(x.dtype()) != DType::f32)
    return {};
  const Value small = before_doubling(x);
  if (!small || !gains_from_small_picture(small)) return {};

  const Dim& count = filters.dim(0);
  const Value summed = cast(taps_by_parity(taps_by_parity(widened(filters), -1), -2), filters.dtype());
  Window halved = window;
  halved.size = {2, 2};
  // Position p of the result is at (p + 1) / 2 here, among the filters (p + 1) % 2.
  const Value sums = conv(small, reshape(summed, {4 * count, filters.dim(1), 2, 2}), halved);
  const Dims shape{x.dim(0), count, x.dim(2), x.dim(3)};
  const auto shifted = [&](int axis) { return coordinate(x.graph(), shape, axis, DType::i32) + 1; };
  const auto parity = [&](int axis) {
    return binary(ScalarOp::rem, shifted(axis), scalar(x.graph(), DType::i32, 2));
  };
  return gather(reshape(sums, {x.dim(0), 2, 2, count, sums.dim(2), sums.dim(3)}),
                {0, parity(2), parity(3), 1, shifted(2) / 2, shifted(3) / 2}, shape);
}

}  // namespace ingot::cuda
