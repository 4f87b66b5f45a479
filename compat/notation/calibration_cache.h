// TensorRT's calibration cache. What cannot be read fails with an ingot::Error.
#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "ingot/info.h"

namespace ingot::notation {

using Ranges = std::map<std::string, TensorRange>;

// `release` is as in 8601, and `algorithm` as in "EntropyCalibration2".
std::string format_calibration_cache(const Ranges& ranges, int release, std::string_view algorithm);
Ranges parse_calibration_cache(const std::string& text);
Ranges read_calibration_cache(const std::filesystem::path& path);

}  // namespace ingot::notation
