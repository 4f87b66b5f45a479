#pragma once

#include <functional>
#include <map>

#include "ir/graph.h"
#include "ir/program.h"

namespace ingot {

// Writes one program out of several. Equal instructions and inputs are kept once, single constants become
// literals, and what the result does not need is dropped.
class RegionBuilder {
 public:
  // Returns the instruction that gives an input's element, or nothing to have it loaded.
  using Inliner = std::function<std::optional<int>(Value input)>;

  // Appends a program that reads `inputs`, and returns the index of its result.
  int splice(const Program& program, std::span<const Value> inputs, const Inliner& inline_input = {});
  int add(Instruction instruction);
  int load(Value input, std::vector<int> indices = {});

  struct Built {
    Program program;
    Values inputs;
    std::vector<int> results;
  };
  Built finish(int result) { return finish(std::vector{result}); }
  Built finish(std::vector<int> results);
  // Of the program that was spliced last: the instruction that stands for one of its own.
  int spliced(int instruction) const { return renamed_.at(instruction); }

 private:
  std::optional<int> simplify(const Instruction& instruction);

  Program program_;
  Values inputs_;
  std::vector<int> renamed_;
  std::map<std::string, int> known_;
};

// Replaces the spelled-out forms of GELU and SiLU by single instructions, and leaves the rest dead.
void match_activations(Program& program);

// A store rounds anyway.
void drop_final_rounding(Program& program, DType stored);

}  // namespace ingot
