#pragma once

#include <filesystem>

#include "cli/arguments.h"

namespace ingot::cli {

// Fails if writing `output` would replace a file that the command reads, a model or its weights, or an engine
// with something else.
void check_output(const std::filesystem::path& output, const Arguments& arguments);

}  // namespace ingot::cli
