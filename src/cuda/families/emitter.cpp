#include "cuda/families/emitter.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "lower/step_names.h"
#include "shape/hints.h"

namespace ingot::cuda {
namespace {

SizeAt at_profile(int profile) {
  return [profile](const Dim& dim) { return value_at(dim, profile, &SizeHint::opt); };
}

struct Point {
  int profile = 0;
  bool timed = false;
};

std::map<std::int64_t, Point> points_of(const Dim& extent) {
  const auto profiles = static_cast<int>(count_profiles(extent));
  std::map<std::int64_t, Point> points;
  for (int profile = 0; profile < profiles; ++profile) {
    points.emplace(std::max<std::int64_t>(at_profile(profile)(extent), 1), Point{profile, true});
  }
  if (extent.is_constant()) return points;

  const std::int64_t least = std::max<std::int64_t>(extent.evaluate([](const Symbol&) { return 1; }), 1);
  for (const auto& [optimum, point] : std::map(points)) {
    for (const double factor : {4.0, 0.25, 16.0, 1 / 16.0, 128.0, 1 / 128.0}) {
      const auto size = std::max(least, static_cast<std::int64_t>(static_cast<double>(optimum) * factor));
      const auto neighbour = points.upper_bound(size / 3);
      if (neighbour == points.end() || neighbour->first >= 3 * size)
        points.emplace(size, Point{point.profile, false});
    }
  }
  return points;
}

}  // namespace

void Emitter::add_step(std::string name, std::vector<Choice> choices, const Dim& flops) const {
  std::vector<LaunchSpec> variants;
  table.last_ran_backwards = std::exchange(table.next_runs_backwards, false);
  for (Choice& choice : choices) {
    for (Kernel& kernel : choice.candidates) {
      const auto [known, is_new] =
          table.source_numbers.emplace(kernel.source, static_cast<int>(table.sources.size()));
      if (is_new) table.sources.push_back(std::move(kernel.source));
      kernel.launch.guard = choice.guard * condition;
      kernel.launch.code = static_cast<std::int32_t>(table.candidates.size());
      table.candidates.push_back({known->second, static_cast<int>(table.choices.size())});
      variants.push_back(std::move(kernel.launch));
    }
    choice.candidates.clear();
    table.choices.push_back(std::move(choice));
  }
  block.add_step(std::move(name), std::move(variants), flops);
}

Emitter Emitter::only_if(const Dim& holds) const {
  Emitter narrower = *this;
  narrower.condition = condition * holds;
  return narrower;
}

bool Emitter::choose_backwards() const { return table.next_runs_backwards = !table.last_ran_backwards; }

void Emitter::add_step(std::string name, Kernel kernel) const {
  add_step(std::move(name), {Choice{.candidates = {std::move(kernel)}}});
}

std::vector<Choice> choices_by_size(const Emitter& emitter, const Dim& extent, DType result,
                                    const Dims& problem,
                                    const std::function<Options(std::int64_t, const SizeAt&)>& options_for) {
  std::vector<Choice> choices;
  std::string untimed_before;
  std::int64_t size_before = 0;
  for (const auto& [size, point] : points_of(extent)) {
    const SizeAt size_at = at_profile(point.profile);
    Options options = options_for(size, size_at);
    options.resize(std::min<size_t>(options.size(), point.timed ? emitter.most_candidates : 1));
    const std::string untimed = options.size() == 1 ? options[0].label : "";
    const auto boundary =
        static_cast<std::int64_t>(std::sqrt(static_cast<double>(size_before) * static_cast<double>(size)));
    size_before = size;
    if (!untimed.empty() && untimed == untimed_before) continue;
    untimed_before = untimed;

    if (!choices.empty()) choices.back().guard = is_at_most(extent, boundary);
    Choice& choice =
        choices.emplace_back(Choice{.profile = untimed.empty() ? point.profile : -1, .result = result});
    for (const Dim& dim : problem) choice.problem += fmt::format("{} ", size_at(dim));
    for (const Option& option : options) choice.candidates.push_back(option.make());
  }
  return choices;
}

std::string step_name(std::string_view base, const Region* region) {
  constexpr size_t kMostNamed = 5;
  if (region == nullptr) return std::string(base);
  std::vector<std::string_view> names = operations_of(region->program);
  if (names.size() > kMostNamed) names.erase(names.begin(), names.end() - kMostNamed);
  names.insert(names.begin(), base);
  return join(names, " + ");
}

}  // namespace ingot::cuda
