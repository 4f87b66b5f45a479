#include "generate/sampler.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "generate/host_tensors.h"
#include "ingot/memory.h"
#include "ingot/network.h"

namespace ingot::generate {
namespace {

using Feed = std::map<std::string, Tensor>;

// The columns of the input `draws`. The last are random numbers, for this step and for those after it.
enum DrawColumn { kTemperature, kTopK, kTopP, kUniform, kDrawColumns = kUniform + Sampler::kMostSteps };

// Up to this top-k, the sampler looks at a fixed number of tokens, which a GPU selects faster.
constexpr std::int64_t kFewCandidates = 64;

class SamplerWriter {
 public:
  explicit SamplerWriter(std::int64_t vocabulary)
      : logits_(network_.add_input("logits", DType::f32, {-1, vocabulary}, {"rows"})) {}

  // The logits of the `ids` get a penalty and a bias, and all others get `others` added.
  void adjust() {
    const auto for_each_id = [&](const char* name, DType dtype) {
      return network_.add_input(name, dtype, {-1, -1}, {"rows", "adjusted"});
    };
    const std::string ids = for_each_id("ids", DType::i64);
    const std::string penalty = for_each_id("penalty", DType::f32);
    const std::string picked = network_.add("GatherElements", {logits_, ids}, {{"axis", 1}});
    const std::string penalised = op("Where", {op("Less", {picked, network_.add_scalar(0)}),
                                               op("Mul", {picked, penalty}), op("Div", {picked, penalty})});
    const std::string others =
        op("Add", {logits_, network_.add_input("others", DType::f32, {-1, 1}, {"rows"})});
    logits_ =
        network_.add("ScatterElements",
                     {others, ids, op("Add", {penalised, for_each_id("bias", DType::f32)})}, {{"axis", 1}});
  }

  std::string likeliest() { return network_.add("ArgMax", {logits_}, {{"axis", 1}}); }

  // The first axis of the input `candidates` says how many of the likeliest tokens to look at. -1 leaves it
  // open.
  std::string drawn(std::int64_t candidates) {
    const std::string draws = network_.add_input("draws", DType::f32, {-1, kDrawColumns}, {"rows"});
    Shape next_columns(kDrawColumns);
    for (int column = 0; column < kDrawColumns; ++column)
      next_columns[column] = column < kUniform ? column : std::min(column + 1, kDrawColumns - 1);
    network_.add_output(network_.add("Gather", {draws, network_.add_integers(next_columns)}, {{"axis", 1}}),
                        "next_draws");
    const auto setting = [&](DrawColumn column) { return columns(draws, column, column + 1); };
    const std::string count =
        network_.add("Shape", {network_.add_input("candidates", DType::u8, {candidates, 0})}, {{"end", 1}});
    const std::vector<std::string> best = network_.add_node({"TopK", {logits_, count}, {"", ""}});
    const std::string ranks =
        as_float(op("Range", {network_.add_scalar(0, DType::i64), op("Squeeze", {count}),
                              network_.add_scalar(1, DType::i64)}));
    const std::string scaled =
        op("Div", {op("Sub", {best[0], columns(best[0], 0, 1)}), setting(kTemperature)});
    const std::string weights =
        op("Mul", {op("Exp", {scaled}), as_float(op("Less", {ranks, setting(kTopK)}))});

    const std::string before =
        network_.add("CumSum", {weights, network_.add_scalar(1, DType::i64)}, {{"exclusive", 1}});
    const std::string is_kept = op("Less", {before, op("Mul", {sum_of_row(weights), setting(kTopP)})});
    const std::string kept = op("Mul", {weights, as_float(is_kept)});
    const std::string target = op("Mul", {sum_of_row(kept), setting(kUniform)});
    const std::string is_reached =
        op("And", {op("LessOrEqual", {before, target}), op("Greater", {kept, network_.add_scalar(0)})});
    const std::string rank =
        op("ReduceMax", {op("Mul", {ranks, as_float(is_reached)}), network_.add_integers({1})});
    return network_.add("GatherElements", {best[1], op("CastLike", {rank, best[1]})}, {{"axis", 1}});
  }

  Bytes finish(const std::string& token, DType id_type) {
    const std::string earlier =
        network_.add_input("earlier", DType::i64, {-1, Sampler::kMostSteps}, {"rows"});
    network_.add_output(op("CastLike", {token, network_.add_scalar(0, id_type)}), "token");
    const std::string shifted =
        op("Pad", {columns(earlier, 1, Sampler::kMostSteps), network_.add_integers({0, 0, 0, 1})});
    const std::string is_last =
        op("Equal", {network_.add_scalar(Sampler::kMostSteps - 1, DType::i64),
                     op("Range", {network_.add_scalar(0, DType::i64),
                                  network_.add_scalar(Sampler::kMostSteps, DType::i64),
                                  network_.add_scalar(1, DType::i64)})});
    network_.add_output(op("Where", {is_last, token, shifted}), "recent");
    return network_.to_onnx();
  }

 private:
  std::string op(const std::string& type, const std::vector<std::string>& inputs) {
    return network_.add(type, inputs);
  }
  std::string as_float(const std::string& x) { return op("CastLike", {x, logits_}); }
  std::string sum_of_row(const std::string& x) { return op("ReduceSum", {x, network_.add_integers({1})}); }
  std::string columns(const std::string& x, std::int64_t first, std::int64_t end) {
    return op("Slice",
              {x, network_.add_integers({first}), network_.add_integers({end}), network_.add_integers({1})});
  }

  Network network_;
  std::string logits_;
};

bool draws_at_random(const Job& job) {
  return job.request.settings.temperature > 0 && job.request.settings.top_k != 1;
}

std::int64_t candidates_of(const Job& job, std::int64_t vocabulary) {
  const std::int64_t top_k = job.request.settings.top_k;
  return !draws_at_random(job) ? 1 : top_k > 0 ? std::min(top_k, vocabulary) : vocabulary;
}

// SplitMix64 at that position, as a float in [0, 1).
float uniform_at(std::uint64_t seed, std::int64_t position) {
  std::uint64_t bits = seed + (static_cast<std::uint64_t>(position) + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return static_cast<float>((bits ^ bits >> 31) >> 40) * 0x1p-24F;
}

Tensor draws_of(std::span<Job* const> jobs, std::int64_t vocabulary) {
  constexpr double kColdest = 1e-30;
  Tensor draws = zeros_of(DType::f32, {std::ssize(jobs), kDrawColumns});
  auto* row = draws.as<float>();
  for (const Job* job : jobs) {
    const GenerationSettings& settings = job->request.settings;
    row[kTemperature] = static_cast<float>(std::clamp(settings.temperature, kColdest, 1 / kColdest));
    row[kTopK] = static_cast<float>(candidates_of(*job, vocabulary));
    row[kTopP] = static_cast<float>(settings.top_p);
    for (std::int64_t step = 0; step < Sampler::kMostSteps; ++step)
      row[kUniform + step] = uniform_at(job->seed, job->new_tokens() + step);
    row += kDrawColumns;
  }
  return draws;
}

struct Adjustment {
  float penalty = 1;
  float bias = 0;
};

const Tokens* choices_now(const Job& job) {
  const std::vector<Tokens>& choices = job.request.settings.choices;
  return job.new_tokens() < std::ssize(choices) ? &choices[job.new_tokens()] : nullptr;
}

// Never empty.
std::map<std::int64_t, Adjustment> adjustments_of(const Job& job) {
  const GenerationSettings& settings = job.request.settings;
  std::map<std::int64_t, Adjustment> all;
  if (const Tokens* choices = choices_now(job)) {
    for (const std::int64_t id : *choices) all[id] = {};
    return all;
  }
  all[0] = {};
  if (settings.repetition_penalty != 1) {
    for (const std::int64_t id : job.tokens)
      all[id].penalty = static_cast<float>(settings.repetition_penalty);
  }
  for (const std::int64_t id : settings.suppressed) all[id].bias = -INFINITY;
  if (job.new_tokens() == std::ssize(settings.choices)) {
    for (const std::int64_t id : settings.suppressed_at_first) all[id].bias = -INFINITY;
  }
  return all;
}

void feed_adjustments(Feed& feed, std::span<Job* const> jobs) {
  std::vector<std::map<std::int64_t, Adjustment>> rows;
  std::size_t longest = 0;
  for (const Job* job : jobs) longest = std::max(longest, rows.emplace_back(adjustments_of(*job)).size());
  // Few shapes make few CUDA graphs. A row repeats its last entry.
  const Shape shape{std::ssize(jobs), static_cast<std::int64_t>(std::bit_ceil(longest))};
  auto* ids = (feed["ids"] = zeros_of(DType::i64, shape)).as<std::int64_t>();
  auto* penalties = (feed["penalty"] = zeros_of(DType::f32, shape)).as<float>();
  auto* biases = (feed["bias"] = zeros_of(DType::f32, shape)).as<float>();
  auto* others = (feed["others"] = zeros_of(DType::f32, {shape[0], 1})).as<float>();
  for (std::size_t row = 0; row < rows.size(); ++row) {
    others[row] = choices_now(*jobs[row]) != nullptr ? -INFINITY : 0;
    auto entry = rows[row].begin();
    for (std::int64_t column = 0; column < shape[1]; ++column) {
      *ids++ = entry->first;
      *penalties++ = entry->second.penalty;
      *biases++ = entry->second.bias;
      if (column + 1 < std::ssize(rows[row])) ++entry;
    }
  }
}

}  // namespace

Sampler::Sampler(const Engine& decoder, const GeneratorModel& model)
    : options_{.device = decoder.device(), .effort = 0},
      threads_(model.threads),
      id_type_(decoder.inputs().front().dtype) {}

bool Sampler::adjusts(const Job& job) {
  const GenerationSettings& settings = job.request.settings;
  const std::int64_t free_tokens = job.new_tokens() - std::ssize(settings.choices);
  return settings.repetition_penalty != 1 || !settings.suppressed.empty() || free_tokens < 0 ||
         (free_tokens == 0 && !settings.suppressed_at_first.empty());
}

Context& Sampler::context_for(Kind kind, std::int64_t vocabulary) {
  if (const auto found = contexts_.find(kind); found != contexts_.end()) return found->second;
  SamplerWriter writer(vocabulary);
  if (kind.adjusts) writer.adjust();
  const std::int64_t candidates = kind.draws_among_many ? -1 : std::min(kFewCandidates, vocabulary);
  const Bytes model = writer.finish(kind.draws ? writer.drawn(candidates) : writer.likeliest(), id_type_);
  return contexts_.emplace(kind, load(model, options_).create_context(threads_)).first->second;
}

Tensor Sampler::enqueue(const Tensor& logits, std::span<Job* const> jobs, std::int64_t step) {
  const std::int64_t rows = std::ssize(jobs);
  const std::int64_t vocabulary = logits.shape.back();
  Kind kind;
  std::int64_t candidates = std::min(kFewCandidates, vocabulary);
  for (const Job* job : jobs) {
    kind.adjusts |= adjusts(*job);
    kind.draws |= draws_at_random(*job);
    candidates = std::max(candidates, candidates_of(*job, vocabulary));
  }
  kind.draws_among_many = candidates > kFewCandidates;
  const bool has_recent = !recent_.shape.empty() && recent_.shape[0] == rows;
  Feed feed{{"logits", logits}, {"earlier", has_recent ? recent_ : zeros_of(DType::i64, {rows, kMostSteps})}};
  feed["logits"].shape = {rows, vocabulary};
  if (kind.adjusts) feed_adjustments(feed, jobs);
  if (kind.draws) {
    feed["draws"] = step == 0 ? draws_of(jobs, vocabulary) : next_draws_;
    feed["candidates"] = zeros_of(DType::u8, {candidates, 0});
  }

  Context& context = context_for(kind, vocabulary);
  for (const auto& [name, tensor] : feed) context.bind(name, tensor);
  context.enqueue();
  recent_ = context.take_output("recent");
  if (kind.draws) next_draws_ = context.take_output("next_draws");
  return context.take_output("token");
}

std::vector<Tokens> Sampler::read(std::int64_t steps) {
  const Tensor all = zeros_of(DType::i64, recent_.shape);
  copy_tensor(recent_, all, options_.device);
  std::vector<Tokens> rows;
  for (std::int64_t row = 1; row <= all.shape[0]; ++row) {
    const std::int64_t* end = all.as<std::int64_t>() + row * kMostSteps;
    rows.emplace_back(end - steps, end);
  }
  return rows;
}

}  // namespace ingot::generate
