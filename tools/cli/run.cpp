#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/dtype.h"
#include "base/error.h"
#include "base/file.h"
#include "base/printable.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/outputs.h"
#include "cli/terminal.h"
#include "engine/sink.h"
#include "files/labels.h"
#include "files/naming.h"
#include "files/numpy.h"

namespace ingot::cli {
namespace {

std::vector<std::string> labels_in(const std::string& path) {
  if (path.empty()) return {};
  const Image file = map_file(path);
  return naming_file(path, [&] { return read_labels(file.bytes); });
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

void print_top(const Array& scores, int top, const std::vector<std::string>& labels) {
  // Trailing axes of size 1 are left over from pooling, as in [1, 1000, 1, 1].
  const auto axis =
      std::find_if(scores.shape.rbegin(), scores.shape.rend(), [](auto size) { return size != 1; });
  const std::int64_t classes = axis == scores.shape.rend() ? 1 : *axis;
  if (!labels.empty() && labels.size() != classes) {
    fail(Code::bad_argument,
         "there are {} labels for {} classes; give the list that the model was trained with", labels.size(),
         classes);
  }
  const std::vector<double> all = scores.reals();
  if (std::ranges::any_of(all, [](double score) { return std::isnan(score); }))
    fail(Code::bad_argument, "some scores are NaN; `ingot check` names the node that first gives one");
  for (auto row = all.begin(); row != all.end(); row += classes) {
    const std::vector<double> probabilities = probabilities_of({row, row + classes});
    std::vector<int> order(classes);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return row[a] > row[b]; });
    order.resize(std::min<std::size_t>(top, order.size()));

    std::vector<std::vector<std::string>> lines;
    lines.reserve(order.size());
    for (const int best : order) {
      lines.push_back({fmt::format("{:.1f}%", 100 * probabilities[best]), std::to_string(best),
                       labels.empty() ? "" : labels[best]});
    }
    if (row != all.begin()) fmt::print("\n");
    print_table("rrl", lines);
  }
}

void print_summary(const std::string& name, const Array& array) {
  constexpr std::int64_t kShown = 6;
  std::vector<std::string> values;
  const Array first = array.reshaped({array.count()}).sliced(0, 0, std::min(array.count(), kShown));
  if (is_float(array.dtype)) {
    for (const double value : first.reals()) values.push_back(fmt::format("{:.6g}", value));
  } else {
    for (const std::int64_t value : first.integers()) values.push_back(std::to_string(value));
  }
  if (array.count() > kShown) values.emplace_back("...");
  fmt::print("{}: {}{}  {}\n", printable(name), array.dtype, bracketed(array.shape), join(values, " "));
}

}  // namespace

void run_command(const Arguments& arguments) {
  const std::vector<std::string> labels = labels_in(arguments.labels);
  std::optional<engine::FileSink> file;
  if (!arguments.output.empty()) {
    check_output(arguments.output, arguments);
    file.emplace(arguments.output);
  }

  const Engine engine = load_engine(arguments.files.front(), arguments);
  const bool to_npy = arguments.output.ends_with(".npy");
  if (to_npy && engine.outputs().size() != 1) {
    fail(Code::bad_argument, "the model has {} outputs, and a .npy holds one; write to a .npz",
         engine.outputs().size());
  }
  const Inputs inputs = read_inputs(engine, arguments);
  const auto tensors = engine.create_context(arguments.threads).run(views_of(inputs));
  NamedArrays outputs;
  for (const TensorInfo& info : engine.outputs()) {
    const auto add = [&](const std::string& name) {
      const auto found = tensors.find(name);
      if (found == tensors.end()) return false;
      const Tensor& tensor = found->second;
      outputs.emplace_back(name, Array::borrow(tensor.dtype, tensor.shape, tensor.data, tensor.owner));
      return true;
    };
    add(info.name);
    for (std::size_t i = 0; info.is_sequence && add(element_name(info.name, i));) ++i;
  }
  if (file) {
    file->write(to_npy && !outputs.empty() ? write_npy(outputs.front().second) : write_npz(outputs));
    file->commit();
  }

  if (!outputs.empty() && (arguments.top > 0 || !labels.empty())) {
    print_top(outputs.front().second, arguments.top > 0 ? arguments.top : 5, labels);
  } else {
    for (const auto& [name, array] : outputs) print_summary(name, array);
  }
}

}  // namespace ingot::cli
