// Asynchronous copies: a thread's own, and TMA's.
#include <cstring>

#include "swizzle.h"
#include "tensor_map.h"
#include "warp.h"

namespace emulator {
namespace {

// ---- cp.async

// The fourth operand is how many bytes to read, or a predicate that says to read none.
Action start_copy(const Statement& s) {
  const bool has_limit = s.size() - (s.has("L2::cache_hint") ? 1 : 0) > 3;
  return [s, has_limit](Warp& warp) {
    warp.each_lane([&](int lane) {
      const int bytes = as<int>(warp[s[2]][lane]);
      const Word limit = has_limit ? warp[s[3]][lane] : bytes;
      const int read =
          has_limit && s.operands[3].is_predicate ? ((limit & 1) != 0 ? 0 : bytes) : as<int>(limit);
      const Word from = warp.address(s.operands[1], lane);
      if (read < 0 || read > bytes) throw Fault("a copy that reads more than its size");
      if (from % bytes != 0) throw Fault("a copy from a misaligned address");
      PendingCopy copy{warp.memory(Space::shared, warp.address(s.operands[0], lane), bytes, lane),
                       bytes,
                       warp.copy_groups[lane],
                       {}};
      if (read > 0) std::memcpy(copy.data.data(), warp.block->cluster->global(from, read), read);
      std::fill_n(copy.to, bytes, kPoison);
      warp.copies[lane].push_back(copy);
    });
  };
}

void land_copies(Warp& warp, int lane, Word end_group) {
  for (auto& pending = warp.copies[lane]; !pending.empty() && pending.front().group < end_group;
       pending.pop_front())
    std::memcpy(pending.front().to, pending.front().data.data(), pending.front().bytes);
}

Action thread_copy(const Statement& s) {
  if (s.has("commit_group"))
    return [](Warp& warp) { warp.each_lane([&](int lane) { ++warp.copy_groups[lane]; }); };
  if (s.has("wait_group")) {
    return [pending = s[0]](Warp& warp) {
      warp.each_lane([&](int lane) {
        land_copies(warp, lane,
                    warp.copy_groups[lane] - std::min(warp.copy_groups[lane], warp[pending][lane]));
      });
    };
  }
  if (s.has("mbarrier") && s.has("noinc")) {
    return [barrier = s.operands[0]](Warp& warp) {
      warp.each_lane([&](int lane) {
        land_copies(warp, lane, ~Word{0});
        TransferBarrier::at(*warp.block->cluster, warp.address(barrier, lane)).add(1, 0);
      });
    };
  }
  return s.has("ca") || s.has("cg") ? start_copy(s) : Action();
}

// ---- TMA

using Coordinates = std::array<std::int64_t, TensorMap::kMostAxes>;

class Box {
 public:
  Box(Warp& warp, int lane, const Operand& tensor, const Operand* taps) : cluster_(*warp.block->cluster) {
    constexpr int kMapAlignment = 64;
    std::memcpy(&map_, warp.memory(Space::generic, warp.address(tensor, lane), kMapAlignment, lane),
                sizeof map_);
    if (tensor.registers.size() != map_.rank + 1U || map_.is_im2col != (taps != nullptr))
      throw Fault("a tensor map of another kind than its instruction");
    Coordinates first{};
    for (int axis = 0; axis < map_.rank; ++axis)
      first[axis] = as<std::int32_t>(warp[tensor.registers[1 + axis]][lane]);
    if (first[0] * map_.strides[0] % kChunkBytes != 0) throw Fault("a box that begins within 16 bytes");
    if (taps == nullptr) {
      list_tile(first);
      return;
    }
    list_pixels(first);
    for (Coordinates& row : rows_) {
      for (int axis = 1; axis + 1 < map_.rank; ++axis)
        row[axis] += as<std::uint16_t>(warp[taps->registers[axis - 1]][lane]);
    }
  }

  int bytes() const { return static_cast<int>(rows_.size()) * row_bytes(); }

  // As it is to lie in shared memory, at that address.
  std::vector<std::byte> load(Word address) const {
    std::vector<std::byte> image(bytes());
    each_chunk(address, [&](const std::byte* element, int offset, int count) {
      std::memcpy(&image[offset], element, count);
    });
    for (std::size_t at = 0; map_.rounds_to_tf32 && at < image.size(); at += sizeof(float)) {
      Word bits = 0;
      std::memcpy(&bits, &image[at], sizeof(float));
      bits = round_to_tf32(bits);
      std::memcpy(&image[at], &bits, sizeof(float));
    }
    return image;
  }

  void store(Word address) const {
    const std::byte* image = cluster_.shared(address, bytes());
    each_chunk(address, [&](std::byte* element, int offset, int count) {
      std::memcpy(element, image + offset, count);
    });
  }

 private:
  int row_bytes() const { return static_cast<int>(map_.box[0] * map_.strides[0]); }

  void list_tile(const Coordinates& first) {
    for (Coordinates row = first;;) {
      rows_.push_back(row);
      int axis = 1;
      for (; axis < map_.rank && (row[axis] += map_.steps[axis]) >= first[axis] + map_.box[axis]; ++axis)
        row[axis] = first[axis];
      if (axis == map_.rank) return;
    }
  }

  // Pixels wrap round within the corners, and then go on in the next image.
  void list_pixels(Coordinates pixel) {
    const auto end_of = [&](int axis) {
      return std::int64_t{map_.sizes[axis]} + map_.upper_corner[axis - 1];
    };
    for (int axis = 1; axis + 1 < map_.rank; ++axis) {
      if (pixel[axis] < map_.lower_corner[axis - 1] || pixel[axis] >= end_of(axis))
        throw Fault("a first pixel outside the corners");
    }
    while (rows_.size() < map_.box[1]) {
      rows_.push_back(pixel);
      int axis = 1;
      for (; axis + 1 < map_.rank && (pixel[axis] += map_.steps[axis]) >= end_of(axis); ++axis)
        pixel[axis] = map_.lower_corner[axis - 1];
      if (axis + 1 == map_.rank) ++pixel[axis];
    }
  }

  // Those that are within the tensor, with their places in the box.
  void each_chunk(Word address, const auto& visit) const {
    constexpr int kBoxAlignment = 128;
    if (address % kBoxAlignment != 0) throw Fault("a box at a misaligned shared address");
    const auto element_bytes = static_cast<std::int64_t>(map_.strides[0]);
    Word to = address - row_bytes();
    for (const Coordinates& row : rows_) {
      to += row_bytes();
      Word from = map_.address;
      bool is_inside = true;
      for (int axis = 1; axis < map_.rank; ++axis) {
        is_inside = is_inside && row[axis] >= 0 && row[axis] < map_.sizes[axis];
        from += row[axis] * map_.strides[axis];
      }
      for (int byte = 0; is_inside && byte < row_bytes(); byte += kChunkBytes) {
        const std::int64_t at = row[0] * element_bytes + byte;
        const auto count =
            static_cast<int>(std::min<std::int64_t>(map_.sizes[0] * element_bytes - at, kChunkBytes));
        if (at < 0 || count <= 0) continue;
        visit(cluster_.global(from + at, count),
              static_cast<int>(swizzled(to + byte, map_.swizzle_bytes) - address), count);
      }
    }
  }

  Cluster& cluster_;
  TensorMap map_;
  std::vector<Coordinates> rows_;
};

void start_load(Cluster& cluster, Word to, Word barrier_address, std::vector<std::byte> image) {
  std::byte* place = cluster.shared(to, image.size());
  std::fill_n(place, image.size(), kPoison);
  TransferBarrier& barrier = TransferBarrier::at(cluster, barrier_address);
  cluster.block_at(to).loads.emplace(reinterpret_cast<const std::byte*>(&barrier),
                                     [place, &barrier, image = std::move(image)] {
                                       std::ranges::copy(image, place);
                                       barrier.add(0, -static_cast<int>(image.size()));
                                     });
}

Action tensor_load(const Statement& s) {
  return [s, is_im2col = s.has("im2col"), is_multicast = s.has("multicast::cluster")](Warp& warp) {
    Cluster& cluster = *warp.block->cluster;
    warp.each_lane([&](int lane) {
      const Word to = warp.address(s.operands[0], lane);
      const Word barrier = warp.address(s.operands[2], lane);
      std::vector<std::byte> image =
          Box(warp, lane, s.operands[1], is_im2col ? &s.operands[3] : nullptr).load(to);
      if (!is_multicast) return start_load(cluster, to, barrier, std::move(image));
      for (unsigned ranks = as<std::uint16_t>(warp[s[is_im2col ? 4 : 3]][lane]); ranks != 0;
           ranks &= ranks - 1) {
        const Word peer = static_cast<Word>(std::countr_zero(ranks)) << kRankShift;
        start_load(cluster, peer | (to & low_bits(kRankShift)), peer | (barrier & low_bits(kRankShift)),
                   image);
      }
    });
  };
}

// A store is done at once.
Action bulk_copy(const Statement& s) {
  if (s.has("commit_group") || s.has("wait_group") || s.has("prefetch")) return [](Warp&) {};
  if (!s.has("tensor")) return {};
  if (!s.has("bulk_group")) return tensor_load(s);
  return [s](Warp& warp) {
    warp.each_lane(
        [&](int lane) { Box(warp, lane, s.operands[0], nullptr).store(warp.address(s.operands[1], lane)); });
  };
}

}  // namespace

Action bind_copy(const Statement& s) {
  if (s.name() != "cp") return {};
  return s.has("bulk") ? bulk_copy(s) : thread_copy(s);
}

}  // namespace emulator
