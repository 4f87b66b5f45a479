#include "base/dtype.h"
#include "cpu/kernels/byte_product.h"
#include "cpu/kernels/copy.h"
#include "cpu/kernels/plain_product.h"
#include "cpu/run/blocking.h"
#include "cpu/run/epilogue.h"
#include "cpu/run/kernels.h"

namespace ingot::cpu {

using std::int64_t;

void run_pack(const Call& call) {
  const auto& pack = call.config<PackConfig>();
  const int depth_axis = pack.shape.count - 2;
  const SizeList batch{pack.shape.first, depth_axis};
  const int64_t depth = call[pack.shape[depth_axis]];
  const int64_t depth_stride = call[pack.matrices.strides[depth_axis]];
  const int64_t column_stride = call[pack.matrices.strides[depth_axis + 1]];
  const Split strips = strips_of(call[pack.shape[depth_axis + 1]]);

  call.team().for_each(
      call.product(batch) * strips.parts(), 4 * vectors_in(call.product(pack.shape)), [&](int64_t task) {
        const int64_t matrix = task / strips.parts();
        const Range strip = strips[task % strips.parts()];
        const float* source =
            call.pointer(pack.matrices.address) + call.batch_offset(pack.matrices, batch, matrix);
        const Panels panels{call.pointer(pack.panels.address) + call.batch_offset(pack.panels, batch, matrix),
                            call[pack.panels.strides[depth_axis]]};
        pack_panels(source + strip.first * column_stride, depth_stride, column_stride, depth, strip.size,
                    panels_at(panels, strip.first));
      });
}

void run_pack_bytes(const Call& call) {
  const auto& pack = call.config<PackBytesConfig>();
  const int depth_axis = pack.shape.count - 2;
  const SizeList batch{pack.shape.first, depth_axis};
  const int64_t words = call[pack.shape[depth_axis]] / kBytesPerWord;
  const int64_t columns = call[pack.shape[depth_axis + 1]];
  const int64_t column_stride = call[pack.matrices.strides[depth_axis + 1]];
  const int64_t panels = panels_in(columns);
  call.team().for_each(call.product(batch) * panels, vectors_in(call.product(pack.shape)), [&](int64_t task) {
    const int64_t column = task % panels * kPanelWidth;
    const std::byte* matrix = call.pointer<std::byte>(pack.matrices.address) +
                              call.batch_offset(pack.matrices, batch, task / panels);
    interleave_bytes(
        tile_of(matrix + column * column_stride, call[pack.matrices.strides[depth_axis]], column_stride),
        words, std::min(kPanelWidth, columns - column),
        tile_of(call.pointer(pack.panels) + task * words * kPanelWidth, kPanelWidth));
  });
}

void run_plain_matmul(const Call& call) {
  constexpr int64_t kLongestBlock = 264;
  const auto& matmul = call.config<PlainMatMulConfig>();
  const auto dtype = static_cast<DType>(matmul.dtype);
  const auto element_bytes = static_cast<int64_t>(size_of(dtype));
  const int64_t matrices = call.product(matmul.batch);
  const int64_t rows = call[matmul.rows];
  const int64_t depth = call[matmul.depth];
  const int64_t columns = call[matmul.columns];
  const int64_t strip_width = kPlainStripBytes / element_bytes;
  const Split strips = Split::at_most(columns, strip_width, strip_width);
  const Grid grid{Split::balanced(rows, 4 * kRowUnit, kLongestBlock, kRowUnit, matrices * strips.parts(),
                                  call.team().threads()),
                  strips};

  call.team().for_each(
      matrices * grid.tasks(), 2 * matrices * rows * depth * panels_in(columns), [&](int64_t task) {
        const auto tile_at = [&](const TensorRef& tensor, int64_t row, int64_t column) {
          const int64_t row_stride = call[tensor.strides[matmul.batch.count]];
          const int64_t column_stride = call[tensor.strides[matmul.batch.count + 1]];
          const int64_t offset = call.batch_offset(tensor, matmul.batch, task / grid.tasks()) +
                                 row * row_stride + column * column_stride;
          return tile_of(call.pointer<std::byte>(tensor.address) + offset * element_bytes, row_stride,
                         column_stride);
        };
        const Range block = grid.block_of(task % grid.tasks());
        const Range strip = grid.strip_of(task);
        multiply_plainly({dtype, block.size, strip.size, depth, tile_at(matmul.left, block.first, 0),
                          tile_at(matmul.right, 0, strip.first),
                          tile_at(matmul.result, block.first, strip.first)});
      });
}

void run_matmul(const Call& call) {
  const auto& matmul = call.config<MatMulConfig>();
  const SizeList batch = matmul.epilogue.batch;
  const int64_t matrices = call.product(batch);
  const int64_t rows = call[matmul.rows];
  const int64_t depth = call[matmul.depth];
  const int64_t columns = call[matmul.columns];
  const int64_t left_stride = call[matmul.left.strides[batch.count]];

  const ProductShape shape{rows, columns, depth, depth, matrices, static_cast<DType>(matmul.operands)};
  const int threads = call.team().threads();
  const Grid grid = with_joined_strips(shape, grid_for(shape, threads), threads);
  const bool stays_cached = keeps_block_cached(shape, grid);
  const int64_t tasks_per_matrix = grid.tasks();
  const int64_t work = matrices * (rows + 2) * (depth + 4) * panels_in(columns);

  call.team().run(matrices * tasks_per_matrix, work, [&](Tasks& tasks) {
    Scratch scratch;
    Epilogue epilogue(call, matmul.epilogue, scratch, grid.largest());
    const float* last_left = nullptr;
    while (const auto task = tasks.next()) {
      const int64_t matrix = *task / tasks_per_matrix;
      const Range block = grid.block_of(*task % tasks_per_matrix);
      const Range strip = grid.strip_of(*task);
      const Range next_strip = grid.strip_of(*task + 1);
      if (matrices > 1) epilogue.move_to_matrix(matrix);

      const float* left = call.pointer(matmul.left.address) + call.batch_offset(matmul.left, batch, matrix) +
                          block.first * left_stride;
      const bool is_cached = stays_cached && left == last_left;
      last_left = left;
      const Panels right{call.pointer(matmul.right.address) + call.batch_offset(matmul.right, batch, matrix),
                         depth * kPanelWidth};
      multiply_in_slices({.rows = block.size,
                          .columns = strip.size,
                          .depth = depth,
                          .operands = static_cast<DType>(matmul.operands),
                          .left = {.data = left, .stride = left_stride, .is_cached = is_cached},
                          .right = panels_at(right, strip.first),
                          .destination = epilogue.destination(block.first, strip.first),
                          .upcoming = panels_at(right, next_strip.first),
                          .upcoming_panels = panels_in(next_strip.size)});
      epilogue.complete(block, strip);
    }
  });
}

}  // namespace ingot::cpu
