// Whether a model takes some sizes, without a device or a run.
#pragma once

#include <string>

#include "runtime/shapes.h"

namespace ingot::cli {

// The first of the model's constraints that these values of its symbols break, or empty text. Those that
// depend on the inputs' elements are not asked.
std::string broken_constraint(const plan::Plan& plan, Sizes symbols);

}  // namespace ingot::cli
