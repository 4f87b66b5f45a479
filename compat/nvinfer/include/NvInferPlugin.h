#pragma once

#include "NvInfer.h"
#include "NvInferPluginUtils.h"

// The plugins of TensorRT's that Ingot has are always there.
inline bool initLibNvInferPlugins(void* /*logger*/, char const* /*libNamespace*/) { return true; }
