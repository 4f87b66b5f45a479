// What the flags ask of a build.
#pragma once

#include "ingot/network.h"
#include "trtexec/flags.h"

namespace ingot::trtexec {

// What must be known of a model to read the flags.
struct Outline {
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<NetworkNode> nodes;
};

// The flags must outlive the options.
void add_build_options(Options& options, const Flags& flags, const Outline& model);

}  // namespace ingot::trtexec
