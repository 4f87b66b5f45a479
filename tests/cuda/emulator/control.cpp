// Jumps and barriers.
#include <set>

#include "warp.h"

namespace emulator {
namespace {

void do_nothing(Warp& /*warp*/) {}

Action jump(const Statement& s) {
  return [label = s[0]](Warp& warp) {
    for (Mask rest = warp.active; rest != 0; rest &= ~warp.diverted.back().lanes) {
      const Word target = warp[label][std::countr_zero(rest)];
      Mask same = 0;
      for (int lane = 0; lane < kLanes; ++lane)
        same |= static_cast<Mask>(warp[label][lane] == target) << lane;
      warp.diverted.push_back({as<int>(target), same & rest});
    }
  };
}

void end_threads(Warp& warp) {
  warp.alive &= ~warp.active;
  warp.block->alive -= std::popcount(warp.active);
}

// Without a count, it waits for the threads that have not ended.
Action block_barrier(const Statement& s) {
  return [s, only_arrives = s.has("arrive")](Warp& warp) {
    Block& block = *warp.block;
    Barrier& barrier = block.barriers.at(as<unsigned>(warp[s[0]][warp.first_lane()]));
    const int count = s.size() > 1 ? as<int>(warp[s[1]][warp.first_lane()]) : 0;
    if (count % kLanes != 0) throw Fault("a barrier for a part of a warp");
    const Word turn = barrier.arrive(std::popcount(warp.active));
    const auto has_passed = [&, turn, count] {
      return barrier.has_passed(turn, count > 0 ? count : block.alive);
    };
    if (!has_passed() && !only_arrives) warp.wait_until(has_passed);
  };
}

Action voting_barrier(const Statement& s) {
  if (s.size() != 3) return {};
  return [s, counts = s.has("popc"), wants_all = s.has("and")](Warp& warp) {
    Barrier& barrier = warp.block->barriers.at(as<unsigned>(warp[s[1]][warp.first_lane()]));
    const Mask holds = s.operands[2].is_negated ? ~warp.true_lanes(s[2]) : warp.true_lanes(s[2]);
    const Word turn = barrier.arrive(std::popcount(warp.active), std::popcount(warp.active & holds));
    warp.wait_until([&, turn, counts, wants_all, lanes = warp.active, target = s[0]] {
      if (!barrier.has_passed(turn, warp.block->alive)) return false;
      const Word result =
          counts ? barrier.votes() : to_word(wants_all ? barrier.was_unanimous() : barrier.votes() > 0);
      for (Mask rest = lanes; rest != 0; rest &= rest - 1) warp[target][std::countr_zero(rest)] = result;
      return true;
    });
  };
}

void arrive_in_cluster(Warp& warp) {
  const Word turn = warp.block->cluster->barrier.arrive(std::popcount(warp.active));
  warp.each_lane([&](int lane) { warp.cluster_turns[lane] = turn; });
}

void wait_for_cluster(Warp& warp) {
  warp.wait_until([&cluster = *warp.block->cluster, turn = warp.cluster_turns[warp.first_lane()]] {
    return cluster.barrier.has_passed(turn, cluster.alive());
  });
}

// TMA's loads land as late as they can: when someone looks at their barrier.
bool has_completed(Block& block, Word address, Word parity) {
  const TransferBarrier& barrier = TransferBarrier::at(*block.cluster, address);
  const auto* key = reinterpret_cast<const std::byte*>(&barrier);
  while (!barrier.has_completed(parity)) {
    const auto load = block.loads.extract(key);
    if (!load) return false;
    load.mapped()();
  }
  return true;
}

// A GPU may give up after a while. This waits for good, so that a deadlock shows as one.
Action await_transfer(const Statement& s) {
  return [s](Warp& warp) {
    std::set<std::pair<Word, Word>> awaited;
    warp.each_lane([&](int lane) {
      awaited.emplace(warp.address(s.operands[1], lane), warp[s[2]][lane]);
      warp[s[0]][lane] = 1;
    });
    const auto is_ready = [&block = *warp.block, awaited] {
      return std::ranges::all_of(
          awaited, [&](const auto& one) { return has_completed(block, one.first, one.second); });
    };
    if (!is_ready()) warp.wait_until(is_ready);
  };
}

Action transfer_barrier(const Statement& s) {
  if (s.has("try_wait") && s.has("parity")) return await_transfer(s);
  const bool inits = s.has("init");
  if (!inits && !s.has("arrive")) return {};
  return [s, inits, expects = s.has("expect_tx")](Warp& warp) {
    warp.each_lane([&](int lane) {
      TransferBarrier& barrier =
          TransferBarrier::at(*warp.block->cluster, warp.address(s.operands[inits ? 0 : 1], lane));
      if (inits) return barrier.init(as<int>(warp[s[1]][lane]));
      barrier.add(1, expects ? as<int>(warp[s[2]][lane]) : 0);
    });
  };
}

}  // namespace

Word Barrier::arrive(int threads, int votes) {
  arrived_ += threads;
  votes_ += votes;
  return turn_;
}

bool Barrier::has_passed(Word turn, int expected) {
  if (turn == turn_ && arrived_ >= expected) {
    was_unanimous_ = votes_ == std::exchange(arrived_, 0);
    last_votes_ = std::exchange(votes_, 0);
    ++turn_;
  }
  return turn != turn_;
}

int Cluster::alive() const {
  int threads = 0;
  for (const Block& block : blocks) threads += block.alive;
  return threads;
}

TransferBarrier& TransferBarrier::at(Cluster& cluster, Word address) {
  if (address % sizeof(Word) != 0) throw Fault("a misaligned mbarrier");
  return *reinterpret_cast<TransferBarrier*>(cluster.shared(address, sizeof(TransferBarrier)));
}

void TransferBarrier::init(int count) {
  count_ = missing_ = static_cast<std::int16_t>(count);
  parity_ = 0;
  bytes_ = 0;
}

void TransferBarrier::add(int arrivals, int bytes_expected) {
  if (missing_ < arrivals) throw Fault("an mbarrier that is not set up, or has too many arrivals");
  missing_ = static_cast<std::int16_t>(missing_ - arrivals);
  bytes_ += bytes_expected;
  if (missing_ > 0 || bytes_ != 0) return;
  missing_ = count_;
  parity_ ^= 1;
}

Action bind_control(const Statement& s) {
  // Kernels run one at a time, and memory has no caches.
  static const std::set<std::string> kHints = {"fence",      "membar",         "prefetch", "createpolicy",
                                               "setmaxnreg", "griddepcontrol", "nanosleep"};
  const std::string& name = s.name();
  if (kHints.contains(name)) return do_nothing;
  if (name == "bra") return jump(s);
  if (name == "exit") return end_threads;
  if (name == "trap") return [](Warp&) { throw Fault("a trap"); };
  if (name == "mbarrier") return transfer_barrier(s);
  if (name != "bar" && name != "barrier") return {};
  if (s.has("warp")) return do_nothing;  // The scheduler has gathered its lanes.
  if (s.has("cluster")) return s.has("arrive") ? arrive_in_cluster : wait_for_cluster;
  return s.has("red") ? voting_barrier(s) : block_barrier(s);
}

}  // namespace emulator
