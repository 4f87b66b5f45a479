// An engine's plan as a graph, with its places in memory and its times. This is in libingot.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "ingot/engine.h"

namespace ingot {

// A box of the fused graph. They are listed in the order of a run, with a nested block after its control.
struct OutlineNode {
  std::string kind;  // "input", "step", "control" or "output"
  // A step in a loop has the time and the work of all its calls.
  StepInfo step;
  std::int64_t calls = 0;
  std::string result;  // "f16[1, 64, 56, 56]"
  std::int64_t weight_bytes = 0;
  // How many of the operations in `step` one multiplication of its kernel does, as in Winograd's convolution.
  double shortcut = 1;
  int depth = 0;                     // Within branches and loops.
  std::vector<std::size_t> sources;  // The nodes that wrote what it reads.
};

// A place in the arena, held from one node to another.
struct OutlineBuffer {
  std::int64_t offset = 0;
  std::int64_t bytes = 0;
  std::size_t first = 0;
  std::size_t last = 0;
  bool is_scratch = false;
};

struct Outline {
  std::string target;
  std::string device;           // For people. Empty unless it was timed.
  std::string refusal;          // Why the model does not take the inputs' shapes. Empty if it does.
  bool is_specialized = false;  // Other inputs may get another plan.
  bool is_estimate = false;     // The data decides sizes, branches or loops.
  std::vector<OutlineNode> nodes;
  std::vector<OutlineBuffer> buffers;
  MemoryNeed memory;
  std::vector<std::pair<std::string, std::string>> operators;  // Each of the model's nodes, and its operator.
};

// For these host tensors. It runs nothing, so the engine needs no device.
INGOT_API Outline outline(const Engine& engine, const std::map<std::string, TensorView>& inputs);
// The same, with each step's median time over several runs.
INGOT_API Outline timed_outline(const Engine& engine, const std::map<std::string, TensorView>& inputs,
                                int threads = 0);

}  // namespace ingot
