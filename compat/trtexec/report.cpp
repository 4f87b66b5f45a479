#include "trtexec/report.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>
#include <span>

#include "ingot/files.h"
#include "notation/layer_info.h"
#include "trtexec/log.h"

namespace ingot::trtexec {
namespace {

using notation::Json;
using notation::layer_name;

void export_json(const Json& json, const Flags& flags, const char* flag) {
  if (!flags.has(flag)) return;
  const std::string text = json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
  OutputFile file(flags.text(flag));
  file.write({text.data(), text.size()});
  file.commit();
}

class Sample {
 public:
  explicit Sample(std::vector<double> values) : sorted_(std::move(values)) { std::ranges::sort(sorted_); }

  double sum() const { return std::reduce(sorted_.begin(), sorted_.end()); }
  double mean() const { return sum() / static_cast<double>(sorted_.size()); }
  double median() const { return (sorted_[(sorted_.size() - 1) / 2] + sorted_[sorted_.size() / 2]) / 2; }
  // The least value that this share of all do not exceed.
  double percentile(double percent) const {
    const auto rank =
        static_cast<std::size_t>(std::ceil(percent / 100 * static_cast<double>(sorted_.size())));
    return sorted_[std::clamp<std::size_t>(rank, 1, sorted_.size()) - 1];
  }

 private:
  std::vector<double> sorted_;
};

Sample sample_of(std::span<const Query> queries, const std::function<double(const Query&)>& time_of) {
  std::vector<double> times;
  for (const Query& query : queries) times.push_back(time_of(query));
  return Sample(std::move(times));
}

std::vector<double> percentiles_of(const Flags& flags) {
  std::vector<double> percents;
  for (const std::string& text : notation::split(flags.text("percentile", "90,95,99"), ',')) {
    percents.push_back(parse_real(text, "percentile"));
    if (percents.back() < 0 || percents.back() > 100) refuse("--percentile: {} is not from 0 to 100", text);
  }
  return percents;
}

void print_trace(std::span<const Query> queries, std::size_t runs) {
  inform("=== Trace details ===\nTrace averages of {} runs:", runs);
  for (; queries.size() >= runs; queries = queries.subspan(runs)) {
    const std::span<const Query> some = queries.first(runs);
    inform("Average on {} runs - GPU latency: {:g} ms - Host latency: {:g} ms (enqueue {:g} ms)", runs,
           sample_of(some, &Query::compute).mean(), sample_of(some, &Query::latency).mean(),
           sample_of(some, &Query::enqueue).mean());
  }
}

void print_statistics(const char* title, const Sample& sample, const Flags& flags) {
  std::string line =
      fmt::format("{}: min = {:g} ms, max = {:g} ms, mean = {:g} ms, median = {:g} ms", title,
                  sample.percentile(0), sample.percentile(100), sample.mean(), sample.median());
  for (const double percent : percentiles_of(flags))
    line += fmt::format(", percentile({:g}%) = {:g} ms", percent, sample.percentile(percent));
  inform("{}", line);
}

Json query_json(const Query& query) {
  const double uploaded = query.start + query.upload;
  const double computed = uploaded + query.compute;
  return {{"startEnqMs", uploaded},     {"endEnqMs", uploaded + query.enqueue},
          {"startH2dMs", query.start},  {"endH2dMs", uploaded},
          {"startComputeMs", uploaded}, {"endComputeMs", computed},
          {"startD2hMs", computed},     {"endD2hMs", computed + query.download},
          {"h2dMs", query.upload},      {"computeMs", query.compute},
          {"d2hMs", query.download},    {"latencyMs", query.latency()}};
}

}  // namespace

void check_report_flags(const Flags& flags) {
  percentiles_of(flags);
  flags.integer("avgRuns", 1, 1);
  const std::string detail = flags.text("profilingVerbosity", "none");
  if (std::ranges::count(notation::split("none layer_names_only detailed default verbose", ' '), detail) == 0)
    refuse("--profilingVerbosity is '{}', and not layer_names_only, detailed or none", detail);
}

void report_layers(const Engine& engine, const Flags& flags) {
  if (!flags.has("dumpLayerInfo") && !flags.has("exportLayerInfo")) return;
  const std::string detail = flags.text("profilingVerbosity");
  const bool is_detailed = detail == "detailed" || detail == "verbose";
  const std::vector<PlanInfo> plans = engine.info().plans;
  const auto plan = std::ranges::find_if(
      plans, [&](const PlanInfo& own) { return (own.target == "cpu") == (engine.device() == "cpu"); });
  Json json = {{"Layers", Json::array()}, {"Bindings", Json::array()}};
  std::string text = "Layer Information:\nLayers:\n";
  const std::vector<StepInfo> steps =
      plan == plans.end() || detail == "none" ? std::vector<StepInfo>() : plan->steps;
  if (is_detailed) json["Layers"] = notation::detailed_layers(engine, steps);
  for (const StepInfo& step : steps) {
    if (!is_detailed) json["Layers"].push_back(layer_name(step));
    text += is_detailed ? fmt::format("Name: {}, LayerType: {}, TacticValue: {}\n", layer_name(step),
                                      step.name, step.kernel)
                        : layer_name(step) + "\n";
  }
  text += "\nBindings:";
  for (const auto* tensors : {&engine.inputs(), &engine.outputs()}) {
    for (const TensorInfo& tensor : *tensors) {
      json["Bindings"].push_back(tensor.name);
      text += "\n" + tensor.name;
    }
  }
  if (flags.has("dumpLayerInfo")) inform("{}", text);
  export_json(json, flags, "exportLayerInfo");
}

void report_queries(const Trace& trace, const Flags& flags) {
  const std::vector<Query>& queries = trace.queries;
  const double seconds = (sample_of(queries, &Query::end).percentile(100) - queries.front().start) / 1e3;
  inform("Warmup completed {} queries over {:g} ms", trace.warm_ups, flags.real("warmUp", 200));
  inform("Timing trace has {} queries over {:g} s\n", queries.size(), seconds);
  print_trace(queries, flags.integer("avgRuns", 10, 1));
  inform("\n=== Performance summary ===\nThroughput: {:g} qps",
         static_cast<double>(queries.size()) / seconds);
  print_statistics("Latency", sample_of(queries, &Query::latency), flags);
  print_statistics("Enqueue Time", sample_of(queries, &Query::enqueue), flags);
  print_statistics("H2D Latency", sample_of(queries, &Query::upload), flags);
  print_statistics("GPU Compute Time", sample_of(queries, &Query::compute), flags);
  print_statistics("D2H Latency", sample_of(queries, &Query::download), flags);
  inform("Total Host Walltime: {:g} s", seconds);
  inform("Total GPU Compute Time: {:g} s", sample_of(queries, &Query::compute).sum() / 1e3);

  if (!flags.has("exportTimes")) return;
  Json json = Json::array();
  for (const Query& query : queries) json.push_back(query_json(query));
  export_json(json, flags, "exportTimes");
}

void report_steps(const std::vector<StepTimes>& steps, const Flags& flags) {
  const std::size_t runs = steps.empty() ? 0 : steps.front().times.size();
  double total = 0;
  for (const StepTimes& step : steps) total += Sample(step.times).sum();
  Json json = Json::array({Json::object({{"count", runs}})});
  std::string text = fmt::format(
      "=== Profile ({} iterations ) ===\n   Time(ms)     Avg.(ms)   Median(ms)   Time(%)   Layer\n", runs);
  for (const StepTimes& step : steps) {
    const Sample sample(step.times);
    const double share = total > 0 ? 100 * sample.sum() / total : 0;
    text += fmt::format("{:11.2f} {:12.4f} {:12.4f} {:9.1f}   {}\n", sample.sum(), sample.mean(),
                        sample.median(), share, step.name);
    json.push_back({{"name", step.name},
                    {"timeMs", sample.sum()},
                    {"averageMs", sample.mean()},
                    {"medianMs", sample.median()},
                    {"percentage", share}});
  }
  const double mean = total / static_cast<double>(std::max<std::size_t>(runs, 1));
  if (flags.has("dumpProfile"))
    inform("{}{:11.2f} {:12.4f} {:>12} {:9.1f}   Total", text, total, mean, "", 100.0);
  export_json(json, flags, "exportProfile");
}

void report_outputs(const Engine& engine, const Tensors& inputs, const Flags& flags) {
  if (!flags.has("dumpOutput") && !flags.has("exportOutput")) return;
  const Tensors outputs = engine.create_context().run(views_of(inputs));
  Json json = Json::array();
  std::string text = "Output Tensors:";
  for (const TensorInfo& info : engine.outputs()) {
    if (!outputs.contains(info.name)) continue;
    const bool is_real = holds_floats(info.dtype);
    const Tensor wide = converted(outputs.at(info.name), is_real ? DType::f64 : DType::i64);
    text += fmt::format("\n{}: ({})\n", info.name, dimensions_of(wide.shape));
    Json values = Json::array();
    for (std::int64_t i = 0; i < wide.count(); ++i) {
      values.push_back(is_real ? Json(wide.as<double>()[i]) : Json(wide.as<std::int64_t>()[i]));
      text += is_real ? fmt::format("{:g} ", wide.as<double>()[i])
                      : fmt::format("{} ", wide.as<std::int64_t>()[i]);
    }
    json.push_back(
        {{"name", info.name}, {"dimensions", dimensions_of(wide.shape)}, {"values", std::move(values)}});
  }
  if (flags.has("dumpOutput")) inform("{}", text);
  export_json(json, flags, "exportOutput");
}

}  // namespace ingot::trtexec
