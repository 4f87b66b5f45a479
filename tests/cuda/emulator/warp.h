// The state of a running kernel: its clusters, their blocks, and the blocks' warps.
#pragma once

#include <array>
#include <bit>
#include <deque>
#include <map>

#include "program.h"

namespace emulator {

constexpr int kLanes = 32;
using Mask = std::uint32_t;
constexpr Mask kAllLanes = ~Mask{0};
using Register = std::array<Word, kLanes>;
constexpr std::byte kPoison{0xFF};  // NaN in every float type.

// A shared address holds its block's rank, as on a GPU, where the first bytes are the system's.
constexpr int kRankShift = 24;
constexpr Word kFirstSharedByte = 1024;

enum class Space { generic, shared, local };

class Barrier {
 public:
  // Returns the turn to wait out.
  Word arrive(int threads, int votes = 0);
  bool has_passed(Word turn, int expected);
  // Of the last turn that passed.
  int votes() const { return last_votes_; }
  bool was_unanimous() const { return was_unanimous_; }

 private:
  Word turn_ = 0;
  int arrived_ = 0;
  int votes_ = 0;
  int last_votes_ = 0;
  bool was_unanimous_ = false;
};

// One thread's cp.async, from its issue until it is waited for.
struct PendingCopy {
  static constexpr int kMostBytes = 16;
  std::byte* to;
  int bytes;
  Word group;
  std::array<std::byte, kMostBytes> data;
};

// Lanes that are at the same instruction.
struct Path {
  int next = 0;
  Mask lanes = 0;
  std::function<bool()> is_ready;  // If they wait.
};

struct Cluster;
struct Block;

struct Warp {
  Block* block = nullptr;
  int index = 0;
  std::vector<Register> registers;
  std::vector<std::byte> local;
  std::vector<Path> paths;
  Mask alive = 0;
  std::array<Word, kLanes> cluster_turns{};
  std::array<Word, kLanes> copy_groups{};  // Committed so far.
  std::array<std::deque<PendingCopy>, kLanes> copies;

  // Of the instruction that is running.
  Mask active = 0;
  std::vector<Path> diverted;  // Where its lanes go, if not straight on.
  int next = 0;
  bool has_polled = false;

  Register& operator[](int number) { return registers[number]; }
  int first_lane() const { return std::countr_zero(active); }

  void write(int number, const Register& values) {
    Register& target = registers[number];
    if (active == kAllLanes)
      target = values;
    else
      each_lane([&](int lane) { target[lane] = values[lane]; });
  }
  void each_lane(const auto& visit) const {
    for (Mask rest = active; rest != 0; rest &= rest - 1) visit(std::countr_zero(rest));
  }
  Mask true_lanes(int predicate) const {
    Mask mask = 0;
    for (int lane = 0; lane < kLanes; ++lane)
      mask |= static_cast<Mask>(registers[predicate][lane] & 1) << lane;
    return mask;
  }
  void wait_until(std::function<bool()> is_ready) { diverted.push_back({next, active, std::move(is_ready)}); }

  Word address(const Operand& operand, int lane) {
    return registers[operand.registers[0]][lane] + operand.offset;
  }
  // The address must be a multiple of the bytes.
  std::byte* memory(Space space, Word address, std::size_t bytes, int lane);
};

struct Block {
  static constexpr int kNamedBarriers = 16;
  Cluster* cluster = nullptr;
  unsigned rank = 0;
  unsigned index = 0;
  int alive = 0;  // Threads.
  std::vector<Warp> warps;
  std::vector<std::byte> shared;
  std::array<Barrier, kNamedBarriers> barriers;
  std::multimap<const std::byte*, std::function<void()>>
      loads;  // TMA's that have not landed, by their mbarrier.
};

struct Cluster {
  const Program& program;
  const Grid& grid;
  std::vector<Block> blocks;
  Barrier barrier;
  Region last_region;

  int alive() const;
  Block& block_at(Word shared_address);
  std::byte* shared(Word address, std::size_t bytes);
  std::byte* global(Word address, std::size_t bytes);
};

// An mbarrier, in its eight bytes of shared memory.
class TransferBarrier {
 public:
  static TransferBarrier& at(Cluster& cluster, Word address);
  void init(int count);
  void add(int arrivals, int bytes_expected);
  bool has_completed(Word parity) const { return (parity & 1) != parity_; }

 private:
  std::uint16_t count_ : 15;
  std::uint16_t parity_ : 1;
  std::int16_t missing_;
  std::int32_t bytes_;
};

// The action that sets the first operand to a function of the others, which are of these types.
template <class... Sources>
Action lanewise(const Statement& statement, auto function) {
  return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) -> Action {
    return [function, target = statement[0], sources = std::array{statement[1 + kIndex]...}](Warp& warp) {
      const std::array<const Register*, sizeof...(Sources)> given{&warp[sources[kIndex]]...};
      Register result;
      for (int lane = 0; lane < kLanes; ++lane)
        result[lane] = to_word(function(as<Sources>((*given[kIndex])[lane])...));
      warp.write(target, result);
    };
  }(std::index_sequence_for<Sources...>());
}

}  // namespace emulator
