// Dynamic shared memory, addressed by 32-bit offsets.
#pragma once
#include "storage.cuh"

extern __shared__ __align__(1024) char dynamic_shared[];

namespace ingot::cuda {

inline u32 shared_base() { return u32(__cvta_generic_to_shared(dynamic_shared)); }

// The shuffle tells ptxas that the value is the same across the warp, which keeps it in a uniform register.
inline int warp_index() { return __shfl_sync(~0u, threadIdx.x / 32, 0); }

// In rows of 128 bytes, the index of a 16-byte chunk is XORed with the row's, so that a column of chunks
// covers all banks. TMA's 128-byte swizzle is the same.
inline u32 swizzled(int row, int chunk) { return row * 128 + (chunk ^ row % 8) * 16; }

// clang-format off
inline float4 load_shared(u32 from) {
  float4 v;
  asm volatile("ld.shared.v4.f32 {%0, %1, %2, %3}, [%4];" : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "r"(from) : "memory");
  return v;
}

inline void load_shared(u32 (&words)[2], u32 from) {
  asm volatile("ld.shared.v2.u32 {%0, %1}, [%2];" : "=r"(words[0]), "=r"(words[1]) : "r"(from) : "memory");
}

inline void store_shared(u32 to, const u32 (&words)[2]) {
  asm volatile("st.shared.v2.u32 [%2], {%0, %1};" :: "r"(words[0]), "r"(words[1]), "r"(to) : "memory");
}

template <class T>
inline void store_shared_four(u32 to, const T* v) {
  asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};"
               :: "r"(to), "r"(bit_cast<u32>(v[0])), "r"(bit_cast<u32>(v[1])), "r"(bit_cast<u32>(v[2])), "r"(bit_cast<u32>(v[3])) : "memory");
}

// The tensor cores drop an f32's last 13 bits. Half of their step is added, so that they round.
inline u32 rounded_for_tf32(u32 bits) {
  constexpr u32 kSignAndExponent = 0xff800000;
  return __float_as_uint(fmaf(__uint_as_float(bits & kSignAndExponent), 0x1p-11f, __uint_as_float(bits)));
}

#if __CUDA_ARCH__ >= 750
// Four 8x8 matrices of 16-bit elements. Lane i gives the address of row i % 8 of matrix i / 8.
inline void load_matrices(u32 (&r)[4], u32 from) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(from) : "memory");
}

inline void load_matrices_transposed(u32 (&r)[4], u32 from) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(from) : "memory");
}

// d[16, 8] += a[16, 32 bytes] * b[8, 32 bytes]^T. With f32 operands this is TF32. Lane t holds, of d, rows
// t / 4 and t / 4 + 8 at columns 2 (t % 4) and the next.
template <class T>
inline void warp_mma(f32* d, const u32* a, u32 b0, u32 b1) {
#if __CUDA_ARCH__ >= 800
#define INGOT_MMA(shape, type)                                                                               \
  asm volatile("mma.sync.aligned." shape ".row.col.f32." type "." type ".f32 "                               \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                             \
               : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                              \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
  if constexpr (is_same<T, f16>) INGOT_MMA("m16n8k16", "f16");
  if constexpr (is_same<T, bf16>) INGOT_MMA("m16n8k16", "bf16");
  if constexpr (is_same<T, f32>) INGOT_MMA("m16n8k8", "tf32");
  if constexpr (sizeof(T) == 1) INGOT_MMA("m16n8k32", "e4m3");
#else
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half ? b1 : b0));
  }
#endif
}

// The same for integers: T is the type of a, and b is i8.
template <class T>
inline void warp_mma(i32* d, const u32* a, u32 b0, u32 b1) {
#if __CUDA_ARCH__ >= 800
#define INGOT_INTEGER_MMA(type)                                                                              \
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32." type ".s8.s32 "                                      \
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                             \
               : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])                                              \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
#else
#define INGOT_INTEGER_MMA(type)                                                                              \
  _Pragma("unroll") for (int i = 0; i < 4; ++i)                                                              \
    asm volatile("mma.sync.aligned.m8n8k16.row.col.s32." type ".s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"      \
                 : "+r"(d[i % 2 * 2]), "+r"(d[i % 2 * 2 + 1]) : "r"(a[i]), "r"(i < 2 ? b0 : b1))
#endif
  if constexpr (is_same<T, u8>) {
    INGOT_INTEGER_MMA("u8");
  } else {
    INGOT_INTEGER_MMA("s8");
  }
}
#endif

// Loads `bytes` of a 16-byte chunk, and fills the rest with zeros.
inline Packed<u32, 4> load_chunk(const void* from, int bytes) {
  auto chunk = load<4>(static_cast<const u32*>(from), bytes == 16);
  if (bytes > 0 && bytes < 16) {
#pragma unroll
    for (int i = 0; i < 8; ++i) chunk.word[i / 2] |= load<1>(static_cast<const u16*>(from) + i, 2 * i < bytes).word[0] << (i % 2 * 16);
  }
  return chunk;
}

// The same, into shared memory. Before Ampere it does not return early.
inline void copy_chunk(u32 to, const void* from, int bytes) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"(to), "l"(from), "r"(bytes) : "memory");
#else
  store_shared_four(to, load_chunk(from, bytes).word);
#endif
}

// The same where `bytes` is 0 or 16, in a tenth of the instructions.
inline void copy_whole_chunk(u32 to, const void* from, bool valid) {
#if __CUDA_ARCH__ >= 800
  asm volatile("{ .reg .pred p; setp.eq.u32 p, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, p; }" :: "r"(to), "l"(from), "r"(u32(valid)) : "memory");
#else
  store_shared_four(to, load<4>(static_cast<const u32*>(from), valid).word);
#endif
}

#if __CUDA_ARCH__ >= 800
// A policy for L2.
inline u64 evicting_first() {
  u64 policy;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
  return policy;
}
#endif

// For what is read only once: it is the first to leave L2. codegen/miscompiles.h has the reason for the condition.
inline void copy_chunk_once(u32 to, const void* from, int bytes) {
#if __CUDA_ARCH__ == 900 && !defined(INGOT_NO_COPY_POLICY)
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;" :: "r"(to), "l"(from), "r"(bytes), "l"(evicting_first()) : "memory");
#else
  copy_chunk(to, from, bytes);
#endif
}

inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Returns once all but the last `Pending` groups of this thread's copies have arrived.
template <int Pending>
inline void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" :: "n"(Pending) : "memory");
#endif
}
// clang-format on

}  // namespace ingot::cuda
