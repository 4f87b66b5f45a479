#pragma once

#include "cli/arguments.h"

namespace ingot::cli {

// Has the options read --calibration: a file, or a folder in which each picture, .npy, .npz and .pb is a
// feed.
void attach_calibration(Arguments& arguments);

}  // namespace ingot::cli
