#include "cli/results.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/json.h"
#include "cli/terminal.h"
#include "files/labels.h"
#include "files/naming.h"
#include "ingot/files.h"

namespace ingot::cli {
namespace {

std::vector<std::string> labels_in(const std::string& path) {
  if (path.empty()) return {};
  const Bytes file = read_bytes(path);
  return naming_file(path, [&] { return read_labels(text_of(file)); });
}

// Scores that are not probabilities already are taken for logits.
std::vector<double> probabilities_of(std::vector<double> scores) {
  const auto [lowest, highest] = std::minmax_element(scores.begin(), scores.end());
  if (*lowest >= 0 && *highest <= 1) return scores;
  double sum = 0;
  for (const double largest = *highest; double& score : scores) {
    score = score == largest ? 1 : std::exp(score - largest);  // Also where both are infinite.
    sum += score;
  }
  for (double& score : scores) score /= sum;
  return scores;
}

std::vector<std::vector<RankedClass>> rank(const Tensor& scores, int top,
                                           const std::vector<std::string>& labels) {
  // Trailing axes of size 1 are left over from pooling, as in [1, 1000, 1, 1].
  const auto axis =
      std::find_if(scores.shape.rbegin(), scores.shape.rend(), [](auto size) { return size != 1; });
  const std::int64_t classes = axis == scores.shape.rend() ? 1 : *axis;
  if (!labels.empty() && labels.size() != classes) {
    fail(Code::bad_argument,
         "there are {} labels for {} classes; give the list that the model was trained with", labels.size(),
         classes);
  }
  const Tensor reals = converted(scores, DType::f64);
  const std::span<double> all = elements_of<double>(reals);
  if (std::ranges::any_of(all, [](double score) { return std::isnan(score); }))
    fail(Code::bad_argument, "some scores are NaN; `ingot check` names the node that first gives one");
  std::vector<std::vector<RankedClass>> rows;
  for (auto row = all.begin(); row != all.end(); row += classes) {
    const std::vector<double> probabilities = probabilities_of({row, row + classes});
    std::vector<int> order(classes);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return row[a] > row[b]; });
    order.resize(std::min<std::size_t>(top, order.size()));
    rows.emplace_back();
    for (const int best : order)
      rows.back().push_back({best, probabilities[best], labels.empty() ? "" : labels[best]});
  }
  return rows;
}

void print_best(const std::vector<std::vector<RankedClass>>& rows) {
  for (const std::vector<RankedClass>& row : rows) {
    std::vector<std::vector<std::string>> lines;
    for (const RankedClass& best : row)
      lines.push_back(
          {fmt::format("{:.1f}%", 100 * best.probability), std::to_string(best.index), best.label});
    if (&row != rows.data()) fmt::print("\n");
    print_table("rrl", lines);
  }
}

void print_summary(const std::string& name, const Tensor& tensor) {
  constexpr std::int64_t kShown = 6;
  const TensorView first(tensor.data, tensor.dtype, {std::min(tensor.count(), kShown)});
  const std::string values =
      is_floating(tensor.dtype)
          ? fmt::format("{:.6g}", fmt::join(elements_of<double>(converted(first, DType::f64)), " "))
          : join(elements_of<std::int64_t>(converted(first, DType::i64)), " ");
  fmt::print("{}: {}{}  {}{}\n", printable(name), to_string(tensor.dtype), bracketed(tensor.shape), values,
             tensor.count() > kShown ? " ..." : "");
}

}  // namespace

ResultPrinter::ResultPrinter(const Arguments& arguments)
    : labels_(labels_in(arguments.labels)), top_(arguments.top), is_json_(arguments.json) {
  constexpr int kTopWithLabels = 5;
  if (top_ == 0 && !labels_.empty()) top_ = kTopWithLabels;
}

void ResultPrinter::print(Result result) const {
  const bool ranks = top_ > 0 && !result.outputs.empty();
  if (ranks) result.best = rank(result.outputs.front().second, top_, labels_);
  if (is_json_) return fmt::print("{}\n", to_json(result));
  if (!result.file.empty()) fmt::print("{}\n", printable(result.file));
  if (ranks) return print_best(result.best);
  for (const auto& [name, tensor] : result.outputs) print_summary(name, tensor);
}

}  // namespace ingot::cli
