// Caches are appended in place only if their sizes are known to agree. Some exporters give those no names, or
// a new name each.
#pragma once

#include <memory>

#include "frontend/onnx/import.h"

namespace ingot::builder {

// As onnx::import_model. In a decoder with states, a batch or a length that nothing else shares is taken to
// be that of the tokens or of the other caches, if all the caches then grow alike.
std::unique_ptr<Graph> import_with_agreeing_caches(const onnx::Model& model,
                                                   const onnx::ImportOptions& options);

}  // namespace ingot::builder
