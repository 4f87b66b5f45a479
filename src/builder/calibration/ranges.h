#pragma once

#include "builder/calibration/distribution.h"
#include "ingot/info.h"
#include "passes/quantize/quantization_sites.h"

namespace ingot::builder {

// The range, and any scales for the channels, with the least expected error in the layers that read the site.
TensorRange choose_range(const Site& site, const Distribution& seen, DType type, bool clips);

}  // namespace ingot::builder
