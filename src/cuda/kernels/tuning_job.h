// The argument of the kernel in tuning.cuh. The host reads this file too.
#pragma once
#include "types.h"

namespace ingot::cuda {

struct TuningJob {
  enum Kind : int { fill, sum_f16, sum_bf16, sum_f32 };
  void* data;
  i64 bytes;
  f64* sums;
  Kind kind;
  u32 seed;
};

}  // namespace ingot::cuda
