// Unsigned keys that sort as Sort in ir/ops/ordered.h does, and a block's sort of them in shared memory.
#pragma once
#include "scalar.cuh"

namespace ingot::cuda {

// NaN comes last, and both zeros are equal. The key is at least as wide as T.
template <class Key, class T>
inline Key key_of(T value, bool descending) {
  constexpr Key kSign = Key(1) << (8 * sizeof(T) - 1);
  Key key = Key(value);
  if constexpr (op::is_real<T>) {
    const Key bits = bit_cast<Key>(value);
    const Key magnitude = bits & ~kSign;
    key = value != value ? ~Key(0) : bits != magnitude ? kSign - magnitude : kSign + magnitude;
  } else if constexpr (op::is_signed<T>) {
    key += kSign;
  }
  return descending ? ~key : key;
}

// Equal keys go by their positions.
template <class Key>
struct alignas(2 * sizeof(Key)) Ranked {
  u32 position;
  Key key;

  static Ranked none() { return {~0u, ~Key(0)}; }
  bool exists() const { return position != ~0u; }
  bool operator<(const Ranked& other) const {
    if constexpr (sizeof(Key) == 4) return bit_cast<u64>(*this) < bit_cast<u64>(other);
    return key < other.key || (key == other.key && position < other.position);
  }
};

// A bitonic sort. `entries` has room up to a power of two, which is filled with Ranked::none().
template <int Threads, class Entry>
inline void sort_in_block(Entry* entries, int count) {
  const int size = count <= 1 ? 1 : 2 << (31 - __clz(count - 1));
  for (int i = count + threadIdx.x; i < size; i += Threads) entries[i] = Entry::none();
  __syncthreads();
  for (int run = 2; run <= size; run *= 2) {
    for (int distance = run / 2; distance > 0; distance /= 2) {
      for (int pair = threadIdx.x; pair < size / 2; pair += Threads) {
        const int left = 2 * pair - (pair & (distance - 1));
        const Entry a = entries[left];
        const Entry b = entries[left + distance];
        if ((b < a) == ((left & run) == 0)) {
          entries[left] = b;
          entries[left + distance] = a;
        }
      }
      __syncthreads();
    }
  }
}

}  // namespace ingot::cuda
