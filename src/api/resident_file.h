#pragma once

#include <memory>

#include "engine/reader.h"
#include "runtime/loaded_plan.h"

namespace ingot::api {

// The bytes of the file that are not weights of that plan.
std::size_t bytes_beside_weights(const engine::EngineFile& file, const engine::StoredPlan& stored);

// The same file, with no more need of where it came from, and with no second copy of the weights: it reads
// those back from `loaded`, which must not stream them.
engine::EngineFile resident_file(const engine::EngineFile& file, const engine::StoredPlan& stored,
                                 std::shared_ptr<const runtime::LoadedPlan> loaded);

}  // namespace ingot::api
