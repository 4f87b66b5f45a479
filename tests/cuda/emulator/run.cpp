// The scheduler. A warp runs until it must wait; and a cluster runs to its end before the next one starts,
// unless it polls global memory.
#include <list>

#include "warp.h"

namespace emulator {
namespace {

// More than the barriers between the blocks of any test take.
constexpr int kMostPollsInARow = 200'000;

Word preset_value(const Program::Preset& preset, const Warp& warp, int own_lane) {
  using enum Program::Source;
  const Block& own = *warp.block;
  const Cluster& cluster = *own.cluster;
  const Word first_shared = (Word{own.rank} << kRankShift) + kFirstSharedByte;
  switch (preset.source) {
    case literal: return preset.offset;
    case shared: return first_shared + preset.offset;
    case dynamic_shared: return first_shared + cluster.program.shared_bytes;
    case thread: return warp.index * kLanes + own_lane;
    case lane: return own_lane;
    case block: return own.index;
    case threads: return cluster.grid.threads;
    case blocks: return cluster.grid.blocks;
    case rank: return own.rank;
  }
  return 0;
}

void start_warp(Warp& warp, Block& block, int index) {
  const Program& program = block.cluster->program;
  const bool is_new = warp.block == nullptr;
  warp.block = &block;
  warp.index = index;
  warp.alive = low_bits(std::min(block.alive - index * kLanes, kLanes));
  warp.paths = {{program.start, warp.alive}};
  Register poisoned;
  poisoned.fill(~Word{0});
  warp.registers.resize(program.registers, poisoned);
  warp.local.assign(kLanes * program.local_bytes, kPoison);
  for (auto& pending : warp.copies) pending.clear();
  for (const Program::Preset& preset : program.presets) {
    if (!is_new && preset.source != Program::Source::block) continue;
    for (int lane = 0; lane < kLanes; ++lane) warp[preset.target][lane] = preset_value(preset, warp, lane);
  }
}

void start_cluster(Cluster& cluster, unsigned first_block) {
  cluster.blocks.resize(cluster.program.cluster);
  cluster.barrier = {};
  for (unsigned rank = 0; rank < cluster.blocks.size(); ++rank) {
    Block& block = cluster.blocks[rank];
    block.cluster = &cluster;
    block.rank = rank;
    block.index = first_block + rank;
    block.alive = static_cast<int>(cluster.grid.threads);
    block.shared.assign(cluster.program.shared_bytes + cluster.grid.shared_bytes, kPoison);
    block.barriers = {};
    block.warps.resize((block.alive + kLanes - 1) / kLanes);
    for (int index = 0; index < std::ssize(block.warps); ++index)
      start_warp(block.warps[index], block, index);
  }
}

void join(Warp& warp, Path path) {
  if (path.lanes == 0) return;
  for (Path& other : warp.paths) {
    if (other.next != path.next || other.is_ready || path.is_ready) continue;
    other.lanes |= path.lanes;
    return;
  }
  warp.paths.push_back(std::move(path));
}

Mask guarded_lanes(const Warp& warp, const Instruction& instruction, Mask lanes) {
  if (instruction.guard == Instruction::kNone) return lanes;
  const Mask holds = warp.true_lanes(instruction.guard);
  return lanes & (instruction.is_guard_negated ? ~holds : holds);
}

bool lacks_members(const Warp& warp, const Instruction& instruction, Mask lanes) {
  if (instruction.members == Instruction::kNone) return false;
  return (warp.registers[instruction.members][std::countr_zero(lanes)] & warp.alive & ~lanes) != 0;
}

// The path that is furthest behind goes first, so that paths meet again.
std::optional<Path> take_path(Warp& warp, const Program& program) {
  for (Path& path : std::exchange(warp.paths, {})) {
    if (path.is_ready && path.is_ready()) path.is_ready = nullptr;
    join(warp, std::move(path));
  }
  std::ranges::sort(warp.paths, {}, &Path::next);
  const auto found = std::ranges::find_if(warp.paths, [&](const Path& path) {
    return !path.is_ready && !lacks_members(warp, program.instructions[path.next], path.lanes);
  });
  if (found == warp.paths.end()) return std::nullopt;
  Path path = std::move(*found);
  warp.paths.erase(found);
  return path;
}

// Until its lanes part or wait, or come to those of another path.
void follow(Warp& warp, const Program& program, Path path) {
  int meeting = -1;
  for (const Path& other : warp.paths) {
    if (other.next > path.next && !other.is_ready && meeting < 0) meeting = other.next;
  }
  warp.next = path.next;
  do {
    const Instruction& instruction = program.instructions[warp.next];
    if (lacks_members(warp, instruction, path.lanes)) break;
    ++warp.next;
    warp.active = guarded_lanes(warp, instruction, path.lanes);
    if (warp.active != 0) instruction.action(warp);
    path.lanes &= warp.alive;
    const bool all_jump = warp.diverted.size() == 1 && warp.diverted[0].lanes == path.lanes &&
                          !warp.diverted[0].is_ready && warp.paths.empty();
    if (all_jump) {
      warp.next = warp.diverted[0].next;
      warp.diverted.clear();
    }
  } while (warp.diverted.empty() && path.lanes != 0 && !warp.has_polled && warp.next != meeting);

  for (Path& other : warp.diverted) {
    path.lanes &= ~other.lanes;
    join(warp, std::move(other));
  }
  warp.diverted.clear();
  join(warp, {warp.next, path.lanes});
}

struct Turn {
  bool has_run = false;
  bool has_polled = false;
};

void run_warp(Warp& warp, const Program& program, Turn& turn) {
  try {
    while (!std::exchange(warp.has_polled, false)) {
      const std::optional<Path> path = take_path(warp, program);
      if (!path) return;
      turn.has_run = true;
      follow(warp, program, *path);
    }
    turn.has_polled = true;
  } catch (const Fault& fault) {
    throw Fault(std::string(fault.what()) + ", in block " + std::to_string(warp.block->index) + ", warp " +
                std::to_string(warp.index) + ", at: " + program.instructions[warp.next - 1].text);
  }
}

Fault deadlock(const Cluster& cluster) {
  std::string places;
  for (const Block& block : cluster.blocks) {
    for (const Warp& warp : block.warps) {
      for (const Path& path : warp.paths) {
        places += "\n  block " + std::to_string(block.index) + ", warp " + std::to_string(warp.index) + ": " +
                  cluster.program.instructions[path.is_ready ? path.next - 1 : path.next].text;
      }
    }
  }
  return Fault("a deadlock, at" + places);
}

Turn run_cluster(Cluster& cluster) {
  Turn turn;
  for (Block& block : cluster.blocks) {
    for (Warp& warp : block.warps) run_warp(warp, cluster.program, turn);
    if (block.alive == 0 && !block.loads.empty()) throw Fault("a block ends while TMA loads into it");
  }
  if (!turn.has_run) throw deadlock(cluster);
  return turn;
}

}  // namespace

void run(const Program& program, const Grid& grid) {
  if (grid.blocks % program.cluster != 0) throw Fault("a grid that is no multiple of its cluster");
  if (grid.threads > program.most_threads) throw Fault("more threads than the kernel's bound");
  std::list<Cluster> running;
  std::list<Cluster> idle;
  unsigned next_block = 0;
  for (int polls = 0; next_block < grid.blocks || !running.empty();) {
    if (next_block < grid.blocks && (running.empty() || polls > 0)) {
      if (idle.empty()) idle.push_back({program, grid});
      running.splice(running.end(), idle, idle.begin());
      start_cluster(running.back(), std::exchange(next_block, next_block + program.cluster));
      polls = 0;
    }
    bool has_polled = false;
    for (auto next = running.begin(); next != running.end();) {
      const auto cluster = next++;
      has_polled |= run_cluster(*cluster).has_polled;
      if (cluster->alive() > 0) continue;
      idle.splice(idle.end(), running, cluster);
      polls = 0;
    }
    if (has_polled && ++polls > kMostPollsInARow) throw deadlock(running.front());
  }
}

}  // namespace emulator
