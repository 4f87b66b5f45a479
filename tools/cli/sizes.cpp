#include "cli/sizes.h"

#include "base/error.h"
#include "runtime/footprint.h"

namespace ingot::cli {

std::string broken_constraint(const plan::Plan& plan, Sizes symbols) try {
  const plan::Block& main = plan.blocks.front();
  Sizes slots = runtime::all_slots(main, symbols);
  std::vector<Sizes> shapes;
  shapes.reserve(main.inputs.size());
  for (const plan::Port& port : main.inputs) shapes.push_back(runtime::shape_of(port, slots));
  runtime::enter_block(main, shapes, symbols, slots);
  return "";
} catch (const Error& error) {
  if (error.code() != Code::bad_shape) throw;
  return error.what();
}

}  // namespace ingot::cli
