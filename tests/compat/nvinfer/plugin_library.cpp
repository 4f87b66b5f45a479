// A library of plugins, in C++11 without exceptions. Two register themselves, and one is listed.
#include "NvInferPlugin.h"
#include "NvOnnxConfig.h"
#include "NvOnnxParser.h"
#include "NvUffParser.h"
#include "plugins.h"

namespace plugins {
REGISTER_TENSORRT_PLUGIN(TimesCreator);
REGISTER_TENSORRT_PLUGIN(TwiceCreator);
}  // namespace plugins

extern "C" TENSORRTAPI nvinfer1::IPluginCreatorInterface* const* getCreators(std::int32_t& count) {
  static plugins::PlusCreator plus;
  static nvinfer1::IPluginCreatorInterface* const creators[] = {&plus};
  count = 1;
  return creators;
}

// These stand for a cuBLAS that the library links.
extern "C" {
TENSORRTAPI int live_handles;
TENSORRTAPI int cublasCreate_v2(void** handle) {
  *handle = &++live_handles;
  return 0;
}
TENSORRTAPI int cublasDestroy_v2(void* /*handle*/) {
  --live_handles;
  return 0;
}
}
