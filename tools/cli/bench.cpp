#include <algorithm>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/measure.h"
#include "cli/terminal.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

using Rows = std::vector<std::vector<std::string>>;

std::string per_second(std::int64_t amount, double seconds) {
  return amount > 0 && seconds > 0 ? fmt::format("{:.0f}", static_cast<double>(amount) / seconds / 1e9) : "";
}

std::string share_of_peak(std::int64_t amount, double seconds, double peak) {
  const bool is_known = amount > 0 && seconds > 0 && peak > 0;
  return is_known ? fmt::format("{:.0f}%", 100 * static_cast<double>(amount) / seconds / peak) : "";
}

void print_profile(const EngineTimes& times) {
  double total = 0;
  std::map<std::string, std::pair<double, int>> by_kernel;
  for (const StepInfo& step : times.steps) {
    total += step.seconds;
    by_kernel[step.kernel].first += step.seconds;
    ++by_kernel[step.kernel].second;
  }
  const auto share = [&](double seconds) {
    return fmt::format("{:.1f}%", total > 0 ? 100 * seconds / total : 0);
  };

  Rows steps = {{"", "time", "share", "GFLOP/s", "of peak", "GB/s", "of peak", "step", "kernel", "nodes"}};
  for (const StepInfo& step : times.steps) {
    steps.push_back({std::to_string(steps.size() - 1), format_seconds(step.seconds), share(step.seconds),
                     per_second(step.flops, step.seconds),
                     share_of_peak(step.flops, step.seconds, step.peak_flops),
                     per_second(step.bytes_moved, step.seconds),
                     share_of_peak(step.bytes_moved, step.seconds, step.peak_bandwidth), step.name,
                     step.kernel, first_few(step.nodes)});
  }
  fmt::print("\nThe steps of {}, one at a time: {} in all\n", times.file, format_seconds(total));
  print_table("rrrrrrrlll", steps);

  std::vector<std::pair<std::string, std::pair<double, int>>> slowest(by_kernel.begin(), by_kernel.end());
  std::sort(slowest.begin(), slowest.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  Rows kernels = {{"time", "share", "steps", "kernel"}};
  for (const auto& [kernel, sum] : slowest) {
    kernels.push_back({format_seconds(sum.first), share(sum.first), std::to_string(sum.second), kernel});
  }
  fmt::print("\n");
  print_table("rrrl", kernels);
}

void print_one(const EngineTimes& times) {
  std::vector<std::string> shapes;
  for (const auto& [name, shape] : times.shapes) shapes.push_back(printable(name) + bracketed(shape));
  fmt::print("{} on {}, {}\n", times.file, times.device, join(shapes));
  const auto spread = [](const Timing& timing) {
    return fmt::format("{} (median of {}; min {}, p99 {})", format_seconds(timing.median), timing.runs,
                       format_seconds(timing.min), format_seconds(timing.p99));
  };
  Rows rows = {{"run", spread(times.alone)}};
  if (times.paced) rows.push_back({"paced", spread(*times.paced) + ", with host copies"});
  rows.push_back({"load", format_seconds(times.load.total()) +
                              (times.load.cache_miss.empty() ? "" : ", with the build")});
  rows.push_back({"memory", fmt::format("{}, of which {} weights", format_bytes(times.memory.total()),
                                        format_bytes(times.memory.weights))});
  print_table("ll", rows);
}

void print_several(const BenchReport& report) {
  const bool is_paced = report.engines.front().paced.has_value();
  Rows rows = {{"median", "alone", "in turn", "at once"}};
  if (is_paced) rows.front().insert(rows.front().end(), {"paced, with copies", "p99"});
  const auto median = [](const std::optional<Timing>& timing) {
    return format_seconds(timing.value_or(Timing{}).median);
  };
  double sum = 0;
  for (const EngineTimes& times : report.engines) {
    sum += times.alone.median;
    auto& row = rows.emplace_back(
        std::vector{times.file, median(times.alone), median(times.in_turn), median(times.at_once)});
    if (times.paced) row.insert(row.end(), {median(times.paced), format_seconds(times.paced->p99)});
  }
  rows.push_back({"one run of each", format_seconds(sum), format_seconds(report.round_in_turn),
                  format_seconds(report.round_at_once)});
  print_table("lrrrrr", rows);
}

}  // namespace

void bench_command(const Arguments& arguments) {
  const BenchReport report = measure(arguments);
  if (arguments.json) {
    fmt::print("{}\n", to_json(report));
    return;
  }
  if (report.engines.size() == 1) {
    print_one(report.engines.front());
  } else {
    print_several(report);
  }
  if (!arguments.profile) return;
  for (const EngineTimes& times : report.engines) print_profile(times);
}

}  // namespace ingot::cli
