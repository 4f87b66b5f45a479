#include "builder/calibration/reference.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace ingot::builder {
namespace {

struct ErrorSums {
  double count = 0;
  double values = 0;
  double squares = 0;
  double errors = 0;  // Squared.

  void add(double got, double wanted) {
    if (!std::isfinite(wanted)) return;
    ++count;
    values += wanted;
    squares += wanted * wanted;
    errors += (got - wanted) * (got - wanted);
  }

  // An output that hardly varies is judged by a tenth of its size.
  double squared_spread() const { return std::max(squares - values * values / count, squares / 100); }
};

}  // namespace

Reference::Reference(const Trials& trials, std::span<const Batch> samples) : samples_(samples) {
  Context context = trials.in_float(trials.graph(true));
  for (const Batch& sample : samples) expected_.push_back(outputs_of(context, sample));
}

Reference::Outputs Reference::outputs_of(Context& context, const Batch& inputs) {
  constexpr std::int64_t kMostKept = 1 << 16;
  Outputs outputs;
  for (const auto& [name, array] : run_batch(context, inputs)) {
    const std::int64_t count = array.count();
    std::int64_t step = count / kMostKept + 1;
    while (std::gcd(step, count) > 1) ++step;  // So that it meets every channel.
    outputs[name] = {count, array.reshaped({count}).sliced(0, 0, (count + step - 1) / step, step).reals()};
  }
  return outputs;
}

Deviation Reference::compare(Context& context, std::size_t count, const Batch& further_inputs) const {
  constexpr Deviation kUnlike{INFINITY, INFINITY};
  std::map<std::string, ErrorSums> sums;
  for (std::size_t i = 0; i < count; ++i) {
    Batch inputs = samples_[i];
    inputs.insert(further_inputs.begin(), further_inputs.end());
    const Outputs actual = outputs_of(context, inputs);
    for (const auto& [name, wanted] : expected_[i]) {
      const auto got = actual.find(name);
      if (got == actual.end() || got->second.elements != wanted.elements) return kUnlike;
      ErrorSums& own = sums[name];
      for (std::size_t j = 0; j < wanted.some.size(); ++j) own.add(got->second.some[j], wanted.some[j]);
    }
  }
  Deviation worst;
  for (const auto& [name, own] : sums) {
    if (std::isnan(own.errors)) return kUnlike;
    if (own.errors == 0) continue;
    worst.relative = std::max(worst.relative, std::sqrt(own.errors / own.squares));
    worst.of_spread = std::max(worst.of_spread, std::sqrt(own.errors / own.squared_spread()));
  }
  return worst;
}

}  // namespace ingot::builder
