#pragma once

#include <functional>

#include "ir/build.h"

namespace ingot {

// gather(x, indices, shape), but taken of what x is computed from, as far back as the steps are elementwise
// and have no other reader. Those steps then fuse with the gather, so x is never stored. An index out of
// range gives any value.
Value gather_early(Value x, const std::vector<AxisIndex>& indices, const Dims& shape,
                   const std::function<bool(Value)>& has_one_reader);

}  // namespace ingot
