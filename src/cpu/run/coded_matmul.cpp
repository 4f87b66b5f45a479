#include <algorithm>

#include "cpu/kernels/coded_product.h"
#include "cpu/kernels/rounded_product.h"
#include "cpu/run/blocking.h"
#include "cpu/run/epilogue.h"
#include "cpu/run/kernels.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

// A strip's decoded weights of this depth stay in the first-level cache.
constexpr int64_t kDecodedDepth = 128;

CodedPanels weights_from(const Call& call, const CodedMatMulConfig& config, int64_t column) {
  const int64_t depth = call[config.depth];
  const int64_t words = ceil_div(depth * config.bits, 32);
  const int64_t parameters = ceil_div(depth, config.block) * kPanelWidth;
  const bool has_one_zero = config.has_one_zero != 0;
  return {.codes = panels_at({call.pointer(config.codes), words * kPanelWidth}, column),
          .scales = panels_at({call.pointer(config.scales), parameters}, column),
          .zeros = panels_at({call.pointer(config.zeros), has_one_zero ? 0 : parameters}, column),
          .zero_row_stride = has_one_zero ? 0 : kPanelWidth,
          .bits = config.bits,
          .block = config.block};
}

void multiply_decoded(const Product& product, const CodedPanels& weights, float* decoded) {
  const Split slices = Split::at_most(product.depth, kDecodedDepth, kPanelWidth);
  Product slice = product;
  for (int64_t i = 0; i < slices.parts(); ++i) {
    const Range depth = slices[i];
    decode_panels(weights, panels_in(product.columns), depth.first, depth.size, decoded);
    slice.depth = depth.size;
    slice.left.offset = depth.first;
    slice.right = {decoded, depth.size * kPanelWidth};
    slice.destination = i == slices.parts() - 1 ? product.destination : product.destination.unfinished();
    slice.accumulates = i > 0;
    multiply(slice);
  }
}

// Each thread rounds a block of rows for itself, and then takes as many strips with it as it can.
void run_rounded(const Call& call, const CodedMatMulConfig& config) {
  constexpr int64_t kMostRoundedBytes = 128 << 10;
  constexpr int64_t kMostRoundedRows = 16 * kRowUnit;
  const int64_t rows = call[config.rows];
  const int64_t depth = call[config.depth];
  const int64_t runs = depth / RoundedRun::kLength;
  const int64_t fitting = kMostRoundedBytes / (runs * static_cast<int64_t>(sizeof(RoundedRun)));
  const Grid grid{Split::at_most(rows, std::clamp(fitting, kRowUnit, kMostRoundedRows), kRowUnit),
                  strips_of(call[config.columns])};

  call.team().run(grid.tasks(), (rows + 4) * depth / 4 * panels_in(call[config.columns]), [&](Tasks& tasks) {
    Scratch scratch;
    auto* rounded = scratch.take<RoundedRun>(grid.blocks.longest() * runs);
    Epilogue epilogue(call, config.epilogue, scratch, grid.largest());
    int64_t first_rounded = -1;
    while (const auto task = tasks.next()) {
      const Range block = grid.block_of(*task);
      const Range strip = grid.strip_of(*task);
      const CodedPanels weights = weights_from(call, config, strip.first);
      for (int64_t row = 0; block.first != first_rounded && row < block.size; ++row)
        round_row(call.at(config.left, {block.first + row}), runs, weights, rounded + row * runs);
      first_rounded = block.first;
      multiply_rounded({.rows = block.size,
                        .columns = strip.size,
                        .depth = depth,
                        .destination = epilogue.destination(block.first, strip.first)},
                       rounded, weights);
      epilogue.complete(block, strip);
    }
  });
}

}  // namespace

void run_coded_matmul(const Call& call) {
  const auto& config = call.config<CodedMatMulConfig>();
  const int64_t rows = call[config.rows];
  const int64_t depth = call[config.depth];
  const bool has_whole_runs = depth % RoundedRun::kLength == 0 && config.block % RoundedRun::kLength == 0;
  if (config.rounds_input != 0 && has_whole_runs && has_rounded_product(config.bits))
    return run_rounded(call, config);
  const int64_t columns = call[config.columns];
  const int64_t left_stride = call[config.left.strides[0]];
  const Grid grid = grid_for({rows, columns, depth}, call.team().threads());

  call.team().run(grid.tasks(), (rows + 4) * (depth + 4) * panels_in(columns), [&](Tasks& tasks) {
    Scratch scratch;
    Epilogue epilogue(call, config.epilogue, scratch, grid.largest());
    auto* decoded = scratch.take<float>(kDecodedDepth * kStripWidth);
    while (const auto task = tasks.next()) {
      const Range block = grid.block_of(*task);
      const Range strip = grid.strip_of(*task);
      const Product product{.rows = block.size,
                            .columns = strip.size,
                            .depth = depth,
                            .left = {.data = call.pointer(config.left.address) + block.first * left_stride,
                                     .stride = left_stride},
                            .destination = epilogue.destination(block.first, strip.first)};
      if (block.size <= kMostRowsForCodes) {
        multiply_by_codes(product, weights_from(call, config, strip.first));
      } else {
        multiply_decoded(product, weights_from(call, config, strip.first), decoded);
      }
      epilogue.complete(block, strip);
    }
  });
}

}  // namespace ingot::cpu
