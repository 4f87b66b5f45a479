#pragma once

#include "cli/arguments.h"

namespace ingot::cli {

// The file itself, or those of a folder that hold feeds.
std::vector<std::filesystem::path> calibration_files(const std::filesystem::path& source);

// Has the options read --calibration: a file, or a folder in which each picture, .npy, .npz and .pb is a
// feed. It gives notes on the files and the options that go unused.
void attach_calibration(Arguments& arguments);

}  // namespace ingot::cli
