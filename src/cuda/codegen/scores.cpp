#include "cuda/codegen/scores.h"

#include <algorithm>
#include <limits>

#include "base/dtype.h"
#include "cuda/codegen/expression.h"

namespace ingot::cuda {
namespace {

constexpr int kKeyAxis = 3;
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
  // An unsigned offset spares its extension to 64 bits.
  const bool is_forward =
      std::ranges::all_of(layout.strides, [](const Dim& stride) { return provably(is_at_most(0, stride)); });
  return fmt::format("read_if({}, args.{} + ({}) + {}({}))", access.valid, name, head,
                     is_forward && !wide ? "u32" : "", access.offset);
}

bool is_key_position(const Program& program, int index, std::span<const Operand> extras) {
  const Instruction& at = program.code[index];
  if (at.op == ScalarOp::cast)
    return is_integer(at.type) && size_of(at.type) >= 4 && is_key_position(program, at.args[0], extras);
  if (at.op != ScalarOp::load || !extras[at.input].is_iota) return false;
  const Layout& layout = extras[at.input].layout;
  return layout.offset == 0 && layout.strides == Dims{0, 0, 0, 1};
}

// A key's row and column in a grid whose side is a multiple of 8. Written so, the compiler sees which scores
// share them.
std::optional<std::string> grid_position(const Program& program, const Instruction& at,
                                         std::span<const Operand> extras) {
  if ((at.op != ScalarOp::div && at.op != ScalarOp::rem) || !is_key_position(program, at.args[0], extras))
    return std::nullopt;
  const Instruction& side = program.code[at.args[1]];
  if (side.op != ScalarOp::literal || side.integer <= 0 || side.integer % 8 != 0) return std::nullopt;
  return at.op == ScalarOp::div
             ? fmt::format("{}(place.key_eights / {})", at.type, side.integer)
             : fmt::format("{}(place.key_eights % {} | place.key_rest)", at.type, side.integer);
}

// A load that depends on a key's column in a narrow grid, and not on its row, gives the same for every block.
std::optional<int> find_repeating_load(const Program& program, std::span<const Operand> extras,
                                       int block_keys) {
  constexpr std::int64_t kWidestKept = 64;  // Half as many registers.
  enum Dependence { fixed, repeating, changing };
  std::vector<Dependence> kinds;
  for (const Instruction& at : program.code) {
    Dependence kind = fixed;
    for (const int argument : at.args) kind = std::max(kind, kinds[argument]);
    if (at.op == ScalarOp::accumulator ||
        (at.op == ScalarOp::load && extras[at.input].layout.strides[kKeyAxis] != 0))
      kind = changing;
    if (at.op == ScalarOp::rem && grid_position(program, at, extras)) {
      const std::int64_t side = program.code[at.args[1]].integer;
      if (side <= kWidestKept && block_keys % side == 0) kind = repeating;
    }
    if (at.op == ScalarOp::load && at.type == DType::f32 && kind == repeating)
      return static_cast<int>(kinds.size());
    kinds.push_back(kind);
  }
  return std::nullopt;
}

class BodyWriter {
 public:
  BodyWriter(KernelBuilder& kernel, BlockBuilder& block, std::span<const Operand> extras)
      : kernel_(kernel), block_(block), extras_(extras) {}

  // A function that returns instruction `result`. Its parameter `kept` has the value of that one.
  std::string write(const Program& program, int result, std::optional<int> kept = std::nullopt) const {
    // A score is rounded to 16 bits only after its exponential, which magnifies the error of a fast function.
    ScalarWriter writer(kernel_, block_, program, {});
    const auto source_of = [&](int index, ScalarWriter::Arguments indices) -> std::optional<std::string> {
      const Instruction& at = program.code[index];
      if (index == kept) return "kept";
      if (at.op == ScalarOp::accumulator) return "scaled_product";
      if (at.op == ScalarOp::load)
        return load_extra(kernel_, block_, program, at, indices, extras_[at.input]);
      return grid_position(program, at, extras_);
    };
    const std::string statements = writer.statements({&result, 1}, source_of);
    return fmt::format("\n{}return {};\n", statements, writer.name(result));
  }

 private:
  KernelBuilder& kernel_;
  BlockBuilder& block_;
  std::span<const Operand> extras_;
};

// If a mask chooses between two numbers by a long condition, a function for the condition and for each
// number.
std::string parts_of_long_choice(const BodyWriter& body, const Program& mask) {
  constexpr size_t kLongestUnrolled = 12;
  const auto is_number = [&](int index) { return mask.code[index].op == ScalarOp::literal; };
  const Instruction* choice = mask.code.size() > kLongestUnrolled ? &mask.code[mask.result()] : nullptr;
  if (choice == nullptr || choice->op != ScalarOp::select || !is_number(choice->args[1]) ||
      !is_number(choice->args[2]))
    return "static constexpr bool kHasLongCondition = false;";
  return fmt::format(R"(static constexpr bool kHasLongCondition = true;
static bool condition(const Args& args, ScorePlace place) {{ {} }}
static f32 if_true(const Args& args) {{ {} }}
static f32 if_false(const Args& args) {{ {} }})",
                     body.write(mask, choice->args[0]), body.write(mask, choice->args[1]),
                     body.write(mask, choice->args[2]));
}

}  // namespace

void define_score_programs(KernelBuilder& kernel, BlockBuilder& block, const Attention& op,
                           std::span<const Operand> extras, int block_keys) {
  const BodyWriter body(kernel, block, extras);
  const bool changes_scores = !op.scores.code.empty();
  const bool has_mask = !op.mask.code.empty();
  const std::optional<int> kept = find_repeating_load(op.scores, extras, block_keys);
  const std::string keep = kept ? body.write(op.scores, *kept) : "return 0;";
  const std::string score =
      changes_scores ? body.write(op.scores, op.scores.result(), kept) : "return scaled_product;";
  const std::string mask = has_mask ? body.write(op.mask, op.mask.result()) : "return 0;";
  kernel.define(fmt::format(R"(struct Programs {{
static constexpr bool kChangesScores = {};
static constexpr bool kHasMask = {};
static constexpr int kKept = {};
static f32 keep(const Args& args, ScorePlace place) {{ {} }}
static f32 score(const Args& args, ScorePlace place, f32 scaled_product, f32 kept) {{ {} }}
static f32 mask(const Args& args, ScorePlace place) {{ {} }}
{}
}};
)",
                            changes_scores, has_mask, kept ? block_keys / 2 : 1, keep, score, mask,
                            parts_of_long_choice(body, op.mask)));
}

}  // namespace ingot::cuda
