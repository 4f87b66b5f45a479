#include "cpu/run/epilogue.h"

#include <bit>

#include "cpu/kernels/product.h"
#include "cpu/run/float_mode.h"

namespace ingot::cpu {

Epilogue::Epilogue(const Call& call, const EpilogueConfig& config, Scratch& scratch, TileSize largest_block)
    : call_(call),
      config_(config),
      cursors_(scratch.take_span<Cursor>(config.operands.count)),
      origins_(scratch.take<std::int64_t>(config.operands.count)) {
  const std::span<const TensorRef> operands = call[config.operands];
  const int row_axis = config.batch.count;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const TensorRef& operand = operands[i];
    cursors_[i] = {operand.address ? call.pointer<std::byte>(operand.address) : nullptr, 0,
                   call[operand.strides[row_axis]], call[operand.strides[row_axis + 1]]};
  }
  if (config.stages_sums != 0) {
    const std::int64_t pitch = round_up(largest_block.columns, kPanelWidth);
    staged_ = tile_of(scratch.take<float>(largest_block.rows * pitch), pitch);
    cursors_[cursors_.size() - 2] = {staged_.data, 0, pitch, 1};
  }
  destination_.low = std::bit_cast<float>(config.low_bits);
  destination_.high = std::bit_cast<float>(config.high_bits);
  if (config.rest.code.count > 0) interpreter_.emplace(call, config.rest, cursors_, kTileElements, scratch);
  move_to_matrix(0);
}

void Epilogue::move_to_matrix(std::int64_t index) {
  const std::span<const TensorRef> operands = call_[config_.operands];
  for (std::size_t i = 0; i < operands.size(); ++i) {
    origins_[i] = call_.batch_offset(operands[i], config_.batch, index);
    if (!operands[i].address) origins_[i] += call_[operands[i].iota_start];
  }
  const auto floats_of = [&](std::size_t i) {
    return reinterpret_cast<float*>(cursors_[i].base) + origins_[i];
  };
  if (staged_.data == nullptr) destination_.data = floats_of(operands.size() - 1);
  destination_.row_stride = cursors_.back().row_stride;
  if (config_.bias >= 0) destination_.bias = floats_of(config_.bias);
  if (config_.residual >= 0) {
    destination_.residual = floats_of(config_.residual);
    destination_.residual_stride = cursors_[config_.residual].row_stride;
  }
}

void Epilogue::interpret_block(Range rows, Range columns) {
  if (!interpreter_) return;
  const KernelFloatMode mode(Subnormals::kept);
  if (config_.line_length.index < 0) return interpret(*interpreter_, rows, columns, 0);
  const std::int64_t length = call_[config_.line_length];
  for (std::int64_t row = rows.first; row < rows.end();) {
    const Range part{row % length, std::min(length - row % length, rows.end() - row)};
    move_to_matrix(row / length);
    interpret(*interpreter_, part, columns, row - rows.first);
    row += part.size;
  }
}

void Epilogue::interpret(Interpreter& interpreter, Range rows, Range columns, std::int64_t staged_row) {
  if (staged_.data != nullptr)
    origins_[cursors_.size() - 2] = (staged_row - rows.first) * staged_.row_stride - columns.first;
  const std::int64_t tile_columns = std::min(columns.size, kTileElements);
  constexpr std::int64_t kRowsOfAChain = 16;
  std::int64_t tile_rows = kTileElements / tile_columns;
  if (tile_rows < rows.size && tile_rows > kRowsOfAChain) tile_rows -= tile_rows % kRowsOfAChain;
  for (std::int64_t row = rows.first; row < rows.end(); row += tile_rows) {
    for (std::int64_t column = columns.first; column < columns.end(); column += tile_columns) {
      for (std::size_t i = 0; i < cursors_.size(); ++i) {
        Cursor& cursor = cursors_[i];
        cursor.offset = origins_[i] + row * cursor.row_stride + column * cursor.column_stride;
      }
      interpreter.run(config_.rest.whole, {std::min(tile_rows, rows.end() - row),
                                           std::min(tile_columns, columns.end() - column)});
    }
  }
}

}  // namespace ingot::cpu
