#pragma once

#include <memory>

#include "lower/backend.h"

namespace ingot::cpu {

// `precision` is the one that the build asks for; see CompileOptions.
std::unique_ptr<Backend> make_backend(DType precision = DType::f32);

}  // namespace ingot::cpu
