#pragma once

#include "cpu/compile/launch_writer.h"
#include "cpu/run/bytecode.h"

namespace ingot::cpu {

// An instruction whose registers are not yet chosen.
struct Draft {
  Bytecode code;
  std::vector<GatherIndex> indices = {};
};

// Assigns registers, works out the passes over a long row, and writes the program. The last draft is the
// store.
BytecodeProgram assemble(std::vector<Draft> drafts, LaunchWriter& launch);

}  // namespace ingot::cpu
