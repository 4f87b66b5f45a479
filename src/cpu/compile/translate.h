// From a scalar program to the interpreter's bytecode.
#pragma once

#include "cpu/compile/launch_writer.h"
#include "cpu/run/bytecode.h"

namespace ingot::cpu {

// Nothing for an instruction that is not one loop: a load, a literal or a conversion.
std::optional<Operation> operation_for(ScalarOp op);

// The bytecode's operands are `inputs` and then the output. The iteration space has `rank` axes.
BytecodeProgram translate(const Program& program, std::span<const Operand> inputs, int rank, DType output,
                          LaunchWriter& launch);

}  // namespace ingot::cpu
