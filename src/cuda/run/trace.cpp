#include "cuda/run/trace.h"

#include <cstdlib>

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define INGOT_HAS_NVTX
#endif

namespace ingot::cuda {

#ifdef INGOT_HAS_NVTX

bool is_traced() {
  static const bool traced = std::getenv("NVTX_INJECTION64_PATH") != nullptr;
  return traced;
}

TraceRange::TraceRange(const std::string& name) { nvtxRangePushA(name.c_str()); }
TraceRange::~TraceRange() { nvtxRangePop(); }

#else

bool is_traced() { return false; }
TraceRange::TraceRange(const std::string& /*name*/) {}
TraceRange::~TraceRange() = default;

#endif

}  // namespace ingot::cuda
