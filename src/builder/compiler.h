#pragma once

#include "api/load.h"

namespace ingot::builder {

// The one that goes through the cache.
const api::Compiler& compiler();

}  // namespace ingot::builder
