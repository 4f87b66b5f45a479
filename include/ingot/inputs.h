// For programs that gather options and inputs from their users. These are in libingot.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ingot/options.h"

namespace ingot {

// Fails for a device, a precision, a format or a memory limit that no model or machine would make right.
INGOT_API void check_options(const Options& options);

// Fails unless calibration can use the feed. `inputs` are those that Calibration::next was told.
INGOT_API void check_calibration_feed(const Feed& feed, const std::vector<TensorInfo>& inputs);

// What an engine does to an input's values, by its format.
struct InputSteps {
  bool scales = false;
  bool standardizes = false;  // By a mean or a deviation.
  bool is_bgr = false;
};

INGOT_API InputSteps steps_of_input(const TensorInfo& input,
                                    const std::map<std::string, std::string>& input_formats);

}  // namespace ingot
