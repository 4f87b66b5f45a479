#pragma once

#include "api/variants.h"
#include "engine/reader.h"

namespace ingot::builder {

// The variants of the model in a file that has no plan. `options` are those that it was built with.
std::unique_ptr<api::Variants> variants_of(const engine::EngineFile& file, Device& device, Options options,
                                           std::shared_ptr<runtime::Resources> part);

}  // namespace ingot::builder
