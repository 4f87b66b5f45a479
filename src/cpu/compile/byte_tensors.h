// Matrix products of two quantised tensors, where the right one is no layer's weights.
#pragma once

#include "ir/graph.h"

namespace ingot::cpu {

// Whether it multiplies u8 by i8, over a depth of whole words.
bool has_whole_byte_words(const Node& node);

// Restates products of bytes less their zero points in that form.
void multiply_byte_tensors(Graph& graph);

}  // namespace ingot::cpu
