#pragma once

#include "api/variants.h"
#include "engine/reader.h"

namespace ingot::builder {

// The variants of the model in a file that has no plan. `options` are those that it was built with, and name
// one device.
std::unique_ptr<api::Variants> variants_of(const engine::EngineFile& file, Options options);

}  // namespace ingot::builder
