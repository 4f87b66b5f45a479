#include "cpu/kernels/dot_products.h"
#include "cpu/run/blocking.h"
#include "cpu/run/epilogue.h"
#include "cpu/run/kernels.h"

namespace ingot::cpu {

void run_unpacked_matmul(const Call& call) {
  constexpr std::int64_t kStripColumns = 4 * kPanelWidth;
  const auto& matmul = call.config<UnpackedMatMulConfig>();
  const SizeList batch = matmul.epilogue.batch;
  const std::int64_t matrices = call.product(batch);
  const std::int64_t rows = call[matmul.rows];
  const std::int64_t depth = call[matmul.depth];
  const std::int64_t columns = call[matmul.columns];
  const std::int64_t column_stride = call[matmul.right.strides[batch.count + 1]];
  const auto right_type = static_cast<DType>(matmul.right_type);
  const Split strips = Split::at_most(columns, kStripColumns, kPanelWidth);

  call.team().run(
      matrices * strips.parts(), matrices * (rows + 2) * columns * vectors_in(depth), [&](Tasks& tasks) {
        Scratch scratch;
        Epilogue epilogue(call, matmul.epilogue, scratch, {rows, kStripColumns});
        while (const auto task = tasks.next()) {
          const std::int64_t matrix = *task / strips.parts();
          const Range strip = strips[*task % strips.parts()];
          if (matrices > 1) epilogue.move_to_matrix(matrix);
          const std::int64_t first =
              call.batch_offset(matmul.right, batch, matrix) + strip.first * column_stride;
          multiply_unpacked(
              {.rows = rows,
               .columns = strip.size,
               .depth = depth,
               .left = call.pointer(matmul.left.address) + call.batch_offset(matmul.left, batch, matrix),
               .row_stride = call[matmul.left.strides[batch.count]],
               .right = call.pointer<std::byte>(matmul.right.address) +
                        first * static_cast<std::int64_t>(size_of(right_type)),
               .right_type = right_type,
               .column_stride = column_stride,
               .destination = epilogue.destination(0, strip.first)});
          epilogue.complete({0, rows}, strip);
        }
      });
}

}  // namespace ingot::cpu
