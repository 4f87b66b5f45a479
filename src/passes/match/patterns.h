// Recognisers for graphs whose Maps are still single operations.
#pragma once

#include <optional>

#include "ir/graph.h"
#include "ir/program.h"

namespace ingot {

// The operands, if `value` is that operation and nothing more.
std::optional<Values> match(Value value, ScalarOp op);

// Looks behind changes from one float type to another.
Value skip_conversions(Value value);

struct Scaled {
  Value value;
  double factor = 1;
};

// `value` as another times a number, if it is a product with or a quotient by one.
std::optional<Scaled> match_scaled(Value value);

}  // namespace ingot
