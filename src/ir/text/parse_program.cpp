#include "ir/text/parse_program.h"

#include "base/dtype.h"

namespace ingot {
namespace {

std::optional<ScalarOp> take_scalar_op(TextReader& text) {
  for (int i = 0; i <= static_cast<int>(ScalarOp::reduce_min); ++i) {
    if (text.takes(name_of(static_cast<ScalarOp>(i)))) return static_cast<ScalarOp>(i);
  }
  return std::nullopt;
}

int read_reference(TextReader& text, const Program& program) {
  const int index = text.small_integer();
  if (index < 0 || index > program.result()) text.fail_to_find("an earlier instruction");
  return index;
}

Instruction read_instruction(TextReader& text, const Program& program) {
  text.expect(fmt::format("${}:", program.code.size()));
  Instruction at{.type = text.dtype()};
  text.expect("=");
  at.op = take_scalar_op(text).value_or(ScalarOp::literal);
  switch (at.op) {
    case ScalarOp::literal:
      if (is_float(at.type)) {
        at.real = text.real();
      } else {
        at.integer = text.integer();
      }
      break;
    case ScalarOp::load:
    case ScalarOp::row_value: at.input = text.small_integer(); break;
    case ScalarOp::accumulator: at.input = text.takes("second") ? 1 : 0; break;
    case ScalarOp::size: at.size = text.dim(); break;
    case ScalarOp::check: at.integer = text.field("fault").integer(); break;
    case ScalarOp::round_to:
    case ScalarOp::saturate: at.storage = text.dtype(); break;
    default: break;
  }
  while (text.takes("$")) at.args.push_back(read_reference(text, program));
  return at;
}

}  // namespace

ScalarOp read_scalar_op(TextReader& text) {
  const std::optional<ScalarOp> op = take_scalar_op(text);
  if (!op) text.fail_to_find("a scalar operation");
  return *op;
}

Program read_program(TextReader& text) {
  Program program;
  for (text.expect("{"); !text.takes("}"); text.takes(";")) program.append(read_instruction(text, program));
  return program;
}

Region read_region(TextReader& text) {
  const std::vector<int> rows = text.takes("rows=") ? text.axes() : std::vector<int>();
  Region region(read_program(text), std::vector<Store>());
  region.reduced_axes = rows;
  while (text.takes("store $")) {
    Store& store = region.stores.emplace_back(Store{.value = read_reference(text, region.program)});
    text.expect("as");
    store.dtype = text.dtype();
    store.one_per_row = text.takes("per row");
  }
  if (region.stores.empty()) text.fail_to_find("a store");
  return region;
}

}  // namespace ingot
