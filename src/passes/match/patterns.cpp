#include "passes/match/patterns.h"

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/ops/composites.h"
#include "ir/ops/map.h"
#include "ir/ops/quantized.h"
#include "ir/ops/recurrence.h"
#include "passes/passes.h"

namespace ingot {

bool multiplies_codes(const Node& node) {
  return node.traits.is_product && size_of(node.inputs[0].dtype()) == 1;
}

std::optional<Values> match(Value value, ScalarOp op) {
  const auto* map = producer<Map>(value);
  if (map == nullptr || map->program.code.back().op != op) return std::nullopt;
  Values operands;
  for (const int argument : map->program.code.back().args) {
    const Instruction& load = map->program.code[argument];
    if (load.op != ScalarOp::load || !load.args.empty()) return std::nullopt;
    operands.push_back(value.node->inputs[load.input]);
  }
  return operands;
}

Value skip_conversions(Value value) {
  const auto* map = producer<Map>(value);
  const bool converts =
      map != nullptr && map->program.is_conversion() && is_float(value.node->inputs[0].dtype());
  // Rounding to eight bits is the model's intent, and not a matter of storage.
  return converts && is_float(value.dtype()) && size_of(value.dtype()) > 1
             ? skip_conversions(value.node->inputs[0])
             : value;
}

std::optional<Scaled> match_scaled(Value value) {
  if (const std::optional<Values> factors = match(value, ScalarOp::mul)) {
    for (const int side : {0, 1}) {
      if (const std::optional<double> number = uniform_value((*factors)[side]))
        return Scaled{(*factors)[1 - side], *number};
    }
  }
  if (const std::optional<Values> quotient = match(value, ScalarOp::div)) {
    if (const std::optional<double> number = uniform_value((*quotient)[1]))
      return Scaled{(*quotient)[0], 1 / *number};
  }
  return std::nullopt;
}

}  // namespace ingot
