#include "cli/measure.h"

#include <algorithm>
#include <barrier>
#include <chrono>
#include <future>
#include <thread>

#include "cli/inputs.h"
#include "cli/terminal.h"
#include "support/stopwatch.h"

namespace ingot::cli {
namespace {

using Samples = std::vector<double>;

struct Subject {
  Engine engine;
  Inputs inputs;
  Benchmark benchmark;
};

Timing summarize(Samples samples) {
  std::sort(samples.begin(), samples.end());
  return {samples.size(), samples.front(), samples[samples.size() / 2], samples[samples.size() * 99 / 100]};
}

// The count that was asked for, or else the usual one, cut so that slow runs take about `budget` seconds.
int run_count(std::optional<int> asked, int usual, double each, double budget) {
  return asked.value_or(static_cast<int>(std::clamp(budget / each, usual / 10.0, 1.0 * usual)));
}

// One thread for each subject. They start together.
std::vector<Samples> on_threads(std::vector<Subject>& subjects,
                                const std::function<Samples(Subject&)>& work) {
  std::barrier start(static_cast<std::ptrdiff_t>(subjects.size()));
  std::vector<std::future<Samples>> threads;
  threads.reserve(subjects.size());
  for (Subject& subject : subjects) {
    threads.push_back(std::async(std::launch::async, [&] {
      start.arrive_and_wait();
      return work(subject);
    }));
  }
  std::vector<Samples> samples;
  samples.reserve(threads.size());
  for (auto& thread : threads) samples.push_back(thread.get());
  return samples;
}

void time_together(std::vector<Subject>& subjects, const Arguments& arguments, BenchReport& report) {
  double sum = 0;
  for (const EngineTimes& times : report.engines) sum += times.alone.median;
  const int rounds = run_count(arguments.runs, 50, sum, 3);

  std::vector<Samples> in_turn(subjects.size());
  Samples whole_rounds;
  for (int round = 0; round < rounds; ++round) {
    const Stopwatch watch;
    for (std::size_t i = 0; i < subjects.size(); ++i) in_turn[i].push_back(subjects[i].benchmark.time());
    whole_rounds.push_back(watch.seconds());
  }
  report.round_in_turn = summarize(whole_rounds).median;

  const auto repeat = [](int count) {
    return [count](Subject& subject) {
      Samples samples(count);
      for (double& sample : samples) sample = subject.benchmark.time();
      return samples;
    };
  };
  on_threads(subjects, repeat(3));  // Each gets an arena of its own.
  const Stopwatch watch;
  const std::vector<Samples> at_once = on_threads(subjects, repeat(rounds));
  report.round_at_once = watch.seconds() / rounds;

  for (std::size_t i = 0; i < subjects.size(); ++i) {
    report.engines[i].in_turn = summarize(in_turn[i]);
    report.engines[i].at_once = summarize(at_once[i]);
  }
}

// A frame that comes while the last is still running waits, and that counts.
Samples time_paced(const Subject& subject, const Arguments& arguments) {
  using Clock = std::chrono::steady_clock;
  Context context = subject.engine.create_context(arguments.threads);
  const auto views = views_of(subject.inputs);
  for (int i = 0; i < 3; ++i) context.run(views);
  Samples samples(arguments.runs.value_or(100));
  auto due = Clock::now();
  for (double& sample : samples) {
    due += std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(1 / arguments.rate));
    std::this_thread::sleep_until(due);
    context.run(views);
    sample = std::chrono::duration<double>(Clock::now() - due).count();
  }
  return samples;
}

}  // namespace

Timing time_alone(Benchmark& benchmark, const Arguments& arguments) {
  const double first = benchmark.time();
  for (int i = run_count(arguments.warmup, 20, first, 0.5); i > 0; --i) benchmark.time();
  Samples samples(run_count(arguments.runs, 50, first, 3));
  for (double& sample : samples) sample = benchmark.time();
  return summarize(samples);
}

BenchReport measure(const Arguments& arguments) {
  BenchReport report;
  std::vector<Subject> subjects;
  for (const std::string& file : arguments.files) {
    const Engine engine = load_engine(file, arguments);
    Inputs inputs = read_inputs(engine, arguments);
    const std::string advice = make_up_missing_inputs(engine, arguments.options.profiles, inputs);
    EngineTimes& times = report.engines.emplace_back(EngineTimes{file, engine.device()});
    for (const auto& [name, tensor] : inputs) times.shapes[name] = tensor.shape;
    const auto prepare = [&] { return Benchmark(engine, views_of(inputs), arguments.threads); };
    subjects.push_back({engine, inputs, advising_on_sizes(advice, prepare)});
    times.load = engine.load_report();
    times.memory = engine.memory(times.shapes);
  }

  for (std::size_t i = 0; i < subjects.size(); ++i) {
    EngineTimes& times = report.engines[i];
    times.alone = time_alone(subjects[i].benchmark, arguments);
    if (arguments.profile)
      times.steps = subjects[i].benchmark.profile(run_count({}, 20, times.alone.median, 1));
  }
  if (subjects.size() > 1) time_together(subjects, arguments, report);
  if (arguments.rate > 0) {
    const auto paced = on_threads(subjects, [&](Subject& subject) { return time_paced(subject, arguments); });
    for (std::size_t i = 0; i < subjects.size(); ++i) report.engines[i].paced = summarize(paced[i]);
  }
  return report;
}

}  // namespace ingot::cli
