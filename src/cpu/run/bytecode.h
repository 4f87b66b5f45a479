// A scalar program as the interpreter runs it: each instruction is one loop over a tile.
#pragma once

#include "cpu/kernels/chain.h"
#include "cpu/kernels/loops.h"
#include "cpu/run/config.h"

namespace ingot::cpu {

enum class Action : std::uint8_t {
  literal,  // Holds `bits`.
  size,     // Holds the launch's size number `operand`, as i64.
  load,     // The elements of `operand`, as they are stored.
  gather,   // The same, from the place that `indices` select.
  compute,  // `operation` on `arguments`.
  chain,    // `links` on `link_arguments`.
  check,  // As ScalarOp::check, with the fault number `bits` and the launch's address `operand` to report to.
  reduce,  // `operation` on the first argument. `bits` is its identity.
  store,   // Writes the first argument to `operand`.
};

// An index into one of the trailing axes of a gathered tensor.
struct GatherIndex {
  std::int32_t value = 0;  // The instruction that computes it, in i32 or in 64 bits.
  SizeRef size;
  SizeRef stride;
};

struct Bytecode {
  std::uint64_t bits = 0;
  Action action = Action::literal;
  Operation operation = Operation::add;
  Lane lane = Lane::f32;
  DType small_float = DType::f32;
  std::uint8_t element_bytes = 0;  // Of the result.
  bool is_stored = false;          // Only the store reads it, so it may be computed in the output's place.
  std::uint16_t argument_count = 0;
  std::array<std::int32_t, 3> arguments{};  // Earlier instructions.
  std::int32_t operand = 0;
  std::int32_t result_register = 0;
  std::int32_t bank_register = 0;  // A reduction's; see Interpreter::bank_reductions.
  List<GatherIndex> indices;
  List<Link> links;
  List<std::int32_t> link_arguments;  // Earlier instructions.
};

// The instructions to run over each tile of a row, in order.
using Pass = List<std::int32_t>;

struct BytecodeProgram {
  List<Bytecode> code;
  std::int32_t registers = 0;
  std::int32_t cost = 0;  // For each element, in additions; roughly.
  // For a row that fits in one tile: all that is not a literal or a size.
  Pass whole;
  // For a longer one: each pass completes the reductions that it holds, and the last one stores.
  List<Pass> passes;
};

}  // namespace ingot::cpu
