#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lower/backend.h"

namespace ingot::cpu {

// Both are what the build asks for; see CompileOptions.
std::unique_ptr<Backend> make_backend(DType precision = DType::f32, std::vector<std::string> keep_f32 = {});

}  // namespace ingot::cpu
