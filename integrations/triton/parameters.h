// The `parameters` of a model's configuration. docs/guides/triton.md lists them.
#pragma once

#include <map>
#include <string>

#include "ingot/options.h"
#include "server.h"

namespace ingot::triton {

struct Parameters {
  Options options;  // Without a device.
  int threads = 0;
  int max_batch_size = 0;  // For a model that turns out to take batches; zero leaves it open.
  bool promises_independent_rows = false;
  std::map<std::string, std::string> pad_values;  // By input.
};

Parameters parameters_of(const Json& configuration);

// Fails unless all of the text is such a number. `what` names the setting.
std::int64_t parse_integer(const std::string& what, const std::string& text);
double parse_real(const std::string& what, const std::string& text);

}  // namespace ingot::triton
