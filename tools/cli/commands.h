// Each prints its results to stdout, and fails by throwing.
#pragma once

#include "cli/arguments.h"

namespace ingot::cli {

void build_command(const Arguments& arguments);
void run_command(const Arguments& arguments);
void bench_command(const Arguments& arguments);
void inspect_command(const Arguments& arguments);
void check_command(const Arguments& arguments);
void refit_command(const Arguments& arguments);
void cache_command(const Arguments& arguments);

}  // namespace ingot::cli
