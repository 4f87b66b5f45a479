// ONNX Runtime shows a provider its graph, but not as ONNX.
#pragma once

#include "api.h"
#include "ingot/options.h"

namespace ingot::ort {

// With the weights, and all that ONNX Runtime has inferred of the types. A node that another provider has, or
// that cannot be written, is put into a domain of which Ingot knows nothing.
Bytes to_onnx(const OrtGraph* graph);

}  // namespace ingot::ort
