// Kernels include no toolkit header, so that NVRTC alone can compile them. The host reads this file too.
#pragma once

namespace ingot::cuda {

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

struct alignas(64) TensorMap {
  u64 opaque[16];
};

}  // namespace ingot::cuda
