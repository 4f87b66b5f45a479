// A plan: all that the runtime needs to run a model on one kind of device. It is plain data. What a
// launch means is known only to the back end that wrote it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "ingot/dtype.h"
#include "shape/program.h"

namespace ingot::plan {

using Bytes = std::vector<std::byte>;

// Temporaries, results and weights start at a multiple of this. Inputs and outputs of the main block are
// aligned to 16 bytes on a GPU (the runtime stages those that are not), and to their element on a CPU.
constexpr std::int64_t kAlignment = 256;

// What a run's kernels and the host tell each other. Each context has one, in memory that both can reach.
struct Status {
  // Written only when a check fails, and whole.
  struct alignas(16) Fault {
    static constexpr int kNumberBits = 24;
    std::int64_t value = 0;
    // The low bits are one more than the index into Plan::faults; the others are the bound that was passed.
    std::uint64_t number_and_bound = 0;
  };
  Fault fault;
  std::uint32_t seed[2] = {};  // Of the run's random numbers. Its last step moves it on.
};

struct Buffer {
  enum class Kind : std::uint8_t {
    input,      // Of the block; `index` says which.
    output,     // The same.
    weight,     // `index` is into Plan::weight_bytes.
    temporary,  // In the arena, from its first step to its last.
    result,     // Made by a Branch or a Repeat.
    status,     // A member of the context's Status; `index` is its offset.
  };
  Kind kind = Kind::temporary;
  std::uint32_t index = 0;
  Slot bytes = 0;
  std::uint32_t stage = 0;  // The one in which it is first used. Its size is known when that begins.
  // Inclusive. Steps are counted through the block, and each stage's control counts as one.
  std::uint32_t first_step = 0;
  std::uint32_t last_step = 0;
  bool scratch = false;  // A kernel's working space, and not a tensor of the model.
};

struct Address {
  std::uint32_t buffer = 0;
  Slot byte_offset = 0;
};

// The kernel of a custom operator's step, which the runtime launches itself. Its addresses and sizes are
// those of the inputs and then the outputs, and its config is an OperatorRecipe.
constexpr const char* kCustomKernel = "custom";

// One call of a kernel.
struct Launch {
  Slot guard = 0;          // It applies where this is not zero.
  std::string kernel;      // A name that the back end knows.
  std::int32_t code = -1;  // Into Plan::code, for a compiled kernel.
  std::vector<Address> addresses;
  std::vector<Slot> sizes;
  Bytes config;  // Whatever else the kernel needs, in the back end's own encoding.
  // Where it was chosen among several: the sizes that it was chosen for, by which a refit finds it again.
  std::string problem;
};

struct Step {
  std::string name;                  // For people: "conv 3x3 + add + max".
  std::vector<std::string> origins;  // The source model's nodes.
  Slot flops = 0;
  Slot bytes_moved = 0;
  // The first whose guard holds runs. If none does, the step has nothing to do.
  std::vector<Launch> variants;
  std::string precision;  // See StepInfo.
  std::string reason;
  // For reports: the buffers of its task's results, and the type and shape of the first.
  std::vector<std::uint32_t> result_buffers;
  DType result_type = DType::f32;
  std::vector<Slot> result_shape;
  bool is_quantized = false;  // A product with an operand of 8 bits or fewer.
};

// A dense, row-major tensor at the edge of a block.
struct Port {
  std::string name;
  DType dtype = DType::f32;
  std::vector<Slot> shape;
  // For each axis, the symbol that takes its value from the actual size, or -1. After binding, the actual
  // shape must equal `shape`. Used by a block's inputs and a control's results.
  std::vector<std::int32_t> binds;
  std::vector<std::string> shape_text;  // For people: "batch", "224".
  Address address;
  // For an output of the main block that only changes parts of an input: that input, which may then have the
  // same address, and the symbol that a run sets to 1 if it has. Otherwise -1.
  std::int32_t updated_input = -1;
  std::int32_t shares_symbol = -1;
};

// Copies int64 values to the host, and binds one symbol to each.
struct ReadBack {
  Address values;
  std::vector<std::int32_t> symbols;
};

// Runs one of two blocks on `arguments`. Its outputs become the `result` buffers of `results`.
struct Branch {
  Slot condition = 0;
  std::uint32_t then_block = 0;
  std::uint32_t else_block = 0;
  std::vector<Port> arguments;
  std::vector<Port> results;
};

// Runs a block again and again, as Loop in ir/ops/control.h describes. A carried value whose output has the
// buffer of its input is updated in place.
struct Repeat {
  Slot limit = 0;
  std::int32_t iteration_symbol = 0;
  std::uint32_t body = 0;
  std::uint32_t carried = 0;
  bool has_condition = false;
  std::vector<Port> arguments;
  std::vector<Port> results;
};

using Control = std::variant<std::monostate, ReadBack, Branch, Repeat>;

// Fails with Code::bad_shape unless `holds`. Each {} in the message takes one of `values`.
struct Check {
  Slot holds = 0;
  std::string message;
  std::vector<Slot> values;
};

// Steps whose sizes are all known before the first of them starts. To run a stage: evaluate the block's
// shape program up to `slots_end`, make the checks, place the stage's buffers, launch the steps, and then
// do the control, which binds symbols for the stages that follow. The `shape` slots of a control's
// results belong to the next stage; so do the `bytes` of their buffers.
struct Stage {
  Slot slots_end = 0;
  std::vector<Check> checks;
  std::vector<Step> steps;
  Control control;  // Only the last stage has none.
};

// The main graph, a branch or a loop body. Blocks have their own slots and share the plan's symbols.
struct Block {
  std::vector<ShapeInstruction> shape_program;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Buffer> buffers;
  std::vector<Stage> stages;  // Most models have one.
};

struct SymbolInfo {
  std::string name;
  // The hints, one entry for each profile.
  std::vector<std::int64_t> min;
  std::vector<std::int64_t> opt;
  std::vector<std::int64_t> max;
};

// A state that runs append to in place. Its input and its output are one buffer, with room for any number of
// positions along `axis`. Beyond a row's length it must hold finite numbers. Caches of one length share the
// inputs that are named here, which the model did not have.
struct Cache {
  std::string input;
  std::int32_t axis = 0;
  DType model_type = DType::f32;  // The port's may be narrower.
  std::string lengths;            // i64[rows]: the positions that each row has before the run.
  std::string bound;              // u8[n, 0], where n is at least the longest of those.
  // The positions that a run adds: axis `growth` of this input; or, without one, `growth` itself.
  std::string grows_with;
  std::int64_t growth = 0;
  // The model's inputs whose last axis is the length after the run. It must be padded to n + the growth.
  std::vector<std::string> padded_inputs;
};

struct Plan {
  std::string target;  // "cpu", "sm_90". Device::can_run decides whether it fits.
  std::vector<SymbolInfo> symbols;
  std::vector<Block> blocks;           // The first is the main one.
  std::vector<Bytes> code;             // Cubins.
  std::vector<std::string> code_keys;  // Of their sources, so that a refit need not compile them again.
  std::vector<std::uint64_t> weight_bytes;
  // The batch, if it is proved that a slice of it can run alone; otherwise -1. It is then the first axis of
  // every output, and of each input that has it.
  std::int32_t row_symbol = -1;
  // A run that is short of memory sets it to 1, and its steps then do without what scratch they can.
  std::int32_t lean_symbol = -1;
  bool was_timed = false;           // Its kernels were chosen on a device.
  std::vector<std::string> faults;  // The two {} of each take the value and the bound of a Status::Fault.
  // The major release of CUDA that compiled `code`. An older driver cannot load it.
  std::int32_t code_release = 0;
  std::vector<std::string>
      fusions;  // The kinds of optional fusion that it has, so that a refit makes the same.
  std::vector<Cache> caches;
};

}  // namespace ingot::plan
