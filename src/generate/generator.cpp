#include "ingot/generator.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <condition_variable>
#include <mutex>
#include <random>
#include <utility>

#include "generate/errors.h"
#include "generate/running_batch.h"

namespace ingot {
namespace generate {

// Lets the threads that wait for tokens take turns at running the batch.
class Scheduler {
 public:
  Scheduler(const GeneratorModel& model, const Options& options) : batch_(model, options) {}

  const RunningBatch& batch() const { return batch_; }

  void add(const std::shared_ptr<Job>& job) {
    const std::lock_guard lock(mutex_);
    job->is_closed = job->is_over();
    if (!job->is_closed) arrived_.push_back(job);
  }

  std::optional<Tokens> next(Job& job) {
    // A caller gets the thread back this often, for signals.
    constexpr std::chrono::milliseconds kLongestWait{100};
    std::unique_lock lock(mutex_);
    const auto has_news = [&] { return job.taken < job.published.size() || job.is_closed; };
    round_ended_.wait_for(lock, kLongestWait, [&] { return has_news() || !is_running_; });
    if (!has_news() && !is_running_) run_round(lock);

    const auto first = static_cast<std::ptrdiff_t>(std::exchange(job.taken, job.published.size()));
    Tokens fresh(job.published.begin() + first, job.published.end());
    if (!fresh.empty() || !job.is_closed) return fresh;
    if (job.failure) std::rethrow_exception(job.failure);
    return std::nullopt;
  }

  Finish finish_of(const Job& job) {
    const std::lock_guard lock(mutex_);
    return job.is_closed ? job.reached : job.is_cancelled ? Finish::cancelled : Finish::not_yet;
  }

 private:
  void run_round(std::unique_lock<std::mutex>& lock) {
    for (std::shared_ptr<Job>& job : std::exchange(arrived_, {})) {
      batch_.add(job);
      open_.push_back(std::move(job));
    }
    is_running_ = true;
    lock.unlock();
    std::exception_ptr interruption;
    try {
      batch_.run_round();
    } catch (...) {
      interruption = std::current_exception();
    }
    lock.lock();
    is_running_ = false;
    publish();
    if (interruption) std::rethrow_exception(interruption);
  }

  void publish() {
    for (const std::shared_ptr<Job>& job : open_) {
      const std::int64_t fresh = job->new_tokens() - std::ssize(job->published);
      job->published.insert(job->published.end(), job->tokens.end() - fresh, job->tokens.end());
      job->is_closed = job->is_over();
    }
    std::erase_if(open_, [](const std::shared_ptr<Job>& job) { return job->is_closed; });
    round_ended_.notify_all();
  }

  RunningBatch batch_;
  std::mutex mutex_;
  std::condition_variable round_ended_;
  bool is_running_ = false;
  std::vector<std::shared_ptr<Job>> arrived_;
  std::vector<std::shared_ptr<Job>> open_;
};

namespace {

const GeneratorModel& checked_model(const GeneratorModel& model) {
  if (model.max_batch < 1)
    refuse(Code::bad_argument, "max_batch is {}, but must be positive", model.max_batch);
  if (model.prompt_chunk < 1)
    refuse(Code::bad_argument, "prompt_chunk is {}, but must be positive", model.prompt_chunk);
  if (model.context_length < 0)
    refuse(Code::bad_argument, "context_length is {}, but cannot be negative", model.context_length);
  return model;
}

void check_settings(const GenerationSettings& settings) {
  const auto expect = [](bool holds, const char* name, auto value, const char* range) {
    if (!holds) refuse(Code::bad_argument, "{} is {}, but must be {}", name, value, range);
  };
  expect(settings.max_tokens >= 0, "max_tokens", settings.max_tokens, "0 or more");
  expect(settings.temperature >= 0 && std::isfinite(settings.temperature), "temperature",
         settings.temperature, "0 or more");
  expect(settings.top_k >= 0, "top_k", settings.top_k, "0, for all, or more");
  expect(settings.top_p > 0 && settings.top_p <= 1, "top_p", settings.top_p, "above 0 and at most 1");
  expect(settings.repetition_penalty > 0 && std::isfinite(settings.repetition_penalty), "repetition_penalty",
         settings.repetition_penalty, "positive");
  if (std::ranges::any_of(settings.choices, &Tokens::empty))
    refuse(Code::bad_argument, "a list of choices is empty");
}

void check_request(const GenerationRequest& request, const RunningBatch& batch) {
  check_settings(request.settings);
  if (request.prompt.empty()) refuse(Code::bad_argument, "the prompt has no tokens");
  const std::int64_t context = batch.model().context_length;
  if (context > 0 && std::ssize(request.prompt) >= context) {
    refuse(Code::bad_shape,
           "the prompt has {} tokens, which leaves no room in the model's context of {}; shorten it",
           request.prompt.size(), context);
  }
  if ((batch.encoder() == nullptr) != request.encoder_inputs.empty()) {
    refuse(Code::bad_argument, "the model has {} encoder, so a request {} inputs for one",
           batch.encoder() ? "an" : "no", batch.encoder() ? "needs" : "cannot have");
  }
  const std::vector<TensorInfo>& outputs = batch.decoder().outputs();
  const std::int64_t vocabulary = std::ranges::find(outputs, kLastLogits, &TensorInfo::name)->shape.back();
  std::vector<const Tokens*> lists{&request.prompt, &request.settings.suppressed,
                                   &request.settings.suppressed_at_first};
  for (const Tokens& choices : request.settings.choices) lists.push_back(&choices);
  for (const Tokens* list : lists) {
    for (const std::int64_t id : *list) {
      if (id < 0 || (vocabulary > 0 && id >= vocabulary))
        refuse(Code::bad_argument, "the token {} is not among the model's {}", id, vocabulary);
    }
  }
}

}  // namespace
}  // namespace generate

Generation::Generation(std::shared_ptr<generate::Scheduler> scheduler, std::shared_ptr<generate::Job> job)
    : scheduler_(std::move(scheduler)), job_(std::move(job)) {}
Generation::Generation(Generation&&) noexcept = default;

Generation& Generation::operator=(Generation&& other) noexcept {
  std::swap(scheduler_, other.scheduler_);
  std::swap(job_, other.job_);
  return *this;
}

Generation::~Generation() { cancel(); }

std::optional<Tokens> Generation::next() { return scheduler_->next(*job_); }

Tokens Generation::rest() {
  Tokens all;
  while (const std::optional<Tokens> more = next()) all.insert(all.end(), more->begin(), more->end());
  return all;
}

void Generation::cancel() {
  if (job_) job_->is_cancelled = true;
}

Finish Generation::finish() const { return scheduler_->finish_of(*job_); }
std::int64_t Generation::reused_tokens() const { return job_->reused; }

Generator::Generator(const GeneratorModel& model, const Options& options)
    : scheduler_(std::make_shared<generate::Scheduler>(generate::checked_model(model), options)) {}

Generation Generator::start(GenerationRequest request) const {
  generate::check_request(request, scheduler_->batch());
  const auto job = std::make_shared<generate::Job>();
  job->seed = request.settings.seed ? *request.settings.seed : std::random_device()();
  job->tokens = request.prompt;
  if (request.settings.max_tokens == 0) job->reached = Finish::max_tokens;
  job->request = std::move(request);
  scheduler_->add(job);
  return {scheduler_, job};
}

std::vector<Tokens> Generator::generate(const std::vector<Tokens>& prompts,
                                        const GenerationSettings& settings) const {
  std::vector<Generation> all;
  all.reserve(prompts.size());
  for (const Tokens& prompt : prompts) all.push_back(start({.prompt = prompt, .settings = settings}));
  std::vector<Tokens> results;
  results.reserve(all.size());
  for (Generation& each : all) results.push_back(each.rest());
  return results;
}

const Engine& Generator::decoder() const { return scheduler_->batch().decoder(); }
const Engine* Generator::encoder() const { return scheduler_->batch().encoder(); }

}  // namespace ingot
