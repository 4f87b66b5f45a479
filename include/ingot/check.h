// Is an engine right, and if not, where does it go wrong? This is in libingot, and not in libingot_runtime.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ingot/engine.h"

namespace ingot {

struct OutputCheck {
  std::string name;
  // Relative, in the L2 norm. Infinite if the shapes, the NaNs or the infinities differ.
  double error = 0;
};

struct CheckReport {
  double tolerance = 0;
  std::vector<OutputCheck> outputs;
  // The first node of the model at which something goes wrong, and what does. Both are empty if nothing does.
  std::string node;
  std::string finding;
  bool passed = true;  // Every output is within the tolerance.
};

// Runs the engine, and the model inside it on the reference evaluator, which is slow and holds every
// intermediate tensor. The inputs are on the host. A tolerance of 0 stands for that of the engine's
// precision.
INGOT_API CheckReport check(const Engine& engine, const std::map<std::string, TensorView>& inputs,
                            double tolerance = 0);

}  // namespace ingot
