// The --json forms. Times are in milliseconds, and sizes in bytes.
#pragma once

#include <string>

#include "cli/measure.h"
#include "cli/results.h"
#include "ingot/info.h"
#include "ingot/partition.h"
#include "report/report.h"

namespace ingot::cli {

std::string to_json(const EngineInfo& info);
std::string to_json(const Partition& partition);
std::string to_json(const BenchReport& report);
// On one line. A NaN or an infinity is null.
std::string to_json(const Result& result);
// For the script of its page.
std::string to_json(const Report& report);

}  // namespace ingot::cli
