#pragma once

#include "NvInfer.h"

// EfficientNMS_TRT, the one plugin of TensorRT's that Ingot has, is always there.
inline bool initLibNvInferPlugins(void* /*logger*/, char const* /*libNamespace*/) { return true; }
