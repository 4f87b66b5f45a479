// The inverses of to_string for programs and regions.
#pragma once

#include "ir/region.h"
#include "ir/text/text_reader.h"

namespace ingot {

ScalarOp read_scalar_op(TextReader& text);
// With its braces.
Program read_program(TextReader& text);
Region read_region(TextReader& text);

}  // namespace ingot
