#pragma once

#include "ir/text/text_reader.h"

namespace ingot {

// The inverse of Op::attributes, for the operation of that name with that many operands.
std::shared_ptr<const Op> read_operation(TextReader& text, std::string_view name, int operands);

}  // namespace ingot
