// Tensors in global memory: the storage types, and loads and stores of several elements at once.
#pragma once
#include "types.h"

namespace ingot::cuda {

inline int lane_index() { return threadIdx.x % 32; }
inline i64 thread_index() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }

// Lets the next kernel start its own preparations.
inline void launch_dependents() {
#if INGOT_OVERLAP
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Only weights may be touched before this, and every kernel must call it.
inline void wait_for_predecessors() {
#if INGOT_OVERLAP
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <class To, class From>
inline To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Storage<T> converts between T's bits and the type in which it is computed.
template <class T>
struct Storage {
  using Wide = T;
  static T decode(u64 bits) {
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
  }
  static u64 encode(T value) {
    u64 bits = 0;
    memcpy(&bits, &value, sizeof value);
    return bits;
  }
};

template <>
struct Storage<bool> {
  using Wide = bool;
  static bool decode(u64 bits) { return u8(bits) != 0; }
  static u64 encode(bool value) { return value; }
};

struct f16 {
  u16 bits;
};

template <>
struct Storage<f16> {
  using Wide = f32;
  static f32 decode(u64 bits) {
    f32 value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(u16(bits)));
    return value;
  }
  static u64 encode(f32 value) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
  }
};

struct bf16 {
  u16 bits;
};

template <>
struct Storage<bf16> {
  using Wide = f32;
  static f32 decode(u64 bits) { return __uint_as_float(u32(bits) << 16); }
  static u64 encode(f32 value) {
    const u32 bits = __float_as_uint(value);
    return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  }
};

// Two floats as a word of 16-bit ones, and back.
template <class T>
inline u32 pack_pair(f32 low, f32 high) {
#if __CUDA_ARCH__ >= 800
  u32 pair;
  if constexpr (is_same<T, f16>) {
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  } else {
    asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  }
  return pair;
#else
  return u32(Storage<T>::encode(low) | Storage<T>::encode(high) << 16);
#endif
}

template <class T>
inline f32 half_of_pair(u32 pair, int which) {
  u16 halves[2];
  asm("mov.b32 {%0, %1}, %2;" : "=h"(halves[0]), "=h"(halves[1]) : "r"(pair));
  return Storage<T>::decode(halves[which]);
}

template <class T>
constexpr bool is_half = is_same<T, f16> || is_same<T, bf16>;

template <class T>
constexpr bool is_byte = is_same<T, u8> || is_same<T, i8>;

// What products of T are summed in.
template <bool OfIntegers>
struct SumType {
  using Type = f32;
};
template <>
struct SumType<true> {
  using Type = i32;
};
template <class T>
using SumOf = typename SumType<is_byte<T>>::Type;

// Through a float's low bits, since the conversion instruction for bytes runs at a quarter of the rate.
template <class T>
inline f32 byte_as_float(T x) {
  constexpr u32 kOffset = is_same<T, i8> ? 0x80 : 0;
  return __uint_as_float(__byte_perm(u8(x) ^ kOffset, 0x4b000000, 0x7440)) - (0x1p23f + kOffset);
}

template <class T, int Count>
struct Lanes {
  T lane[Count];
  T& operator[](int i) { return lane[i]; }
  const T& operator[](int i) const { return lane[i]; }
};

// Neighbouring elements as they lie in memory. Indexing converts.
template <class T, int Count>
struct Packed {
  static constexpr int kBytes = sizeof(T) * Count;
  u32 word[(kBytes + 3) / 4] = {};

  typename Storage<T>::Wide operator[](int i) const {
    if constexpr (is_half<T>) return half_of_pair<T>(word[i / 2], i % 2);
    if constexpr (requires { Storage<T>::pair_as_halves(0); })
      return half_of_pair<f16>(Storage<T>::pair_as_halves(word[i / 4] >> (i & 2) * 8), i % 2);
    if constexpr (sizeof(T) == 1) return Storage<T>::decode(__byte_perm(word[i / 4], 0, 0x4440 + i % 4));
    if constexpr (sizeof(T) == 8) return Storage<T>::decode(word[2 * i] | u64(word[2 * i + 1]) << 32);
    return Storage<T>::decode(word[i * sizeof(T) / 4] >> (i * sizeof(T) % 4 * 8));
  }

  static Packed of(const typename Storage<T>::Wide* values) {
    Packed packed;
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      if constexpr (is_half<T> && Count > 1) {
        if (i % 2 == 0) packed.word[i / 2] = pack_pair<T>(values[i], values[i + 1]);
      } else {
        const u64 bits = Storage<T>::encode(values[i]);
        packed.word[i * sizeof(T) / 4] |= u32(bits) << (i * sizeof(T) % 4 * 8);
        if constexpr (sizeof(T) == 8) packed.word[2 * i + 1] = u32(bits >> 32);
      }
    }
    return packed;
  }
};

// Loads and stores are predicated by hand: an `if` becomes a branch, behind which loads wait for each other.
// The address must be aligned to their size, or to 16 bytes if that is less.
// clang-format off
#define INGOT_IF(valid, instruction) "{ .reg .pred p; setp.ne.u32 p, " valid ", 0; @p " instruction "; }"

// Zeros unless `valid`.
template <int Count, class T>
inline Packed<T, Count> load(const T* from, bool valid = true) {
  Packed<T, Count> packed;
  constexpr int kBytes = packed.kBytes;
  u32* w = packed.word;
  if constexpr (kBytes == 1) asm volatile(INGOT_IF("%2", "ld.global.u8 %0, [%1]") : "+r"(w[0]) : "l"(from), "r"(u32(valid)));
  if constexpr (kBytes == 2) asm volatile(INGOT_IF("%2", "ld.global.u16 %0, [%1]") : "+r"(w[0]) : "l"(from), "r"(u32(valid)));
  if constexpr (kBytes == 4) asm volatile(INGOT_IF("%2", "ld.global.u32 %0, [%1]") : "+r"(w[0]) : "l"(from), "r"(u32(valid)));
  if constexpr (kBytes == 8) {
    asm volatile(INGOT_IF("%3", "ld.global.v2.u32 {%0, %1}, [%2]") : "+r"(w[0]), "+r"(w[1]) : "l"(from), "r"(u32(valid)));
  }
  if constexpr (kBytes >= 16) {
#pragma unroll
    for (int i = 0; i < kBytes / 4; i += 4) {
      asm volatile(INGOT_IF("%5", "ld.global.v4.u32 {%0, %1, %2, %3}, [%4]")
                   : "+r"(w[i]), "+r"(w[i + 1]), "+r"(w[i + 2]), "+r"(w[i + 3])
                   : "l"(reinterpret_cast<const u32*>(from) + i), "r"(u32(valid)));
    }
  }
  return packed;
}

// For weights that are known to be there. Equal loads merge, and may move anywhere.
template <int Count>
inline Lanes<f32, Count> load_constants(const f32* from) {
  Lanes<f32, Count> values;
  if constexpr (Count == 1) values[0] = __ldg(from);
  if constexpr (Count == 2) values = bit_cast<Lanes<f32, 2>>(__ldg(reinterpret_cast<const float2*>(from)));
#pragma unroll
  for (int i = 0; i + 3 < Count; i += 4) {
    const float4 four = __ldg(reinterpret_cast<const float4*>(from + i));
    memcpy(values.lane + i, &four, sizeof four);
  }
  return values;
}

// A run's large weights sweep L2. A bias that went with them would cost its kernel a trip to memory, for a few
// kilobytes.
inline void keep_in_l2(const void* address) {
#if __CUDA_ARCH__ >= 800
  asm volatile("prefetch.global.L2::evict_last [%0];" :: "l"(address));
#endif
}

inline void fetch_into_l1(const void* address) { asm volatile("prefetch.global.L1 [%0];" :: "l"(address)); }

// Has them in registers by here.
template <int Count>
inline void hold(const Lanes<f32, Count>& values) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" :: "f"(values[i]));
}

template <int Count, class T>
inline void store(T* to, const typename Storage<T>::Wide* values, bool valid = true) {
  const auto packed = Packed<T, Count>::of(values);
  constexpr int kBytes = Packed<T, Count>::kBytes;
  const u32* w = packed.word;
  if constexpr (kBytes == 1) asm volatile(INGOT_IF("%2", "st.global.u8 [%1], %0") :: "r"(w[0]), "l"(to), "r"(u32(valid)));
  if constexpr (kBytes == 2) asm volatile(INGOT_IF("%2", "st.global.u16 [%1], %0") :: "r"(w[0]), "l"(to), "r"(u32(valid)));
  if constexpr (kBytes == 4) asm volatile(INGOT_IF("%2", "st.global.u32 [%1], %0") :: "r"(w[0]), "l"(to), "r"(u32(valid)));
  if constexpr (kBytes == 8) {
    asm volatile(INGOT_IF("%3", "st.global.v2.u32 [%2], {%0, %1}") :: "r"(w[0]), "r"(w[1]), "l"(to), "r"(u32(valid)));
  }
  if constexpr (kBytes >= 16) {
#pragma unroll
    for (int i = 0; i < kBytes / 4; i += 4) {
      asm volatile(INGOT_IF("%5", "st.global.v4.u32 [%4], {%0, %1, %2, %3}")
                   :: "r"(w[i]), "r"(w[i + 1]), "r"(w[i + 2]), "r"(w[i + 3]),
                      "l"(reinterpret_cast<u32*>(to) + i), "r"(u32(valid)));
    }
  }
}
// clang-format on

}  // namespace ingot::cuda
