// From the flags to an engine.
#pragma once

#include "ingot/engine.h"
#include "trtexec/flags.h"

namespace ingot::trtexec {

// The device and the log.
Options loading_options(const Flags& flags);

// Built and saved, or loaded.
Engine get_engine(const Flags& flags);

// The same engine, under the limit that --weightStreamingBudget stands for.
Engine within_budget(const Engine& engine, const Flags& flags);

}  // namespace ingot::trtexec
