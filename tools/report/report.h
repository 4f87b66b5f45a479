// What the page of `ingot inspect --html` shows. Times are in seconds, and rates by the second.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ingot/benchmark.h"
#include "ingot/outline.h"
#include "support/timing.h"

namespace ingot::cli {

struct Report {
  std::string file;
  std::string producer;
  std::string precision;
  std::vector<std::string> notes;
  std::optional<Timing> run;
  std::string peak_method;
  Outline outline;
};

struct ReportRequest {
  std::string file;
  std::map<std::string, TensorView> inputs;
  bool are_inputs_made_up = false;  // Then it is no failure if the model does not run on them.
  int threads = 0;
  std::function<Timing(Benchmark&)> time_run;
};

// Times the model if it can run here.
Report make_report(const Engine& engine, const ReportRequest& request);

// One file that needs nothing else, from a report as JSON.
std::string to_html(const std::string& json);

}  // namespace ingot::cli
