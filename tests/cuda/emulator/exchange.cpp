// What the lanes of a warp tell each other.
#include "warp.h"

namespace emulator {
namespace {

Action shuffle(const Statement& s) {
  return [s, up = s.has("up"), down = s.has("down"), butterfly = s.has("bfly")](Warp& warp) {
    constexpr int kSegmentShift = 8;
    const Register values = warp[s[1]];
    const std::vector<int>& targets = s.operands[0].registers;
    warp.each_lane([&](int lane) {
      const int given = static_cast<int>(warp[s[2]][lane] % kLanes);
      const Word limits = warp[s[3]][lane];
      const int segment = static_cast<int>((limits >> kSegmentShift) % kLanes);
      const int bound = (lane & segment) | (static_cast<int>(limits % kLanes) & ~segment);
      const int from = up          ? lane - given
                       : down      ? lane + given
                       : butterfly ? lane ^ given
                                   : (lane & segment) | (given & ~segment);
      const bool is_inside = up ? from >= bound : from <= bound;
      warp[targets[0]][lane] = values[is_inside ? from : lane];
      if (targets.size() > 1) warp[targets[1]][lane] = to_word(is_inside);
    });
  };
}

// `answer` takes the lanes that take part with the asking one, and that lane.
Action collective(const Statement& s, const std::function<Word(Warp&, Mask, int)>& answer) {
  return [answer, target = s[0], members = s[s.size() - 1]](Warp& warp) {
    Register result;
    warp.each_lane(
        [&](int lane) { result[lane] = answer(warp, as<Mask>(warp[members][lane]) & warp.active, lane); });
    warp.write(target, result);
  };
}

Action vote(const Statement& s) {
  if (s.has("uni")) return {};
  return [s, wants_all = s.has("all"), wants_any = s.has("any")](Warp& warp) {
    const Mask holds = s.operands[1].is_negated ? ~warp.true_lanes(s[1]) : warp.true_lanes(s[1]);
    warp.each_lane([&](int lane) {
      const Mask members = as<Mask>(warp[s[2]][lane]) & warp.active;
      const Mask votes = holds & members;
      warp[s[0]][lane] = wants_all ? to_word(votes == members) : wants_any ? to_word(votes != 0) : votes;
    });
  };
}

Action match(const Statement& s) {
  return collective(s, [source = s[1], type = s.type()](Warp& warp, Mask members, int lane) {
    Mask equal = 0;
    for (int other = 0; other < kLanes; ++other)
      equal |= static_cast<Mask>(type.extend(warp[source][other] ^ warp[source][lane]) == 0) << other;
    return equal & members;
  });
}

Action reduce(const Statement& s) {
  if (!s.has("add") && !s.has("min") && !s.has("max")) return {};
  return collective(s, [source = s[1], type = s.type(), adds = s.has("add"), wants_less = s.has("min")](
                           Warp& warp, Mask members, int) {
    const auto first_of = [&](Mask lanes) {
      return as<std::int64_t>(type.extend(warp[source][std::countr_zero(lanes)]));
    };
    std::int64_t total = first_of(members);
    while ((members &= members - 1) != 0) {
      const std::int64_t value = first_of(members);
      total = adds ? total + value : wants_less ? std::min(total, value) : std::max(total, value);
    }
    return to_word(total);
  });
}

}  // namespace

Action bind_exchange(const Statement& s) {
  const std::string& name = s.name();
  if (name == "shfl") return shuffle(s);
  if (name == "vote") return vote(s);
  if (name == "match" && s.has("any")) return match(s);
  if (name == "redux") return reduce(s);
  if (name == "activemask")
    return
        [target = s[0]](Warp& warp) { warp.each_lane([&](int lane) { warp[target][lane] = warp.active; }); };
  if (name != "elect") return {};
  return [chosen = s.operands[0].registers.at(1)](Warp& warp) {
    warp.each_lane([&](int lane) { warp[chosen][lane] = to_word(lane == warp.first_lane()); });
  };
}

}  // namespace emulator
