#include "cpu/kernels/rank.h"

#include <array>
#include <bit>
#include <type_traits>
#include <utility>

#include "cpu/kernels/arithmetic_types.h"

#include "cpu/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/kernels/rank.cpp"
#include <hwy/foreach_target.h>

#include "cpu/kernels/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ingot::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

// An unsigned number that sorts as the value does, with NaN last and both zeros equal. It goes by the bits,
// so that subnormal numbers keep their order.
template <class Key, class T>
HWY_INLINE Key key_of(T value) {
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
    constexpr Bits kSign = Bits{1} << (8 * sizeof(T) - 1);
    const Bits bits = std::bit_cast<Bits>(value);
    const Bits magnitude = bits & ~kSign;
    const Bits number = bits != magnitude ? kSign - magnitude : kSign + magnitude;
    return magnitude > std::bit_cast<Bits>(std::numeric_limits<T>::infinity()) ? ~Bits{0} : number;
  } else {
    return static_cast<Key>(value) - static_cast<Key>(std::numeric_limits<T>::min());
  }
}

// A candidate is its key and then its position, in one integer, so equal elements keep their order.
template <class Key>
class Ranker {
 public:
  using Entry = std::conditional_t<sizeof(Key) == 4, std::uint64_t, __uint128_t>;
  static constexpr int kKeyBits = 8 * sizeof(Key);

  explicit Ranker(const Ranking& ranking)
      : ranking_(ranking),
        capacity_(ranking_capacity(ranking.length, ranking.count)),
        entries_(reinterpret_cast<Entry*>(ranking.space)),
        spare_(entries_ + capacity_),
        keys_(reinterpret_cast<Key*>(spare_ + capacity_)) {}

  template <class T>
  void run(const T* row) {
    const Key flip = ranking_.descending ? ~Key{0} : 0;
    Key* const keys = keys_;
    for (int64_t i = 0, length = ranking_.length; i < length; ++i) keys[i] = key_of<Key>(row[i]) ^ flip;
    rank_keys();
  }

 private:
  static constexpr int kRun = 16;
  static constexpr int64_t kMostCounted = 96;

  static Entry entry(Key key, int64_t position) {
    return Entry{key} << kKeyBits | static_cast<Key>(position);
  }

  void rank_keys() {
    int64_t held = 0;
    bool is_by_position = true;
    const int64_t length = ranking_.length;
    Key ceiling = length >= 4 * ranking_.count + 2 * kRun ? find_ceiling() : ~Key{0};
    for (int64_t first = 0; first < length; first += kRun) {
      if (first + kRun <= length && !has_any_up_to(keys_ + first, ceiling)) continue;
      const int64_t end = std::min(first + kRun, length);
      if (held + end - first > capacity_) {
        std::nth_element(entries_, entries_ + ranking_.count - 1, entries_ + held);
        held = ranking_.count;
        is_by_position = false;
        // What comes later has to be strictly better.
        const auto last = static_cast<Key>(entries_[held - 1] >> kKeyBits);
        if (last == 0) break;
        ceiling = last - 1;
      }
      for (int64_t i = first; i < end; ++i) {
        entries_[held] = entry(keys_[i], i);
        held += keys_[i] <= ceiling ? 1 : 0;
      }
    }
    const Entry* sorted =
        held <= kMostCounted ? sort_by_counting(held) : sort_by_digits(held, is_by_position);
    for (int64_t i = 0; i < ranking_.count; ++i)
      ranking_.positions[i] = static_cast<int64_t>(static_cast<Key>(sorted[i]));
  }

  static HWY_INLINE bool has_any_up_to(const Key* keys, Key ceiling) {
    const hn::ScalableTag<Key> tag;
    auto all_above = hn::LoadU(tag, keys) > hn::Set(tag, ceiling);
    for (std::size_t i = hn::Lanes(tag); i < kRun; i += hn::Lanes(tag))
      all_above = hn::And(all_above, hn::LoadU(tag, keys + i) > hn::Set(tag, ceiling));
    return !hn::AllTrue(tag, all_above);
  }

  // A key that at least `count` are no larger than, and usually few more: the best of each of some groups are
  // that many different elements.
  Key find_ceiling() {
    const int64_t groups = (2 * ranking_.count + kRun - 1) / kRun * kRun;
    Key* __restrict best = reinterpret_cast<Key*>(spare_);
    std::copy_n(keys_, groups, best);
    for (int64_t first = groups; first + groups <= ranking_.length; first += groups) {
      const Key* __restrict keys = keys_ + first;
      for (int64_t run = 0; run < groups; run += kRun) {
#pragma GCC unroll 1
        for (int i = 0; i < kRun; ++i) best[run + i] = std::min(best[run + i], keys[run + i]);
      }
    }
    if (groups > kMostCounted) {
      std::nth_element(best, best + ranking_.count - 1, best + groups);
      return best[ranking_.count - 1];
    }
    Key ceiling = 0;
    for (int64_t i = 0; i < groups; ++i) {
      Key below = 0;
      for (int64_t j = 0; j < groups; ++j) below += best[j] < best[i] ? 1 : 0;
      ceiling = std::max(ceiling, static_cast<int64_t>(below) < ranking_.count ? best[i] : 0);
    }
    return ceiling;
  }

  // Each goes after those that are smaller. For a few, this beats the branches of any other sort.
  const Entry* sort_by_counting(int64_t count) const {
    for (int64_t i = 0; i < count; ++i) {
      int64_t place = 0;
      for (int64_t j = 0; j < count; ++j) place += entries_[j] < entries_[i] ? 1 : 0;
      spare_[place] = entries_[i];
    }
    return spare_;
  }

  // A radix sort, by the bytes in which they differ.
  const Entry* sort_by_digits(int64_t count, bool is_by_position) const {
    constexpr int kDigitBits = 8;
    Entry* from = entries_;
    Entry* to = spare_;
    Entry differences = 0;
    for (int64_t i = 0; i < count; ++i) differences |= from[i] ^ from[0];
    for (int shift = is_by_position ? kKeyBits : 0; shift < 2 * kKeyBits; shift += kDigitBits) {
      const auto digit = [shift](Entry value) { return static_cast<std::uint8_t>(value >> shift); };
      if (digit(differences) == 0) continue;
      std::array<Key, 1 << kDigitBits> places{};
      for (int64_t i = 0; i < count; ++i) ++places[digit(from[i])];
      Key total = 0;
      for (Key& place : places) place = std::exchange(total, total + place);
      for (int64_t i = 0; i < count; ++i) to[places[digit(from[i])]++] = from[i];
      std::swap(from, to);
    }
    return from;
  }

  const Ranking ranking_;
  const int64_t capacity_;
  Entry* const entries_;
  Entry* const spare_;
  Key* const keys_;
};

template <class T>
void rank_elements(const Ranking& ranking) {
  const auto* row = static_cast<const T*>(ranking.row);
  if constexpr (sizeof(T) <= 4) {
    if (ranking.length <= INT32_MAX) return Ranker<std::uint32_t>(ranking).run(row);
  }
  Ranker<std::uint64_t>(ranking).run(row);
}

void rank_any(const Ranking& ranking) {
  with_arithmetic_type(ranking.dtype, [&]<class T>(T) { rank_elements<T>(ranking); });
}

}  // namespace
}  // namespace ingot::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ingot::cpu {

void rank_row(const Ranking& ranking) { INGOT_DISPATCH(rank_any)(ranking); }

}  // namespace ingot::cpu
#endif
