#pragma once

#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {

// Rows of different lengths, whose tokens follow each other without padding.
struct PackedRows {
  // `given` is [batch + 1]: where each row begins, and where the last ends.
  PackedRows(Value given, const Dim& tokens);

  Value lengths() const;
  // [tokens, ...] to [batch, longest, ...], with zeros after a row's end; and [batch, longest, width] back.
  Value padded(Value x, const Dim& longest) const;
  Value packed(Value x) const;

  // All are i32. The last two have an element for each token.
  Value bounds;
  Value row;
  Value position;
};

}  // namespace ingot::onnx
