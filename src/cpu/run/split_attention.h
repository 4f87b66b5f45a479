#pragma once

#include "cpu/run/call.h"

namespace ingot::cpu {

// Runs an AttentionConfig that has so few queries that packing the keys would not pay. False for any other.
bool try_split_attention(const Call& call);

}  // namespace ingot::cpu
