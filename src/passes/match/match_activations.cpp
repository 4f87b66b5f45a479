// Exporters spell an activation in many orders and with constants rounded in many ways. So it is recognised
// by its values: a few sums and products around one erf, tanh or sigmoid form an analytic function, and one
// that agrees with an activation at a dozen points is that activation.
#include <algorithm>
#include <cmath>

#include "ir/scalar.h"
#include "passes/fuse/region_builder.h"

namespace ingot {
namespace {

constexpr int kDeepest = 10;

bool is_curve(ScalarOp op) { return op == ScalarOp::erf || op == ScalarOp::tanh || op == ScalarOp::sigmoid; }

bool is_analytic(ScalarOp op) {
  return is_curve(op) || op == ScalarOp::add || op == ScalarOp::sub || op == ScalarOp::mul ||
         op == ScalarOp::div;
}

// The value of instruction `index` when instruction `source` is x; nothing if it depends on anything else.
std::optional<double> probe(const Program& program, int index, int source, double x, int depth = 0) {
  const Instruction& at = program.code[index];
  if (index == source) return x;
  if (at.op == ScalarOp::literal) return at.real;
  if (!is_analytic(at.op) || index < source || depth == kDeepest) return std::nullopt;
  const std::optional<double> a = probe(program, at.args[0], source, x, depth + 1);
  if (!a) return std::nullopt;
  if (at.args.size() == 1) return apply_unary(at.op, DType::f64, {.real = *a}).real;
  const std::optional<double> b = probe(program, at.args[1], source, x, depth + 1);
  return b ? std::optional(apply_binary(at.op, DType::f64, {.real = *a}, {.real = *b}).real) : std::nullopt;
}

bool behaves_as(const Program& program, int index, int source, ScalarOp activation) {
  constexpr double kPoints[] = {1.3, -40, -5.1, -2.7, -1.6, -0.8, -0.3, 0.2, 0.7, 2.1, 3.4, 6.2, 1000};
  return std::all_of(std::begin(kPoints), std::end(kPoints), [&](double x) {
    const std::optional<double> value = probe(program, index, source, x);
    return value &&
           std::abs(*value - apply_unary(activation, DType::f64, {.real = x}).real) <= 2e-7 * std::abs(x);
  });
}

}  // namespace

void match_activations(Program& program) {
  constexpr int kLongestSpelling = 24;
  int last_curve = -kLongestSpelling;
  for (int index = 0; index <= program.result(); ++index) {
    Instruction& at = program.code[index];
    if (is_curve(at.op)) last_curve = index;
    if (at.op != ScalarOp::mul || at.type != DType::f32 || index - last_curve >= kLongestSpelling) continue;
    for (int source = last_curve - 1; source >= 0 && at.op == ScalarOp::mul; --source) {
      for (const ScalarOp activation : {ScalarOp::silu, ScalarOp::gelu, ScalarOp::gelu_tanh}) {
        if (at.op == ScalarOp::mul && behaves_as(program, index, source, activation))
          at = {activation, DType::f32, {source}};
      }
    }
  }
}

}  // namespace ingot
