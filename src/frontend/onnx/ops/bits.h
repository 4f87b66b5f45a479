#pragma once

#include "ir/build.h"

namespace ingot::onnx {

// The first `count` fields of `width` bits along the last axis of u8 or u32 words, lowest bits first, as u64.
Value unpack_fields(Value words, int width, const Dim& count);

}  // namespace ingot::onnx
