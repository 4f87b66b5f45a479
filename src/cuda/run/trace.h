// NVTX ranges, for Nsight Systems and Nsight Compute. They do nothing in a build without NVTX's headers.
#pragma once

#include <string>

namespace ingot::cuda {

// Whether the process runs under a tool that collects them.
bool is_traced();

class TraceRange {
 public:
  explicit TraceRange(const std::string& name);
  TraceRange(const TraceRange&) = delete;
  TraceRange& operator=(const TraceRange&) = delete;
  ~TraceRange();
};

}  // namespace ingot::cuda
