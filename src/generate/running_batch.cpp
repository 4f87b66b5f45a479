#include "generate/running_batch.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "generate/host_tensors.h"
#include "ingot/memory.h"

namespace ingot::generate {
namespace {

// A GPU runs this long without the host, which then costs it little. A reader sees no pause.
constexpr double kSecondsOfBurst = 0.012;
constexpr std::int64_t kSmallestChunk = 16;

std::int64_t common_prefix(const Tokens& a, const Tokens& b) {
  return std::ranges::mismatch(a, b).in1 - a.begin();
}

std::optional<SourceEncoder> encoder_of(const GeneratorModel& model, const Options& options) {
  return model.encoder.empty() ? std::nullopt : std::make_optional<SourceEncoder>(model, options);
}

// Under the process's limit it would hold the weights once more.
std::optional<PromptReader> reader_of(const GeneratorModel& model, const Options& options,
                                      const StepEngine& step) {
  if (!step.needs_reader || memory_usage(step.engine.device()).limit != 0) return std::nullopt;
  try {
    return std::make_optional<PromptReader>(model, options);
  } catch (const Error& error) {
    if (error.code() != Code::out_of_memory) throw;
    return std::nullopt;
  }
}

}  // namespace

RunningBatch::RunningBatch(const GeneratorModel& model, const Options& options)
    : model_(model),
      source_(encoder_of(model, options)),
      step_(load_step(model, options)),
      prompt_reader_(reader_of(model, options, step_)),
      context_(step_.engine.create_context(model.threads)),
      sampler_(step_.engine, model),
      has_rows_(step_.engine.has_state_rows()) {
  if (!has_rows_) model_.max_batch = 1;
}

std::int64_t RunningBatch::tokens_left(const Job& job) const {
  const std::int64_t wanted = job.request.settings.max_tokens - job.new_tokens();
  return model_.context_length > 0 ? std::min(wanted, model_.context_length - std::ssize(job.tokens))
                                   : wanted;
}

// The last job takes the place of one that leaves, so that the others' rows stay where they are in memory.
void RunningBatch::drop_finished() {
  const auto is_over = [](const std::shared_ptr<Job>& job) {
    if (job->is_cancelled && !job->is_over()) job->reached = Finish::cancelled;
    return job->is_over();
  };
  std::erase_if(waiting_, is_over);
  for (std::size_t i = running_.size(); i-- > 0;) {
    if (!is_over(running_[i])) continue;
    if (running_[i]->row >= 0) rows_[running_[i]->row].is_taken = false;
    running_[i] = running_.back();
    running_.pop_back();
  }
}

// Each row takes memory, so there are no more than have run at once.
std::int64_t RunningBatch::choose_row(const Job& job) {
  const auto cost = [&](const Row& row) {
    return std::tuple(row.is_taken, -common_prefix(row.cached, job.tokens), row.last_round);
  };
  const auto best = std::ranges::min_element(rows_, {}, cost);
  if (best != rows_.end() && !best->is_taken) return best - rows_.begin();
  rows_.emplace_back();
  return std::ssize(rows_) - 1;
}

void RunningBatch::admit(Job& job) {
  job.row = choose_row(job);
  Row& row = rows_[job.row];
  row.is_taken = true;
  // The last token runs again, for its logits.
  std::int64_t kept =
      source_ ? 0 : std::min(common_prefix(row.cached, job.tokens), std::ssize(job.tokens) - 1);
  if (has_rows_) {
    context_.select_state_rows({job.row});
    context_.truncate_state(kept);
  } else if (kept != std::ssize(row.cached) || source_) {
    // Not every state can be cut back.
    kept = 0;
    context_.reset_state();
  }
  row.cached.resize(kept);
  job.reused = std::min(kept, std::ssize(job.request.prompt));
  if (!source_) return;
  const std::map<std::string, Tensor> states = source_->encode(job.request.encoder_inputs);
  context_.set_state({states.begin(), states.end()});
}

void RunningBatch::select(std::span<Job* const> jobs) {
  std::vector<std::int64_t> rows;
  for (const Job* job : jobs) {
    rows.push_back(job->row);
    rows_[job->row].last_round = round_;
  }
  if (has_rows_) context_.select_state_rows(rows);
}

Tensor RunningBatch::enqueue(const Tensor& ids) {
  context_.bind(kTokenInput, ids);
  context_.enqueue();
  return context_.take_output(kLastLogits);
}

void RunningBatch::append(Job& job, std::span<const std::int64_t> tokens) const {
  const GenerationSettings& settings = job.request.settings;
  for (std::size_t i = 0; i < tokens.size() && !job.is_over(); ++i) {
    job.tokens.push_back(tokens[i]);
    if (std::ranges::count(settings.stop_tokens, tokens[i]) > 0) {
      job.reached = Finish::stop_token;
    } else if (tokens_left(job) <= 0) {
      job.reached = job.new_tokens() >= settings.max_tokens ? Finish::max_tokens : Finish::context_length;
    }
  }
}

// That begins at the first token, whatever is cached, and needs more memory than steps do.
bool RunningBatch::reads_at_once(const Job& job) const {
  constexpr std::int64_t kTokensInTimeOfStep = 8;  // At the least.
  const std::int64_t steps = uncached(job) - 1;
  return prompt_reader_ && chunk_ == model_.prompt_chunk && steps > 1 &&
         steps * kTokensInTimeOfStep >= std::ssize(job.tokens);
}

Tensor RunningBatch::read_at_once(Job& job) {
  Tensor logits = prompt_reader_->read(job.tokens, context_);
  rows_[job.row].cached = job.tokens;
  job.reused = 0;
  return logits;
}

Tensor RunningBatch::read_chunk(const Job& job) {
  Tokens& cached = rows_[job.row].cached;
  const std::int64_t count = step_.takes_one_token ? 1 : std::min(uncached(job), chunk_);
  const auto chunk = std::span(job.tokens).subspan(cached.size(), count);
  Tensor logits = enqueue(integers_of(decoder().inputs().front().dtype, {1, std::ssize(chunk)}, chunk));
  cached.insert(cached.end(), chunk.begin(), chunk.end());
  return logits;
}

void RunningBatch::take_chunk(Job& job) {
  Job* const alone[] = {&job};
  select(alone);
  const Tensor logits = reads_at_once(job) ? read_at_once(job) : read_chunk(job);
  if (uncached(job) > 0) return context_.synchronize();
  sampler_.enqueue(logits, alone, 0);
  const Tokens first = sampler_.read(1).front();
  context_.synchronize();
  append(job, first);
}

void RunningBatch::decode(std::span<Job* const> jobs, bool is_hurried) {
  std::int64_t steps = 1;
  if (!is_hurried && seconds_a_step_ > 0 && has_rows_ && decoder().device() != "cpu")
    steps = std::clamp<std::int64_t>(static_cast<std::int64_t>(kSecondsOfBurst / seconds_a_step_), 1,
                                     Sampler::kMostSteps);
  Tokens last;
  for (const Job* job : jobs) {
    steps = std::min(steps, Sampler::adjusts(*job) ? 1 : tokens_left(*job));
    last.push_back(job->tokens.back());
  }
  select(jobs);

  const auto began = std::chrono::steady_clock::now();
  Tensor ids = integers_of(decoder().inputs().front().dtype, {std::ssize(jobs), 1}, last);
  for (std::int64_t step = 0; step < steps; ++step) ids = sampler_.enqueue(enqueue(ids), jobs, step);
  const std::vector<Tokens> made = sampler_.read(steps);
  context_.synchronize();
  seconds_a_step_ = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count() /
                    static_cast<double>(steps);

  for (std::size_t i = 0; i < jobs.size(); ++i) {
    Tokens& cached = rows_[jobs[i]->row].cached;
    cached.push_back(last[i]);
    cached.insert(cached.end(), made[i].begin(), made[i].end() - 1);
    append(*jobs[i], made[i]);
  }
}

void RunningBatch::advance() {
  std::vector<Job*> decoding;
  Job* reading = nullptr;
  for (const std::shared_ptr<Job>& job : running_) {
    if (job->row >= 0 && uncached(*job) == 1) {
      decoding.push_back(job.get());
    } else if (reading == nullptr) {
      reading = job.get();
    }
  }
  if (reading != nullptr) {
    if (reading->row < 0) admit(*reading);
    take_chunk(*reading);
  }
  if (!decoding.empty()) decode(decoding, reading != nullptr);
}

// The jobs keep their tokens, from which their caches are made again.
void RunningBatch::forget_state() {
  rows_.clear();
  for (const std::shared_ptr<Job>& job : running_) job->row = -1;
  context_.reset_state();
}

// A full memory's own error knows only what the cache's next step lacks.
Error RunningBatch::advice_for(const Job& job, const Error& error) const {
  if (error.code() != Code::out_of_memory || step_.position_bytes == 0 || (source_ && job.new_tokens() == 0))
    return error;
  // A cache has up to half as much again to spare, and one at a time moves. Without rows, each run copies
  // all.
  constexpr std::int64_t kLeastRoom = 256;
  const std::int64_t tokens = std::ssize(job.tokens) + tokens_left(job);
  const std::size_t moving = has_rows_ ? step_.largest_position_bytes : step_.position_bytes;
  const double bytes =
      (1.5 * static_cast<double>(tokens) + kLeastRoom) * static_cast<double>(step_.position_bytes + moving);
  return {Code::out_of_memory, fmt::format("there is no room for the cache of a request of {} tokens, with "
                                           "those still to come; shorten it, or "
                                           "raise the memory limit or free memory by {:.0f} MiB",
                                           tokens, std::ceil(bytes / (1 << 20)))};
}

// Nothing says whose fault an error in a batch is. So fewer jobs run, until one fails alone.
void RunningBatch::recover(const Error& error) {
  const bool was_alone = running_.size() == 1 && rows_.size() <= 1;
  forget_state();
  if (!was_alone) {
    most_running_ = std::max<std::int64_t>(std::ssize(running_) / 2, 1);
    for (; std::ssize(running_) > most_running_; running_.pop_back()) waiting_.push_front(running_.back());
  } else if (error.code() == Code::out_of_memory && chunk_ > kSmallestChunk) {
    chunk_ = std::max(chunk_ / 4, kSmallestChunk);
  } else {
    running_.front()->failure = std::make_exception_ptr(advice_for(*running_.front(), error));
    most_running_ = model_.max_batch;
  }
}

void RunningBatch::run_round() {
  ++round_;
  drop_finished();
  if (running_.empty()) chunk_ = model_.prompt_chunk;
  if (most_running_ == 0 || (running_.empty() && waiting_.size() <= 1)) most_running_ = model_.max_batch;
  for (; !waiting_.empty() && std::ssize(running_) < most_running_; waiting_.pop_front())
    running_.push_back(waiting_.front());
  try {
    advance();
  } catch (const Error& error) {
    if (error.code() != Code::cancelled) return recover(error);
    forget_state();
    throw;
  } catch (...) {
    forget_state();  // The thread was interrupted, and the others go on.
    throw;
  }
}

}  // namespace ingot::generate
