// Addresses, loads, stores and atomic updates.
#include <cmath>
#include <cstring>
#include <sstream>

#include "warp.h"

namespace emulator {
namespace {

[[noreturn]] void refuse_address(const char* reason, Word address, std::size_t bytes) {
  std::ostringstream text;
  text << bytes << " bytes at 0x" << std::hex << address << " are " << reason;
  throw Fault(text.str());
}

std::byte* within(std::span<const std::byte> room, Word offset, std::size_t bytes, const char* reason) {
  if (offset > room.size() || bytes > room.size() - offset) refuse_address(reason, offset, bytes);
  return const_cast<std::byte*>(room.data()) + offset;
}

// The names of parameters and of tables stand for generic addresses.
Space space_of(const Statement& s) {
  if (s.has("shared") || s.has("shared::cta") || s.has("shared::cluster")) return Space::shared;
  return s.has("local") ? Space::local : Space::generic;
}

template <class Element>
Action load(const Statement& s) {
  const bool polls = s.has("acquire") || s.has("volatile") || s.has("relaxed");
  return [space = space_of(s), targets = s.operands[0].registers, from = s.operands[1], polls](Warp& warp) {
    warp.each_lane([&](int lane) {
      const std::byte* data =
          warp.memory(space, warp.address(from, lane), targets.size() * sizeof(Element), lane);
      for (const int target : targets) {
        Element element;
        std::memcpy(&element, std::exchange(data, data + sizeof element), sizeof element);
        warp[target][lane] = to_word(element);
      }
    });
    warp.has_polled = polls;
  };
}

template <class Element>
Action store(const Statement& s) {
  const std::optional<Operand> barrier = s.has("async") ? std::optional(s.operands[2]) : std::nullopt;
  return [space = space_of(s), to = s.operands[0], sources = s.operands[1].registers, barrier](Warp& warp) {
    const int bytes = static_cast<int>(sources.size() * sizeof(Element));
    warp.each_lane([&](int lane) {
      std::byte* data = warp.memory(space, warp.address(to, lane), bytes, lane);
      for (const int source : sources)
        std::memcpy(std::exchange(data, data + sizeof(Element)), &warp[source][lane], sizeof(Element));
      if (barrier) TransferBarrier::at(*warp.block->cluster, warp.address(*barrier, lane)).add(0, -bytes);
    });
  };
}

template <class Unsigned>
Action transfer(const Statement& s) {
  if (s.name() == "st") return store<Unsigned>(s);
  return s.type().kind == Type::signed_integer ? load<std::make_signed_t<Unsigned>>(s) : load<Unsigned>(s);
}

using Update = std::function<Word(Word old, Word given, Word other)>;

Update update_of(const Statement& s) {
  const Type type = s.type();
  if (s.has("add") && type.is_real()) {
    return [type](Word old, Word given, Word) {
      return type.bits == 32 ? to_word(as<float>(old) + as<float>(given))
                             : to_word(as<double>(old) + as<double>(given));
    };
  }
  if (s.has("add")) return [](Word old, Word given, Word) { return old + given; };
  if (s.has("and")) return [](Word old, Word given, Word) { return old & given; };
  if (s.has("or")) return [](Word old, Word given, Word) { return old | given; };
  if (s.has("xor")) return [](Word old, Word given, Word) { return old ^ given; };
  if (s.has("exch")) return [](Word, Word given, Word) { return given; };
  if (s.has("cas"))
    return [type](Word old, Word given, Word other) { return type.extend(old ^ given) == 0 ? other : old; };
  if (!s.has("min") && !s.has("max")) return {};
  return [type, wants_less = s.has("min")](Word old, Word given, Word) {
    return (type.decode(given) < type.decode(old)) == wants_less ? given : old;
  };
}

Action atomic(const Statement& s) {
  const Update update = update_of(s);
  if (!update) return {};
  const std::size_t first = s.name() == "atom" ? 1 : 0;
  return [s, update, first, space = space_of(s), bytes = s.type().bytes()](Warp& warp) {
    warp.each_lane([&](int lane) {
      std::byte* data = warp.memory(space, warp.address(s.operands[first], lane), bytes, lane);
      Word old = 0;
      std::memcpy(&old, data, bytes);
      const Word updated = update(old, warp[s[first + 1]][lane], warp[s[s.size() - 1]][lane]);
      std::memcpy(data, &updated, bytes);
      if (first > 0) warp[s[0]][lane] = old;
    });
  };
}

Action convert_address(const Statement& s) {
  const Space space = space_of(s);
  const Word window = space == Space::shared ? kSharedWindow : space == Space::local ? kLocalWindow : 0;
  return lanewise<Word>(s,
                        [shift = s.has("to") ? -window : window](Word address) { return address + shift; });
}

}  // namespace

Block& Cluster::block_at(Word shared_address) {
  const Word rank = as<std::uint32_t>(shared_address) >> kRankShift;
  if (rank >= blocks.size()) refuse_address("in no block of the cluster", shared_address, 1);
  if (blocks[rank].alive == 0) refuse_address("in a block that has ended", shared_address, 1);
  return blocks[rank];
}

std::byte* Cluster::shared(Word address, std::size_t bytes) {
  const Word offset = (address & low_bits(kRankShift)) - kFirstSharedByte;
  return within(block_at(address).shared, offset, bytes, "outside shared memory");
}

std::byte* Cluster::global(Word address, std::size_t bytes) {
  const auto holds_them = [&] {
    const Word offset = address - last_region.address;
    return offset < last_region.bytes.size() && bytes <= last_region.bytes.size() - offset;
  };
  if (!holds_them()) last_region = grid.find_memory(address);
  if (!holds_them()) refuse_address("not allocated", address, bytes);
  return last_region.bytes.data() + (address - last_region.address);
}

std::byte* Warp::memory(Space space, Word address, std::size_t bytes, int lane) {
  Cluster& cluster = *block->cluster;
  if ((address & (bytes - 1)) != 0) refuse_address("misaligned", address, bytes);
  const Word offset = address % kWindowBytes;
  const Word window = space == Space::shared  ? kSharedWindow
                      : space == Space::local ? kLocalWindow
                                              : address - offset;
  const std::size_t own_bytes = cluster.program.local_bytes;
  switch (window) {
    case kSharedWindow: return cluster.shared(offset, bytes);
    case kLocalWindow:
      return within({local.data() + lane * own_bytes, own_bytes}, offset, bytes, "outside local memory");
    case kParameterWindow: return within(cluster.grid.parameters, offset, bytes, "outside the parameters");
    case kTableWindow: return within(cluster.program.tables, offset, bytes, "outside the tables");
    default: return cluster.global(address, bytes);
  }
}

Action bind_memory(const Statement& s) {
  const std::string& name = s.name();
  if (name == "ld" || name == "st") {
    switch (s.type().bytes()) {
      case 1: return transfer<std::uint8_t>(s);
      case 2: return transfer<std::uint16_t>(s);
      case 4: return transfer<std::uint32_t>(s);
      default: return transfer<Word>(s);
    }
  }
  if (name == "atom" || name == "red") return atomic(s);
  if (name == "cvta") return convert_address(s);
  if (name == "mapa") {
    return lanewise<Word, std::uint32_t>(s, [](Word address, std::uint32_t rank) {
      return (address & low_bits(kRankShift)) | rank << kRankShift;
    });
  }
  return {};
}

}  // namespace emulator
