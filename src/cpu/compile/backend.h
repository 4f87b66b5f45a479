#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lower/backend.h"

namespace ingot::cpu {

// Both are what the build asks for; see CompileOptions.
// `drop_pages` takes the model's files out of the resident set, so that reading them stays within a limit.
std::unique_ptr<Backend> make_backend(
    DType precision = DType::f32, std::vector<std::string> keep_f32 = {},
    std::function<void()> drop_pages = [] {});

}  // namespace ingot::cpu
