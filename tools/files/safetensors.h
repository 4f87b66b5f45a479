#pragma once

#include "files/elements.h"

namespace ingot::cli {

bool is_safetensors(std::string_view bytes);
NamedTensors read_safetensors(std::string_view bytes);

}  // namespace ingot::cli
