#include "cli/terminal.h"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdio>

#include "support/text.h"

namespace ingot::cli {
namespace {

volatile std::sig_atomic_t interrupted = 0;

// The build gets a second to notice and clean up. After that, or a second Ctrl-C, the signal takes its
// course.
void on_interrupt(int /*signal*/) {
  interrupted = 1;
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGALRM, [](int) { std::raise(SIGINT); });
  alarm(1);
}

// Earlier GPUs compute FP16 in FP32.
bool has_faster_fp16(const PlanInfo& plan) {
  constexpr std::string_view kPrefix = "sm_";
  if (!plan.target.starts_with(kPrefix)) return false;
  int architecture = 0;
  std::from_chars(plan.target.data() + kPrefix.size(), plan.target.data() + plan.target.size(), architecture);
  return architecture >= 75;
}

}  // namespace

BuildMonitor::BuildMonitor(const Arguments& arguments) : options_(arguments.options) {
  if (std::signal(SIGINT, on_interrupt) == SIG_IGN) std::signal(SIGINT, SIG_IGN);
  options_.progress = [this](std::string_view phase, std::size_t done, std::size_t total) {
    if (interrupted != 0) fail(Code::cancelled, "interrupted");
    progress_.show(total > 1 ? fmt::format("{} {}/{}", phase, done, total) : std::string(phase));
  };
  options_.log = [this, verbose = arguments.verbose](Verbosity verbosity, std::string_view message) {
    if (verbosity == Verbosity::detail && !verbose) return;
    progress_.show("");
    fmt::print(stderr, "note: {}\n", message);
  };
}

BuildMonitor::~BuildMonitor() {
  if (std::signal(SIGINT, SIG_DFL) == SIG_IGN) std::signal(SIGINT, SIG_IGN);
}

ProgressLine::~ProgressLine() {
  if (!shown_.empty()) std::fputs("\r\033[K", stderr);
}

void ProgressLine::show(const std::string& line) {
  if (line == shown_ || isatty(STDERR_FILENO) == 0) return;
  shown_ = line;
  fmt::print(stderr, "\r\033[K{}", line);
}

Engine load_engine(const std::string& file, const Arguments& arguments) {
  const BuildMonitor monitor(arguments);
  Engine engine = load(file, monitor.options());
  if (!engine.load_report().cache_miss.empty()) hint_at_precision(engine.info());
  return engine;
}

void hint_at_precision(const EngineInfo& info) {
  const auto is_f32 = [](const TensorInfo& tensor) { return tensor.dtype == DType::f32; };
  if (info.precision.empty() && std::any_of(info.plans.begin(), info.plans.end(), has_faster_fp16) &&
      std::any_of(info.outputs.begin(), info.outputs.end(), is_f32)) {
    fmt::print(
        stderr,
        "note: the model's own precision is kept; --precision fp16 uses the tensor cores, and is faster\n");
  }
}

std::string format_seconds(double seconds) {
  const auto [amount, unit] = seconds < 1e-4 ? std::pair(seconds * 1e6, "us")
                              : seconds < 1  ? std::pair(seconds * 1e3, "ms")
                                             : std::pair(seconds, "s");
  return fmt::format("{:.{}f} {}", amount, amount < 1 ? 3 : amount < 10 ? 2 : 1, unit);
}

void print_table(std::string_view alignment, std::vector<std::vector<std::string>> rows) {
  for (auto& row : rows) std::ranges::transform(row, row.begin(), printable);
  std::vector<std::size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += "  " + (alignment[i] == 'r' ? padding + row[i] : row[i] + padding);
    }
    fmt::print("{}\n", line.erase(line.find_last_not_of(' ') + 1));
  }
}

std::string first_few(const std::vector<std::string>& names) {
  if (names.size() <= 2) return join(names);
  return fmt::format("{} and {} more", names.front(), names.size() - 1);
}

}  // namespace ingot::cli
