#include "passes/match/row_norm.h"

#include <variant>
#include <vector>

#include "ir/build.h"
#include "ir/ops/map.h"
#include "passes/match/linear_layer.h"

namespace ingot {
namespace {

// What an instruction of the region may be.
struct Unknown {};
struct OfRow {
  int instruction = 0;  // Of the statistics.
};
struct OfColumn {
  Value values;
};
struct Normed {
  static constexpr int kNoFactor = -1;

  bool is_centred = false;
  int factor = kNoFactor;
  Value scale;
  Value offset;

  bool is_only_centred() const { return factor == kNoFactor && !scale && !offset; }
};
struct Squared {
  bool is_centred = false;
};
using Meaning = std::variant<Unknown, OfRow, OfColumn, Normed, Squared>;

class NormReader {
 public:
  explicit NormReader(const Node& node)
      : node_(node), width_(static_cast<double>(node.output().dim(-1).value())) {
    squares_ = append(ScalarOp::reduce_sum, {norm_.statistics.append({.op = ScalarOp::load, .input = 0})});
  }

  std::optional<RowNorm> read(const Program& program) {
    for (const Instruction& at : program.code)
      meanings_.push_back(at.type == DType::f32 ? meaning_of(at) : Unknown());
    const auto* result = std::get_if<Normed>(&meanings_.back());
    if (result == nullptr || result->factor == Normed::kNoFactor || result->is_centred != total_.has_value())
      return std::nullopt;
    norm_.factor = result->is_centred ? zero_if_flat(result->factor) : result->factor;
    norm_.scale = result->scale;
    norm_.offset = result->offset;
    return norm_;
  }

 private:
  int append(ScalarOp op, std::vector<int> arguments, DType type = DType::f32) {
    return norm_.statistics.append({op, type, std::move(arguments)});
  }
  int number(double value) { return norm_.statistics.append(Instruction::literal(DType::f32, value)); }

  Meaning meaning_of(const Instruction& at) {
    if (at.op == ScalarOp::literal) return OfRow{number(at.real)};
    if (at.op == ScalarOp::load) return at.args.empty() ? loaded(node_.inputs[at.input]) : Unknown();
    if (at.op == ScalarOp::round_to && at.storage == node_.output().dtype()) return meanings_[at.args[0]];
    if (is_reduction(at.op)) return at.op == ScalarOp::reduce_sum ? summed(meanings_[at.args[0]]) : Unknown();

    Instruction of_row = at;
    bool is_of_row = !at.args.empty();
    for (int& argument : of_row.args) {
      const auto* known = std::get_if<OfRow>(&meanings_[argument]);
      is_of_row = is_of_row && known != nullptr;
      if (known != nullptr) argument = known->instruction;
    }
    if (is_of_row) return OfRow{norm_.statistics.append(of_row)};
    if (at.args.size() != 2) return Unknown();

    const auto* left = std::get_if<Normed>(&meanings_[at.args[0]]);
    const auto* right = std::get_if<Normed>(&meanings_[at.args[1]]);
    if (left != nullptr) return combined(at.op, *left, meanings_[at.args[1]]);
    const bool commutes = at.op == ScalarOp::add || at.op == ScalarOp::mul;
    return right != nullptr && commutes ? combined(at.op, *right, meanings_[at.args[0]]) : Unknown();
  }

  Meaning loaded(Value input) {
    if (const Value by_column = as_repeated_row(input)) return OfColumn{cast(by_column, DType::f32)};
    if (norm_.x && norm_.x != input) return Unknown();
    norm_.x = input;
    return Normed();
  }

  Meaning summed(const Meaning& terms) {
    if (const auto* squared = std::get_if<Squared>(&terms))
      return OfRow{squared->is_centred ? spread() : squares_};
    const auto* plain = std::get_if<Normed>(&terms);
    if (plain == nullptr || plain->is_centred || !plain->is_only_centred()) return Unknown();
    if (!total_)
      total_ = append(ScalarOp::reduce_sum, {norm_.statistics.append({.op = ScalarOp::load, .input = 1})});
    return OfRow{*total_};
  }

  Meaning combined(ScalarOp op, Normed x, const Meaning& other) {
    if (const auto* row = std::get_if<OfRow>(&other)) return with_row(op, x, row->instruction);
    if (const auto* same = std::get_if<Normed>(&other)) {
      const bool is_square = op == ScalarOp::mul && x.is_only_centred() && same->is_only_centred() &&
                             x.is_centred == same->is_centred;
      return is_square ? Meaning(Squared{x.is_centred}) : Unknown();
    }
    const auto* column = std::get_if<OfColumn>(&other);
    if (column == nullptr || x.offset) return Unknown();
    if (op == ScalarOp::mul) x.scale = x.scale ? x.scale * column->values : column->values;
    if (op == ScalarOp::add) x.offset = column->values;
    return op == ScalarOp::mul || op == ScalarOp::add ? Meaning(x) : Unknown();
  }

  Meaning with_row(ScalarOp op, Normed x, int row) {
    if (op == ScalarOp::sub && !x.is_centred && x.is_only_centred() && is_mean(row)) {
      norm_.mean = row;
      return Normed{.is_centred = true};
    }
    if (x.offset || (op != ScalarOp::mul && op != ScalarOp::div)) return Unknown();
    const bool is_first = x.factor == Normed::kNoFactor;
    x.factor = op == ScalarOp::mul && is_first ? row : append(op, {is_first ? number(1) : x.factor, row});
    return x;
  }

  bool is_mean(int row) const {
    const std::vector<Instruction>& code = norm_.statistics.code;
    const Instruction& at = code[row];
    if (at.args.size() != 2 || at.args[0] != total_ || code[at.args[1]].op != ScalarOp::literal) return false;
    const double number = code[at.args[1]].real;
    return (at.op == ScalarOp::div && number == width_) || (at.op == ScalarOp::mul && number == 1 / width_);
  }

  // The sum of the squares about the mean. In f32, that difference is far more exact than a 16-bit x is.
  int spread() {
    const int of_mean = append(ScalarOp::mul, {norm_.mean.value(), total_.value()});
    return append(ScalarOp::max, {append(ScalarOp::sub, {squares_, of_mean}), number(0)});
  }

  // A row of equal elements is exactly zero once it is centred. Its factor is vast, and must not meet the
  // errors of rounding that remain where the mean is taken off later.
  int zero_if_flat(int factor) {
    constexpr double kResolution = 0x1p-20;  // Of a variance: the square of a step of f16.
    const int noise = append(ScalarOp::mul, {squares_, number(kResolution)});
    return append(ScalarOp::select,
                  {append(ScalarOp::less, {spread(), noise}, DType::boolean), number(0), factor});
  }

  const Node& node_;
  double width_;
  RowNorm norm_;
  std::vector<Meaning> meanings_;
  int squares_ = 0;
  std::optional<int> total_;
};

}  // namespace

std::optional<RowNorm> match_row_norm(const Node& node) {
  const auto* map = node.as<Map>();
  if (map == nullptr || map->stores.size() != 1 || map->one_per_row()) return std::nullopt;
  if (map->reduced_axes != std::vector{node.output().rank() - 1} || !map->shape.back().is_constant())
    return std::nullopt;
  return NormReader(node).read(map->program);
}

}  // namespace ingot
