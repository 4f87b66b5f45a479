#include "cuda/codegen/scores.h"

#include <limits>

#include "cuda/codegen/expression.h"

namespace ingot::cuda {
namespace {

constexpr const char* kPlace[] = {"place.batch", "place.head", "place.query", "place.key"};

// Whether a step within one head may leave the range of an int.
bool needs_wide_offsets(const Layout& layout) {
  Dim reach = 0;
  for (int axis = 2; axis < layout.rank(); ++axis)
    reach = reach + layout.shape[axis] * max(layout.strides[axis], -layout.strides[axis]);
  return !provably(is_less(reach, std::numeric_limits<int>::max()));
}

std::string load_extra(KernelBuilder& kernel, BlockBuilder& block, const Program& program,
                       const Instruction& load, ScalarWriter::Arguments indices, const Operand& extra) {
  const Layout& layout = extra.layout;
  const bool wide = needs_wide_offsets(layout) && !extra.is_iota;
  const auto along = [&](int axis, bool is_wide) {
    return fmt::format("{} * {}", kPlace[axis], kernel.expression(layout.strides[axis], is_wide));
  };
  const std::string head = along(0, true) + " + " + along(1, true);
  ElementAccess access{along(2, wide) + " + " + along(3, wide), "true"};
  access.add_indices(kernel, program, load, indices, layout, wide);
  if (extra.is_iota)
    return fmt::format("{} ? {} + {} + ({}) : 0", access.valid, kernel.expression(layout.offset, true), head,
                       access.offset);

  const std::string name = fmt::format("extra{}", load.input);
  kernel.pointer(name, extra.dtype, block.address(extra));
  return fmt::format("read_if({}, args.{} + (place.zero + {}) + ({}))", access.valid, name, head,
                     access.offset);
}

std::string body_of(KernelBuilder& kernel, BlockBuilder& block, const Program& program,
                    std::span<const Operand> extras, std::string_view if_empty) {
  if (program.code.empty()) return fmt::format("return {};", if_empty);
  // A score is rounded to 16 bits only after its exponential, which magnifies the error of a fast function.
  ScalarWriter writer(kernel, block, program, {});
  const int result = program.result();
  const std::string statements = writer.statements(
      {&result, 1}, [&](int index, ScalarWriter::Arguments indices) -> std::optional<std::string> {
        const Instruction& at = program.code[index];
        if (at.op == ScalarOp::accumulator) return "scaled_product";
        if (at.op == ScalarOp::load) return load_extra(kernel, block, program, at, indices, extras[at.input]);
        return std::nullopt;
      });
  return fmt::format("\n{}return {};\n", statements, writer.name(result));
}

}  // namespace

void define_score_programs(KernelBuilder& kernel, BlockBuilder& block, const Attention& op,
                           std::span<const Operand> extras) {
  const std::string score = body_of(kernel, block, op.scores, extras, "scaled_product");
  const std::string mask = body_of(kernel, block, op.mask, extras, "0");
  kernel.define(fmt::format(R"(struct Programs {{
static constexpr bool kChangesScores = {};
static constexpr bool kHasMask = {};
static f32 score(const Args& args, ScorePlace place, f32 scaled_product) {{ {} }}
static f32 mask(const Args& args, ScorePlace place) {{ {} }}
}};
)",
                            !op.scores.code.empty(), !op.mask.code.empty(), score, mask));
}

}  // namespace ingot::cuda
