#pragma once

#include <stdexcept>
#include <string>

#include "ingot/export.h"

namespace ingot {

enum class Code {
  bad_argument,   // An option, a name or a call that makes no sense.
  bad_model,      // The model file is damaged or breaks the rules of its format.
  bad_engine,     // The engine file is damaged, or holds no plan for this device.
  bad_shape,      // A tensor's shape does not fit the model.
  bad_type,       // A tensor's element type does not fit the model.
  unsupported,    // Valid, but Ingot cannot do it.
  io,             // A file could not be read or written.
  no_device,      // The GPU, its driver or NVRTC is missing.
  device,         // The driver reported a failure.
  out_of_memory,  // The device is full, or the memory limit is too small.
  cancelled,
  internal,  // A bug in Ingot.
};

// Every failure. The message names the cause and, where there is one, the remedy.
class INGOT_API Error : public std::runtime_error {
 public:
  Error(Code code, const std::string& message) : std::runtime_error(message), code_(code) {}
  Code code() const noexcept { return code_; }

 private:
  Code code_;
};

}  // namespace ingot
