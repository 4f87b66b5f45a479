// What an operation says about itself, so that passes and back ends need not know it by name.
#pragma once

#include <cstdint>

namespace ingot {

// How a node's results come to be.
enum class Form : std::uint8_t {
  given,   // An input, a constant or an iota: nothing computes it.
  view,    // Its operand, seen through other strides.
  placed,  // Its operands, side by side in one buffer.
  kernel,  // A back end computes it.
  host,    // The host decides something here: it reads sizes, or runs a nested graph.
};

// How the tensors of a kernel must lie in memory.
enum class Layouts : std::uint8_t {
  any,      // With any strides.
  natural,  // As the kernel's family asks. It always takes them dense in the operation's Order.
  dense,    // Dense and row-major.
};

// The order of axes that a kernel is written for.
enum class Order : std::uint8_t { row_major, channels_last, position_before_head };

struct Traits {
  Form form = Form::kernel;
  Layouts layouts = Layouts::natural;
  Order order = Order::row_major;
  bool is_composite = false;    // Op::expand can replace it, so a back end may have no kernel for it.
  bool is_product = false;      // It runs on matrix units, whose operands may be stored in 16 or 8 bits.
  bool takes_epilogue = false;  // Its result is a sum, to which a program can apply before it is stored.
  // Each element of the result is one of its operands' elements, so it can run on quantised values.
  bool picks_elements = false;
  // Its kernel finds operand 0 in the result's memory, and changes it there. Lowering copies it there, unless
  // nothing else needs the old value.
  bool updates_in_place = false;
  bool rearranges = false;  // A view that has every element of its operand once.
  bool repeats = false;     // A view that may have an element many times.
};

// What an operand is for. That decides which types it can be stored in.
enum class Role : std::uint8_t {
  exact,    // It keeps the type that the model gave it: an index, a length, a scale.
  matrix,   // It is multiplied, in the type that the product computes in.
  filter,   // The same, as a layer's weights.
  alike,    // It has the result's type.
  summed,   // A kernel reduces it, and reads it in any type.
  element,  // A program reads it at each point, in any type.
  table,    // A program reads it at computed positions, in any type.
};

constexpr bool is_multiplied(Role role) { return role == Role::matrix || role == Role::filter; }
constexpr bool is_read_by_program(Role role) { return role == Role::element || role == Role::table; }
constexpr bool takes_any_type(Role role) { return role == Role::summed || is_read_by_program(role); }

}  // namespace ingot
