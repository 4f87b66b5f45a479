#pragma once

#include "runtime/device.h"

namespace ingot::cpu {

std::unique_ptr<Executable> make_executable(const plan::Plan& plan);

}  // namespace ingot::cpu
