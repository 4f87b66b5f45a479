// From the shapes that are fed to the sizes of everything else. No device is involved.
#pragma once

#include <span>
#include <vector>

#include "base/array.h"
#include "plan/plan.h"

namespace ingot::runtime {

using Integers = std::span<const std::int64_t>;

// Fails, naming the port, unless a tensor of this type and rank can be fed to it. `role` is "input" or
// "output".
void check_type(const plan::Port& port, const char* role, DType dtype);
void check_rank(const plan::Port& port, Integers shape);

// Gives the port's symbols the sizes of `shape`.
void bind_symbols(const plan::Port& port, Integers shape, std::span<std::int64_t> symbols);

Sizes shape_of(const plan::Port& port, Integers slots);
bool has_shape(const plan::Port& port, Integers slots, Integers shape);
std::size_t bytes_of(DType dtype, Integers shape);

// Binds the symbols of a block's inputs, evaluates the slots of its first stage and makes all the checks.
void enter_block(const plan::Block& block, std::span<const Sizes> input_shapes,
                 std::span<std::int64_t> symbols, std::vector<std::int64_t>& slots);

// The same for a later stage, once the control before it has bound its symbols.
void enter_stage(const plan::Block& block, std::uint32_t stage, Integers symbols,
                 std::span<std::int64_t> slots);

// Those of the block's stages up to `last`.
bool passes_checks(const plan::Block& block, const plan::Stage& last, Integers slots);

// Whether the port's shape follows from those of the block's inputs, and so is known before a run.
bool is_known_on_entry(const plan::Block& block, const plan::Port& port);

}  // namespace ingot::runtime
