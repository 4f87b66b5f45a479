#pragma once

#include "frontend/onnx/call.h"

namespace ingot::onnx {

Dim length_of(const Sequence& sequence);
// Whether its elements are known to agree in shape.
bool has_one_shape(const Sequence& sequence);
// A negative position counts from the end.
Value element_at(Scope& scope, const Sequence& sequence, const Dim& position);
// All the elements along a new first axis. There must be a part, and their shapes must agree.
Value as_stack(const Sequence& sequence);
// A stack of no elements, of the kind that the stack `like` holds.
Value empty_stack(Graph& graph, const Type& like);

}  // namespace ingot::onnx
