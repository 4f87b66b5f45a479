// The reference for a region: one instruction at a time, over a batch of whole rows.
#include <algorithm>
#include <bit>
#include <cmath>

#include "base/dtype.h"
#include "base/error.h"
#include "base/math.h"
#include "base/parallel.h"
#include "base/text.h"
#include "ir/region.h"
#include "ir/scalar.h"
#include "shape/layout.h"

namespace ingot {
namespace {

using Column = std::vector<Element>;

Element reinterpret_bits(DType from, DType to, Element x) {
  if (from == DType::f32) x.integer = std::bit_cast<std::int32_t>(static_cast<float>(x.real));
  if (from == DType::f64) x.integer = std::bit_cast<std::int64_t>(x.real);
  if (to == DType::f32) return {.real = std::bit_cast<float>(static_cast<std::uint32_t>(x.integer))};
  if (to == DType::f64) return {.real = std::bit_cast<double>(x.integer)};
  return {.integer = wrap_integer(to, x.integer)};
}

Element saturated(double x, DType to) {
  if (is_float(to)) {
    const auto clamped = static_cast<float>(std::clamp(x, -largest_finite(to), largest_finite(to)));
    return {.real = decode_float(to, encode_float(to, clamped))};
  }
  if (std::isnan(x)) return {.integer = 0};
  const auto low = static_cast<double>(lowest_integer(to));
  return {.integer = std::llrint(std::clamp(x, low, static_cast<double>(highest_integer(to))))};
}

class Batch {
 public:
  // The inputs' reduced axes come last, so that a row is a range of flat positions.
  Batch(const Program& program, const Arrays& inputs, int rank, const Evaluation& evaluation)
      : program_(program),
        inputs_(inputs),
        rank_(rank),
        evaluation_(evaluation),
        columns_(program.code.size()) {}

  // An empty row still holds one element, for its reductions' results.
  void run(std::int64_t first_row, std::int64_t rows, std::int64_t row_length) {
    first_row_ = first_row;
    rows_ = rows;
    first_ = first_row * row_length;
    row_length_ = row_length;
    for (size_t i = 0; i < columns_.size(); ++i) {
      columns_[i].assign(rows * std::max<std::int64_t>(row_length, 1), Element{});
      execute(program_.code[i], columns_[i]);
    }
  }

  // The rows of the last run, to their place in a dense result.
  void write(const Store& store, const Array& result) const {
    const std::int64_t per_row = store.one_per_row ? 1 : row_length_;
    const std::int64_t pitch = std::max<std::int64_t>(row_length_, 1);
    Column values = columns_[store.value];
    for (std::int64_t i = 0; store.one_per_row && i < rows_; ++i) values[i] = values[i * pitch];
    store_elements(store.dtype, values.data(), result.data + first_row_ * per_row * size_of(store.dtype), 1,
                   rows_ * per_row);
  }

 private:
  void execute(const Instruction& at, Column& out) const {
    const auto argument = [&](int i) -> const Column& { return columns_[at.args[i]]; };
    const auto each = [&](auto compute) {
      for (size_t i = 0; i < out.size(); ++i) out[i] = compute(i);
    };
    const DType from = at.args.empty() ? at.type : program_.code[at.args[0]].type;
    switch (at.op) {
      case ScalarOp::load: return load(at, inputs_[at.input], out);

      case ScalarOp::literal:
        return out.assign(out.size(),
                          is_float(at.type) ? Element{.real = at.real} : Element{.integer = at.integer});
      case ScalarOp::size:
        return out.assign(out.size(), Element{.integer = at.size.evaluate(evaluation_.symbols)});
      case ScalarOp::cast:
        out = argument(0);
        cast_elements(from, at.type, out.data(), std::ssize(out));
        if (at.type == DType::f32)
          each([&](size_t i) { return Element{.real = static_cast<float>(out[i].real)}; });
        return;
      case ScalarOp::bitcast:
        return each([&](size_t i) { return reinterpret_bits(from, at.type, argument(0)[i]); });
      case ScalarOp::round_to:
        return each([&](size_t i) {
          const auto value = static_cast<float>(argument(0)[i].real);
          return Element{.real = decode_float(at.storage, encode_float(at.storage, value))};
        });
      case ScalarOp::saturate:
        return each([&](size_t i) { return saturated(argument(0)[i].real, at.storage); });
      case ScalarOp::select:
        return each([&](size_t i) { return argument(argument(0)[i].integer != 0 ? 1 : 2)[i]; });
      case ScalarOp::check:
        check(at);
        out = argument(0);
        return;
      default: break;
    }
    if (is_reduction(at.op)) return reduce(at, argument(0), out);
    if (at.args.size() == 1) return each([&](size_t i) { return apply_unary(at.op, from, argument(0)[i]); });
    each([&](size_t i) { return apply_binary(at.op, from, argument(0)[i], argument(1)[i]); });
  }

  void check(const Instruction& at) const {
    for (size_t i = 0; row_length_ > 0 && i < columns_[at.args[0]].size(); ++i) {
      const auto argument = [&](int k) { return columns_[at.args[k]][i].integer; };
      if (argument(1) <= argument(0) && argument(0) < argument(2)) continue;
      const std::string& message = evaluation_.node.graph->faults().at(at.integer);
      fail(Code::bad_argument, "{}", filled_in(message, Sizes{argument(0), argument(2)}));
    }
  }

  void reduce(const Instruction& at, const Column& in, Column& out) const {
    const DType wide = is_float(at.type) ? DType::f64 : at.type;
    const std::int64_t pitch = std::max<std::int64_t>(row_length_, 1);
    for (std::int64_t row = 0; row < std::ssize(out); row += pitch) {
      Element total = identity_of(at.op, at.type);
      for (std::int64_t i = 0; i < row_length_; ++i)
        total = apply_binary(combiner_of(at.op), wide, total, in[row + i]);
      if (at.type == DType::f32) total.real = static_cast<float>(total.real);
      std::fill_n(out.begin() + row, pitch, total);
    }
  }

  void load(const Instruction& at, const Array& input, Column& out) const {
    if (row_length_ == 0) return;
    const auto size = static_cast<std::int64_t>(size_of(input.dtype));
    const bool in_runs = at.args.empty() && rank_ > 0;
    for (std::int64_t i = 0, run = 1; i < std::ssize(out); i += run) {
      std::int64_t offset = 0;
      std::int64_t left = first_ + i;
      for (int axis = rank_; axis-- > 0; left /= input.shape[axis])
        offset += left % input.shape[axis] * input.strides[axis];

      bool inside = true;
      for (size_t k = 0; k < at.args.size() && inside; ++k) {
        const std::int64_t index = columns_[at.args[k]][i].integer;
        inside = index >= 0 && index < input.shape[rank_ + k];
        if (inside) offset += index * input.strides[rank_ + k];
      }
      if (in_runs)
        run = std::min(input.shape.back() - (first_ + i) % input.shape.back(), std::ssize(out) - i);
      if (inside)
        load_elements(input.dtype, input.data + offset * size, in_runs ? input.strides.back() : 0, &out[i],
                      run);
    }
  }

  const Program& program_;
  const Arrays& inputs_;
  int rank_;
  const Evaluation& evaluation_;
  std::vector<Column> columns_;
  std::int64_t first_row_ = 0;
  std::int64_t rows_ = 0;
  std::int64_t first_ = 0;  // The flat position of the first row.
  std::int64_t row_length_ = 1;
};

}  // namespace

Arrays evaluate_region(const Region& region, const Sizes& shape, std::span<const Array> inputs,
                       const Evaluation& evaluation) {
  const Instruction& last = region.program.code.back();
  const bool rounds_as_stored = last.op == ScalarOp::round_to && last.storage == region.dtype();
  const bool only_converts = region.program.is_copy() || (region.program.is_conversion() && rounds_as_stored);
  if (only_converts && region.stores.size() == 1) return {inputs[0].converted(region.dtype())};

  AxisOrder order = row_major(static_cast<int>(shape.size()));
  const auto is_kept = [&](int axis) { return std::ranges::count(region.reduced_axes, axis) == 0; };
  std::stable_partition(order.begin(), order.end(), is_kept);
  Arrays ordered(inputs.begin(), inputs.end());

  for (Array& input : ordered) {
    AxisOrder whole = row_major(input.rank());
    std::copy(order.begin(), order.end(), whole.begin());
    input = input.transposed(whole);
  }

  std::int64_t rows = 1;
  std::int64_t row_length = 1;
  for (const int axis : order) (is_kept(axis) ? rows : row_length) *= shape[axis];
  Arrays results;
  for (const Store& store : region.stores) {
    Sizes sizes;
    for (const int axis : order) sizes.push_back(is_kept(axis) || !store.one_per_row ? shape[axis] : 1);
    results.push_back(Array::allocate(store.dtype, sizes));
  }

  constexpr std::int64_t kBatchElements = 1024;
  constexpr std::int64_t kBatchesOfJob = 256;  // Milliseconds, so that a thread is worth starting.
  const std::int64_t batch_rows = ceil_div(kBatchElements, std::max<std::int64_t>(row_length, 1));
  const bool has_work = std::ranges::any_of(results, [](const Array& result) { return result.count() > 0; });
  const std::int64_t job_rows = kBatchesOfJob * batch_rows;
  run_in_parallel(has_work ? ceil_div(rows, job_rows) : 0, [&](size_t job) {
    Batch batch(region.program, ordered, static_cast<int>(shape.size()), evaluation);
    const std::int64_t first = static_cast<std::int64_t>(job) * job_rows;
    for (std::int64_t row = first; row < std::min(first + job_rows, rows); row += batch_rows) {
      batch.run(row, std::min(batch_rows, rows - row), row_length);
      for (size_t k = 0; k < results.size(); ++k) batch.write(region.stores[k], results[k]);
    }
  });
  for (Array& result : results) result = result.transposed(inverse(order));
  return results;
}

}  // namespace ingot
