#include "report/report.h"

#include "report/cpu_peaks.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

void add_peaks(Report& report, int threads) {
  if (report.outline.target != "cpu") {
    report.peak_method =
        "The peaks are derived from the GPU's highest clocks, its memory bus, and the units that each kernel "
        "uses. Each step is timed as a chain of copies of itself, so its data is warm in L2.";
    return;
  }
  try {
    add_cpu_peaks(report.outline, threads);
    report.peak_method =
        "The peaks are measured here, on the same threads: Ingot's best rates for a large product in each "
        "precision, and for a plain pass over as much data as a step's tensors, or as all the weights. "
        "Winograd's convolutions need a quarter of the multiplications, so their peak is four times as high.";
  } catch (const Error& error) {
    if (error.code() != Code::out_of_memory) throw;
    report.notes.push_back(fmt::format("The CPU's peaks could not be measured: {}.", error.what()));
  }
}

void add_times(Report& report, const Engine& engine, const ReportRequest& request) {
  try {
    Benchmark benchmark(engine, request.inputs, request.threads);
    report.run = request.time_run(benchmark);
  } catch (const Error& error) {
    if ((error.code() != Code::bad_shape && error.code() != Code::bad_argument) ||
        !request.are_inputs_made_up)
      throw;
    report.notes.push_back(fmt::format(
        "There are no times, since the model does not run on made-up inputs: {}. {}", error.what(),
        report.outline.refusal.empty() ? "Give real ones with --input."
                                       : "Give sizes that it takes with --shape."));
    return;
  }
  report.outline = timed_outline(engine, request.inputs, request.threads);
  add_peaks(report, request.threads);
}

}  // namespace

Report make_report(const Engine& engine, const ReportRequest& request) {
  const EngineInfo info = engine.info();
  Report report = {.file = request.file,
                   .producer = info.producer,
                   .precision = info.precision,
                   .outline = outline(engine, request.inputs)};
  if (report.outline.is_specialized)
    report.notes.emplace_back("The model is specialised on its inputs. This is the plan for those below.");
  if (engine.device().empty()) {
    report.notes.push_back(
        fmt::format("There are no times, since this machine has no {} GPU.", report.outline.target));
  } else {
    add_times(report, engine, request);
  }
  if (report.outline.is_estimate) {
    report.notes.emplace_back(
        "The model takes sizes, branches or loops from its data, so the memory plan is an estimate.");
  }
  return report;
}

}  // namespace ingot::cli
