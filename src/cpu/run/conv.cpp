// A direct convolution is a matrix product whose left-hand rows are found through a table of addresses.
#include "cpu/run/blocking.h"
#include "cpu/run/epilogue.h"
#include "cpu/run/kernels.h"
#include "cpu/run/window_table.h"

namespace ingot::cpu {

using std::int64_t;

void run_conv(const Call& call) {
  const auto& conv = call.config<ConvConfig>();
  const Geometry geometry(call, conv.window);
  const int64_t pixels = geometry.output_pixels();
  const int64_t depth = geometry.taps() * conv.channels;
  const int64_t panel_stride = depth * kPanelWidth;

  // A block's tasks go through the groups, and within each through its strips.
  const ProductShape shape{pixels,      conv.filters,
                           depth,       int64_t{conv.groups} * conv.channels,
                           conv.groups, static_cast<DType>(conv.operands)};
  const Grid grid = grid_for(shape, call.team().threads());
  const bool stays_cached = keeps_block_cached(shape, grid);
  const int64_t strips = grid.strips.parts();
  const auto group_of = [&](int64_t task) { return task / strips % conv.groups; };
  const auto weights_of = [&](int64_t task) {
    const float* group = call.pointer(conv.weights) + group_of(task) * panels_in(conv.filters) * panel_stride;
    return panels_at({group, panel_stride}, grid.strip_of(task).first);
  };

  const int64_t work = (pixels + 2) * (conv.groups * depth + 4) * panels_in(conv.filters);
  call.team().run(conv.groups * grid.tasks(), work, [&](Tasks& tasks) {
    Scratch scratch;
    Epilogue epilogue(call, conv.epilogue, scratch, grid.largest());
    WindowTable table(geometry, conv, grid.blocks.longest(), scratch);
    int64_t last_rows = -1;
    while (const auto task = tasks.next()) {
      const bool is_cached = stays_cached && *task / strips == last_rows;
      last_rows = *task / strips;
      const Range block = grid.blocks[*task / (conv.groups * strips)];
      const int64_t group = group_of(*task);
      const Range strip = grid.strip_of(*task);
      const Range filters{group * conv.filters + strip.first, strip.size};
      multiply_in_slices({.rows = block.size,
                          .columns = strip.size,
                          .taps = table.taps(),
                          .depth = table.depth(),
                          .operands = static_cast<DType>(conv.operands),
                          .left = {.table = table.find(block),
                                   .stride = geometry.x.stride * geometry.x.input_stride,
                                   .offset = group * conv.channels,
                                   .is_cached = is_cached},
                          .right = weights_of(*task),
                          .destination = epilogue.destination(block.first, filters.first),
                          .upcoming = weights_of(*task + 1),
                          .upcoming_panels = panels_in(grid.strip_of(*task + 1).size)});
      epilogue.complete(block, filters);
    }
  });
}

}  // namespace ingot::cpu
