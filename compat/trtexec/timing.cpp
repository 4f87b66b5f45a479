#include "trtexec/timing.h"

#include <algorithm>
#include <chrono>
#include <future>
#include <limits>
#include <thread>

#include "ingot/benchmark.h"
#include "notation/layer_info.h"

namespace ingot::trtexec {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

// When to stop. Its clock starts when it is made.
class Pace {
 public:
  explicit Pace(const Flags& flags)
      : iterations_(flags.integer("iterations", 10)),
        warm_up_(flags.real("warmUp", 200)),
        duration_(1e3 * flags.real("duration", 3, -1)),
        idle_(flags.real("idleTime", 0)) {
    if (duration_ < 0) duration_ = std::numeric_limits<double>::infinity();
    std::this_thread::sleep_for(Milliseconds(flags.real("sleepTime", 0)));
    start_ = std::chrono::steady_clock::now();
  }

  double now() const { return Milliseconds(std::chrono::steady_clock::now() - start_).count(); }
  bool is_warming_up() const { return now() < warm_up_; }
  bool is_done(std::size_t runs) const {
    return runs >= std::max<std::size_t>(iterations_, 1) && now() >= warm_up_ + duration_;
  }
  void rest() const { std::this_thread::sleep_for(Milliseconds(idle_)); }

 private:
  std::size_t iterations_;
  double warm_up_;
  double duration_;
  double idle_;
  std::chrono::steady_clock::time_point start_;
};

Trace time_stream(Benchmark& benchmark, const Pace& pace, const std::map<std::string, TensorView>& uploads,
                  bool downloads) {
  Trace trace;
  for (; pace.is_warming_up(); ++trace.warm_ups) benchmark.time_stages(uploads, downloads);
  while (!pace.is_done(trace.queries.size())) {
    const double start = pace.now();
    const StageTimes times = benchmark.time_stages(uploads, downloads);
    trace.queries.push_back({start, 1e3 * times.upload, 1e3 * times.enqueue, 1e3 * times.compute,
                             1e3 * times.download, pace.now()});
    pace.rest();
  }
  return trace;
}

}  // namespace

Trace time_queries(const Engine& engine, const Tensors& inputs, const Flags& flags) {
  const bool copies = !flags.has("noDataTransfers");
  const std::map<std::string, TensorView> views = views_of(inputs);
  const std::map<std::string, TensorView> uploads = copies ? views : views_of({});
  std::vector<Benchmark> streams;
  for (int i = flags.integer("infStreams", flags.integer("streams", 1, 1), 1); i > 0; --i)
    streams.emplace_back(engine, views);

  const Pace pace(flags);
  std::vector<std::future<Trace>> running;
  for (Benchmark& stream : streams)
    running.push_back(
        std::async(std::launch::async, [&] { return time_stream(stream, pace, uploads, copies); }));
  Trace all;
  for (std::future<Trace>& result : running) {
    const Trace trace = result.get();
    all.warm_ups += trace.warm_ups;
    all.queries.insert(all.queries.end(), trace.queries.begin(), trace.queries.end());
  }
  std::ranges::sort(all.queries, {}, &Query::start);
  return all;
}

std::vector<StepTimes> time_steps(const Engine& engine, const Tensors& inputs, const Flags& flags) {
  Benchmark benchmark(engine, views_of(inputs));
  const Pace pace(flags);
  while (pace.is_warming_up()) benchmark.time();
  std::vector<StepTimes> steps;
  for (std::size_t runs = 0; !pace.is_done(runs); ++runs) {
    const std::vector<StepInfo> profile = benchmark.profile(0);
    for (std::size_t i = 0; i < profile.size(); ++i) {
      if (i == steps.size()) steps.push_back({notation::layer_name(profile[i])});
      steps[i].times.push_back(1e3 * profile[i].seconds);
    }
  }
  return steps;
}

}  // namespace ingot::trtexec
