// Einsum, as a chain of matrix products.
#include <algorithm>
#include <cctype>

#include "base/limits.h"
#include "frontend/onnx/ops/idioms.h"

namespace ingot::onnx {
namespace {

// One character for each axis. Those of an ellipsis are numbers below any letter, counted from its end.
using Labels = std::string;

struct Operand {
  Value value;
  Labels labels;
};

bool contains(std::string_view labels, char label) { return labels.find(label) != std::string_view::npos; }

// Those of `labels` that are among `others`, or that are not.
Labels common(Labels labels, std::string_view others) {
  std::erase_if(labels, [&](char label) { return !contains(others, label); });
  return labels;
}
Labels without(Labels labels, std::string_view others) {
  std::erase_if(labels, [&](char label) { return contains(others, label); });
  return labels;
}

Labels ellipsis_labels(int count) {
  Labels labels;
  for (int i = count; i > 0; --i) labels += static_cast<char>(i);
  return labels;
}

Labels parse_term(std::string_view term, int ellipsis_axes) {
  Labels labels(term);
  const std::size_t dots = labels.find("...");
  if (dots != Labels::npos) labels.erase(dots, 3);
  if (!std::ranges::all_of(labels, [](unsigned char label) { return std::isalpha(label) != 0; })) {
    fail(Code::bad_model, "'{}' is not a term of an equation", term);
  }
  return dots == Labels::npos ? labels : labels.insert(dots, ellipsis_labels(ellipsis_axes));
}

Dims sizes_for(const Operand& x, std::string_view labels) {
  Dims sizes;
  for (const char label : labels)
    sizes.push_back(contains(x.labels, label) ? x.value.shape()[x.labels.find(label)] : 1);
  return sizes;
}

// With its axes in the order of `labels`, and size 1 for those that it lacks.
Value arranged(const Operand& x, const Labels& labels) {
  std::vector<int> order;
  for (const char label : common(labels, x.labels)) order.push_back(static_cast<int>(x.labels.find(label)));
  return reshape(transpose(x.value, order), sizes_for(x, labels));
}

// A label that is repeated takes the diagonal.
Operand take_diagonals(const Operand& x) {
  Labels distinct;
  for (const char label : x.labels) distinct += without({label}, distinct);
  if (distinct == x.labels) return x;
  const Dims shape = sizes_for(x, distinct);
  std::vector<AxisIndex> sources;
  for (int axis = 0; axis < x.value.rank(); ++axis) {
    const int position = static_cast<int>(distinct.find(x.labels[axis]));
    x.value.graph().require(is_equal(x.value.dim(axis), shape[position]), "a diagonal has sides {} and {}",
                            {x.value.dim(axis), shape[position]});
    sources.emplace_back(coordinate(x.value.graph(), shape, position));
  }
  return {gather(x.value, sources, shape), distinct};
}

Operand sum_all_but(const Operand& x, std::string_view needed) {
  std::vector<int> axes;
  for (const char label : without(x.labels, needed)) axes.push_back(static_cast<int>(x.labels.find(label)));
  const Labels kept = common(x.labels, needed);
  return {reshape(reduce(ScalarOp::reduce_sum, x.value, axes), sizes_for(x, kept)), kept};
}

// The product, summed over all the labels that are not needed later.
Operand contract(Operand a, Operand b, const Labels& needed) {
  a = sum_all_but(a, needed + b.labels);
  b = sum_all_but(b, needed + a.labels);
  const Labels batch = common(common(a.labels, b.labels), needed);
  const Labels inner = without(common(a.labels, b.labels), needed);
  const Labels rows = without(a.labels, b.labels);
  const Labels columns = without(b.labels, a.labels);
  const Labels result = batch + rows + columns;
  if (inner.empty()) return {arranged(a, result) * arranged(b, result), result};

  const Dims inner_sizes = broadcast_shapes(a.value.graph(), sizes_for(a, inner), sizes_for(b, inner));
  const auto as_matrices = [&](const Operand& x, const Labels& outer) {
    const Value whole =
        broadcast_to(arranged(x, batch + outer + inner), joined(sizes_for(x, batch + outer), inner_sizes));
    return reshape(whole, joined(sizes_for(x, batch), {product(sizes_for(x, outer)), product(inner_sizes)}));
  };
  const Value y = matmul(as_matrices(a, rows), move_axis(as_matrices(b, columns), -1, -2));
  return {reshape(y, joined(joined(sizes_of(y, 0, y.rank() - 2), sizes_for(a, rows)), sizes_for(b, columns))),
          result};
}

std::vector<Operand> parse_operands(std::string_view terms, const Values& inputs) {
  if (std::ranges::count(terms, ',') + 1 != std::ssize(inputs)) {
    fail(Code::bad_model, "'{}' does not have a term for each of its {} inputs", terms, inputs.size());
  }
  std::vector<Operand> operands;
  for (const Value input : inputs) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(terms.size(), term.size() + 1));
    const Labels labels = parse_term(term, input.rank() - static_cast<int>(parse_term(term, 0).size()));
    if (labels.size() != input.rank())
      fail(Code::bad_shape, "the term '{}' does not fit {}", term, input.type());
    operands.push_back({input, labels});
  }
  return operands;
}

Results lower_einsum(Call& call) {
  std::string equation(call.text("equation"));
  std::erase(equation, ' ');
  const std::size_t arrow = equation.find("->");
  std::vector<Operand> operands = parse_operands(equation.substr(0, arrow), call.inputs());

  Labels all;
  for (const Operand& operand : operands) all += operand.labels;
  const Labels broadcast = common(ellipsis_labels(limits::kRank), all);
  Labels result;
  if (arrow != std::string::npos) {
    result = parse_term(equation.substr(arrow + 2), static_cast<int>(broadcast.size()));
  } else {
    result = without(all, broadcast);
    std::erase_if(result, [&](char label) { return std::ranges::count(all, label) > 1; });
    std::ranges::sort(result);
    result.insert(0, broadcast);
  }
  for (const char label : result) {
    if (!contains(all, label) || std::ranges::count(result, label) > 1) {
      fail(Code::bad_model, "the result of '{}' has a label that is new or repeated", equation);
    }
  }

  Operand total = take_diagonals(operands.front());
  for (std::size_t i = 1; i < operands.size(); ++i) {
    Labels needed = result;
    for (std::size_t later = i + 1; later < operands.size(); ++later) needed += operands[later].labels;
    total = contract(total, take_diagonals(operands[i]), needed);
  }
  return arranged(sum_all_but(total, result), result);
}

}  // namespace

Operators einsum_operators() { return {{"Einsum", lower_einsum}}; }

}  // namespace ingot::onnx
