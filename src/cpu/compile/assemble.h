#pragma once

#include "cpu/compile/draft.h"
#include "cpu/compile/launch_writer.h"

namespace ingot::cpu {

// Assigns registers, works out the passes over a long row, and writes the program. The last draft is the
// store.
BytecodeProgram assemble(std::vector<Draft> drafts, LaunchWriter& launch);

}  // namespace ingot::cpu
