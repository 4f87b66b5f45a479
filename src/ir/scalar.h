// What each scalar operation means: the reference for every back end.
#pragma once

#include "base/element.h"
#include "ir/program.h"

namespace ingot {

// `type` is that of the arguments.
Element apply_unary(ScalarOp op, DType type, Element x);
Element apply_binary(ScalarOp op, DType type, Element a, Element b);

// The binary operation that a reduction repeats, and the value that it starts from.
ScalarOp combiner_of(ScalarOp reduction);
Element identity_of(ScalarOp reduction, DType type);

}  // namespace ingot
