// The jobs that have a row of the decoder's state, and the runs that move them on.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "generate/exported_decoder.h"
#include "generate/job.h"
#include "generate/prompt_reader.h"
#include "generate/sampler.h"
#include "generate/source_encoder.h"

namespace ingot::generate {

// For one thread at a time, but for what is const.
class RunningBatch {
 public:
  RunningBatch(const GeneratorModel& model, const Options& options);

  const GeneratorModel& model() const { return model_; }
  const Engine& decoder() const { return step_.engine; }
  const Engine* encoder() const { return source_ ? &source_->engine() : nullptr; }

  void add(std::shared_ptr<Job> job) { waiting_.push_back(std::move(job)); }
  // Takes a chunk of one prompt, and decodes for the jobs that are past theirs. An Error ends up in the job
  // that it belongs to.
  void run_round();

 private:
  struct Row {
    Tokens cached;  // Whose keys and values it holds. They outlast the job, for a chat's next turn.
    bool is_taken = false;
    std::uint64_t last_round = 0;
  };

  std::int64_t uncached(const Job& job) const {
    return std::ssize(job.tokens) - std::ssize(rows_[job.row].cached);
  }
  std::int64_t tokens_left(const Job& job) const;
  void drop_finished();
  std::int64_t choose_row(const Job& job);
  void admit(Job& job);
  void select(std::span<Job* const> jobs);
  Tensor enqueue(const Tensor& ids);
  bool reads_at_once(const Job& job) const;
  // Both give the logits of the last token that they read.
  Tensor read_at_once(Job& job);
  Tensor read_chunk(const Job& job);
  void take_chunk(Job& job);
  void decode(std::span<Job* const> jobs, bool is_hurried);
  void append(Job& job, std::span<const std::int64_t> tokens) const;
  void advance();
  void forget_state();
  Error advice_for(const Job& job, const Error& error) const;
  void recover(const Error& error);

  GeneratorModel model_;
  std::optional<SourceEncoder> source_;
  StepEngine step_;
  std::optional<PromptReader> prompt_reader_;
  Context context_;
  Sampler sampler_;
  bool has_rows_;

  std::deque<std::shared_ptr<Job>> waiting_;
  std::vector<std::shared_ptr<Job>> running_;
  std::vector<Row> rows_;
  std::uint64_t round_ = 0;
  // These two shrink where memory is short.
  std::int64_t most_running_ = 0;
  std::int64_t chunk_ = 0;
  double seconds_a_step_ = 0;
};

}  // namespace ingot::generate
