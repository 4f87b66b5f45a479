// The provider's options: Ingot's own, and those of ONNX Runtime's TensorRT provider.
#pragma once

#include "api.h"
#include "ingot/partition.h"

namespace ingot::ort {

struct Settings {
  Options options;
  PartitionRules rules = {.copy_constants = false};
  int threads = 0;
};

// An unknown option fails, and one of TensorRT's that means nothing here is logged.
Settings read_settings(const OrtSessionOptions* session, const OrtLogger* logger);

}  // namespace ingot::ort
