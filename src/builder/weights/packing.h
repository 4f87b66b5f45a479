#pragma once

#include "builder/model.h"

namespace ingot::builder {

// The model with the float weights of its matrix products packed as Options::weight_precision says. The same
// weights and ranges always give the same result.
SourceModel with_packed_weights(SourceModel model, const Options& options);

}  // namespace ingot::builder
