#pragma once

#include <span>
#include <string_view>

#include "plan/plan.h"

namespace ingot::engine {

// Names the sources of this build. A plan is only ever run by the build that made it.
std::string_view compiler_id();

plan::Bytes encode_plan(const plan::Plan& plan);
plan::Plan decode_plan(std::span<const std::byte> bytes);

}  // namespace ingot::engine
