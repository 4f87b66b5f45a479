// A quantised layer's epilogue rescales several times: from the sums, for a bias or a norm, for a residual,
// and to the next grid. Here each run of such steps becomes one multiplication for each tensor and one
// addition.
#include <algorithm>
#include <cmath>
#include <map>

#include "base/dtype.h"
#include "ir/build.h"
#include "ir/evaluate.h"
#include "ir/ops/map.h"
#include "passes/fuse/region_builder.h"
#include "passes/quantize/codes.h"
#include "passes/quantize/quantization.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

// One number, or one for each column.
using Numbers = std::vector<double>;

template <class Combine>
Numbers zip(const Numbers& a, const Numbers& b, Combine combine) {
  Numbers result(std::max(a.size(), b.size()));
  for (size_t i = 0; i < result.size(); ++i) result[i] = combine(a[i % a.size()], b[i % b.size()]);
  if (std::ranges::count(result, result[0]) == std::ssize(result)) result.resize(1);
  return result;
}

Numbers sum_of(const Numbers& a, const Numbers& b) { return zip(a, b, std::plus()); }
Numbers product_of(const Numbers& a, const Numbers& b) { return zip(a, b, std::multiplies()); }

// round(min(max(sum of terms + offset, low), high)), in which all but the sum is optional.
struct Affine {
  std::map<int, Numbers> terms;  // By instruction of the new program.
  Numbers offset{0};
  std::optional<Numbers> low;
  std::optional<Numbers> high;
  bool rounded = false;

  bool is_number() const { return terms.empty(); }
  bool is_plain() const { return !low && !high && !rounded; }
};

class ScaleFolder {
 public:
  ScaleFolder(const Fused& fused, std::span<const Value> inputs, Value result)
      : code_(fused.epilogue.program.code),
        inputs_(inputs),
        result_(result),
        column_axis_(fused.traits().order == Order::channels_last ? 1 : result.rank() - 1) {}

  RegionBuilder::Built run() {
    std::vector<int> readers(code_.size());
    for (const Instruction& at : code_) {
      for (const int argument : at.args) ++readers[argument];
    }
    for (size_t i = 0; i < code_.size(); ++i) {
      forms_.push_back(fold(code_[i]));
      if (readers[i] > 1 && code_[i].type == DType::f32 && !forms_[i].is_number()) forms_[i] = term(emit(i));
    }
    return builder_.finish(emit(code_.size() - 1));
  }

 private:
  static Affine term(int instruction) { return {.terms = {{instruction, {1}}}}; }

  // Only reals are rearranged. An integer is computed as written, and its form serves a later cast alone.
  int emit(size_t index) {
    if (code_[index].type == DType::f32) return emit(forms_[index]);
    return as_written(code_[index]);
  }

  int as_written(Instruction at) {
    if (at.op == ScalarOp::load) return builder_.load(inputs_[at.input]);
    if (at.op == ScalarOp::saturate) {
      at.args = {emit(within(forms_[at.args[0]], at.storage))};
    } else {
      for (int& argument : at.args) argument = emitted(argument);
    }
    return builder_.add(std::move(at));
  }

  int emitted(int index) {
    const auto found = emitted_.find(index);
    return found != emitted_.end() ? found->second : emitted_[index] = emit(index);
  }

  int emit(const Numbers& numbers) {
    if (numbers.size() == 1) return builder_.add(Instruction::literal(DType::f32, numbers[0]));
    const Value row =
        constant(result_.graph(), Array::from_reals(DType::f32, {std::ssize(numbers)}, numbers));
    return builder_.load(broadcast_to(PerAxis{row, column_axis_}.aligned(result_.rank()), result_.shape()));
  }

  int emit(const Affine& form) {
    if (form.is_number()) return emit(form.offset);
    const auto apply = [&](ScalarOp op, int a, int b) { return builder_.add({op, DType::f32, {a, b}}); };
    int total = -1;
    for (const auto& [value, factor] : form.terms) {
      const int scaled = factor == Numbers{1} ? value : apply(ScalarOp::mul, value, emit(factor));
      const bool is_first = total < 0;
      total = is_first ? scaled : apply(ScalarOp::add, total, scaled);
      if (is_first && form.offset != Numbers{0}) total = apply(ScalarOp::add, total, emit(form.offset));
    }
    if (form.low) total = apply(ScalarOp::max, total, emit(*form.low));
    if (form.high) total = apply(ScalarOp::min, total, emit(*form.high));
    return form.rounded ? builder_.add({ScalarOp::round, DType::f32, {total}}) : total;
  }

  // Without what saturating to `type` does anyway.
  static Affine within(Affine form, DType type) {
    if (!is_integer(type)) return form;
    form.rounded = false;
    if (form.low && std::ranges::max(*form.low) < static_cast<double>(lowest_integer(type)) + 0.5)
      form.low.reset();
    if (form.high && std::ranges::min(*form.high) > static_cast<double>(highest_integer(type)) - 0.5)
      form.high.reset();
    return form;
  }

  Affine plain(const Affine& form) { return form.is_plain() ? form : term(emit(form)); }

  Affine times(Affine form, const Numbers& factor) {
    if (form.rounded || std::ranges::min(factor) <= 0) form = plain(form);
    for (auto& [value, own] : form.terms) own = product_of(own, factor);
    form.offset = product_of(form.offset, factor);
    for (std::optional<Numbers>* bound : {&form.low, &form.high}) {
      if (*bound) *bound = product_of(**bound, factor);
    }
    return form;
  }

  Affine plus(Affine a, Affine b) {
    if (a.is_number()) std::swap(a, b);
    // An odd number would turn each tie the other way.
    const auto is_even = [](double x) { return x / 2 == std::round(x / 2); };
    if (!b.is_number() || (a.rounded && !std::ranges::all_of(b.offset, is_even))) a = plain(a);
    b = plain(b);
    for (const auto& [value, factor] : b.terms)
      a.terms[value] = a.terms.contains(value) ? sum_of(a.terms[value], factor) : factor;
    a.offset = sum_of(a.offset, b.offset);
    for (std::optional<Numbers>* bound : {&a.low, &a.high}) {
      if (*bound) *bound = sum_of(**bound, b.offset);
    }
    return a;
  }

  std::optional<Affine> fold_source(const Instruction& at) const {
    Numbers numbers{is_float(at.type) ? at.real : static_cast<double>(at.integer)};
    if (at.op == ScalarOp::load) {
      const std::optional<PerAxis> row = as_per_axis(inputs_[at.input]);
      if (!row || !row->fits(column_axis_) || !row->values.is_constant()) return std::nullopt;
      numbers = sum_of(evaluate_constant(row->values).reals(), {0});
    }
    const auto is_finite = [](double x) { return std::isfinite(x); };
    return std::ranges::all_of(numbers, is_finite) ? std::optional(Affine{.offset = numbers}) : std::nullopt;
  }

  std::optional<Affine> fold_binary(const Instruction& at, Affine a, Affine b) {
    if (at.op == ScalarOp::add) return plus(a, b);
    if (at.op == ScalarOp::sub) return plus(a, times(b, {-1}));
    if (at.op != ScalarOp::div && a.is_number()) std::swap(a, b);
    if (!b.is_number()) return std::nullopt;
    if (at.op == ScalarOp::mul) return times(a, b.offset);
    if (at.op == ScalarOp::div && std::ranges::count(b.offset, 0) == 0)
      return times(a, zip({1}, b.offset, std::divides()));
    if ((at.op != ScalarOp::max && at.op != ScalarOp::min) || a.is_number()) return std::nullopt;
    if (a.rounded || a.high || (at.op == ScalarOp::max && a.low)) a = plain(a);
    (at.op == ScalarOp::max ? a.low : a.high) = b.offset;
    return a;
  }

  std::optional<Affine> fold_known(const Instruction& at) {
    const auto is_linear = [](DType type) { return type == DType::f32 || type == DType::i32; };
    if (!is_linear(at.type)) return std::nullopt;
    if (at.op == ScalarOp::load || at.op == ScalarOp::literal) return fold_source(at);
    if (at.args.empty() || !is_linear(code_[at.args[0]].type)) return std::nullopt;
    Affine first = forms_[at.args[0]];
    if (at.type == DType::i32) {
      // The only integers that are followed are the sums, less their zero points' terms.
      const bool is_correction = at.op == ScalarOp::sub && code_[at.args[0]].op == ScalarOp::accumulator &&
                                 forms_[at.args[1]].is_number();
      return is_correction ? fold_binary(at, first, forms_[at.args[1]]) : std::nullopt;
    }
    if (at.op == ScalarOp::cast) return first;
    if (at.op == ScalarOp::round && !first.is_number()) {
      first.rounded = true;
      return first;
    }
    return at.args.size() == 2 ? fold_binary(at, first, forms_[at.args[1]]) : std::nullopt;
  }

  Affine fold(const Instruction& at) {
    if (std::optional<Affine> form = fold_known(at)) return std::move(*form);
    const int value = as_written(at);
    return term(at.type == DType::i32 ? builder_.add({ScalarOp::cast, DType::f32, {value}}) : value);
  }

  const std::vector<Instruction>& code_;
  std::span<const Value> inputs_;
  Value result_;
  int column_axis_;
  RegionBuilder builder_;
  std::vector<Affine> forms_;  // By instruction of the old program; and so is the next.
  std::map<int, int> emitted_;
};

}  // namespace

Values with_folded_scales(const Node& node, const Values& inputs) {
  const auto* fused = node.as<Fused>();
  if (fused == nullptr || size_of(inputs[0].dtype()) != 1 || product(node.types[0].shape) == 0) return {};
  const int first = fused->first_epilogue_input();
  const RegionBuilder::Built region =
      ScaleFolder(*fused, std::span(inputs).subspan(first), node.output()).run();
  Values operands(inputs.begin(), inputs.begin() + first);
  operands.insert(operands.end(), region.inputs.begin(), region.inputs.end());
  return node.graph->add(fused->with_region(Region(region.program, node.types[0].dtype)), operands);
}

void fold_scales(Graph& graph) { rewrite(graph, with_folded_scales); }

}  // namespace ingot
