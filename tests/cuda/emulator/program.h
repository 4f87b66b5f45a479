// A parsed kernel. Every operand is a register: a literal, a label or a variable's address is one that is set
// when a warp starts.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "emulator.h"
#include "numbers.h"

namespace emulator {

struct Warp;
using Action = std::function<void(Warp&)>;

struct Operand {
  std::vector<int> registers;  // One; those of a vector or of `d|p`; or an address and its coordinates.
  Word offset = 0;             // Of an address.
  bool is_negated = false;
  bool is_predicate = false;  // Known only of a register with a name of its own.
};

struct Statement {
  std::vector<std::string> words;  // The opcode, split at its dots.
  std::vector<Operand> operands;

  const std::string& name() const { return words[0]; }
  bool has(std::string_view word) const {
    return std::find(words.begin() + 1, words.end(), word) != words.end();
  }
  // Counted among the words that are types.
  Type type(int index = 0) const;
  int operator[](std::size_t index) const { return operands.at(index).registers.at(0); }
  std::size_t size() const { return operands.size(); }
};

struct Instruction {
  static constexpr int kNone = -1;
  Action action;
  int guard = kNone;
  bool is_guard_negated = false;
  int members = kNone;  // The register with the lanes that must all be here first.
  std::string text;
};

// The generic addresses at which each space begins.
constexpr Word kWindowBytes = Word{1} << 32;
constexpr Word kSharedWindow = 1 * kWindowBytes;
constexpr Word kLocalWindow = 2 * kWindowBytes;
constexpr Word kParameterWindow = 3 * kWindowBytes;
constexpr Word kTableWindow = 4 * kWindowBytes;

struct Program {
  enum class Source { literal, shared, dynamic_shared, thread, lane, block, threads, blocks, rank };
  struct Preset {
    int target;
    Source source;
    Word offset = 0;
  };
  static constexpr int kCarry = 0;  // The register of add.cc.

  std::vector<Instruction> instructions;
  std::vector<Preset> presets;
  std::vector<std::byte> tables;
  int start = 0;
  int registers = 1;
  unsigned cluster = 1;
  unsigned most_threads = 1024;
  std::size_t parameter_bytes = 0;
  std::size_t local_bytes = 0;
  std::size_t shared_bytes = 0;  // Up to where the dynamic ones begin.
};

// Each gives an empty action for a statement that is not of its family.
Action bind_bits(const Statement& statement);
Action bind_integers(const Statement& statement);
Action bind_floats(const Statement& statement);
Action bind_conversion(const Statement& statement);
Action bind_memory(const Statement& statement);
Action bind_exchange(const Statement& statement);
Action bind_control(const Statement& statement);
Action bind_copy(const Statement& statement);
Action bind_matrices(const Statement& statement);

}  // namespace emulator
