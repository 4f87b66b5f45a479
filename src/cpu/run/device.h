#pragma once

#include "runtime/device.h"

namespace ingot::cpu {

Device& device();

}  // namespace ingot::cpu
