// Thin wrappers of Hopper's barriers, clusters and tensor memory accelerator (TMA).
#pragma once
#include "shared.cuh"

// clang-format off
namespace ingot::cuda {

inline bool elect_one() {
  u32 chosen;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(chosen));
  return chosen;
}

// The same shared address in another block of the cluster.
inline u32 in_block(u32 address, int rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

// ---- Barriers

inline void barrier_init(u32 barrier, int count) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(barrier), "r"(count) : "memory");
}

template <int Cluster>
inline void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  __syncthreads();
  if (Cluster > 1) asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

inline void barrier_arrive(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(barrier) : "memory");
}

inline void barrier_arrive_in(u32 barrier, int rank) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" :: "r"(in_block(barrier, rank)) : "memory");
}

// Counts as one arrival too.
inline void barrier_expect(u32 barrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(barrier), "r"(bytes) : "memory");
}

// Traps after 2^22 tries, far more than any load takes: a wrong count must not hang the GPU. It counts
// tries and not time, since a kernel may be preempted for any time.
inline void barrier_wait(u32 barrier, u32 parity) {
  asm volatile(R"({
    .reg .pred p; .reg .u32 tries;
    mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;
    @p bra done;
    mov.u32 tries, 0;
  again:
    mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1;
    @p bra done;
    add.u32 tries, tries, 1;
    setp.lt.u32 p, tries, 0x400000;
    @p bra again;
    trap;
  done: })" :: "r"(barrier), "r"(parity) : "memory");
}

// ---- TMA. Loads count their bytes on a barrier; what lies outside the tensor loads as zero and is not stored.

#define INGOT_TMA_LOAD(rank, mode) "cp.async.bulk.tensor." rank ".shared::cluster.global" mode ".mbarrier::complete_tx::bytes"

inline void prefetch_map(const TensorMap& map) { asm volatile("prefetch.tensormap [%0];" :: "l"(&map)); }

inline void tma_load(u32 to, const TensorMap& map, u32 barrier, int x, int y) {
  asm volatile(INGOT_TMA_LOAD("2d", "") " [%0], [%1, {%3, %4}], [%2];"
               :: "r"(to), "l"(&map), "r"(barrier), "r"(x), "r"(y) : "memory");
}

// For what is read only once: it is the first to leave L2.
inline void tma_load_once(u32 to, const TensorMap& map, u32 barrier, int x, int y) {
  asm volatile(INGOT_TMA_LOAD("2d", "") ".L2::cache_hint [%0], [%1, {%3, %4}], [%2], %5;"
               :: "r"(to), "l"(&map), "r"(barrier), "r"(x), "r"(y), "l"(evicting_first()) : "memory");
}

inline void tma_load(u32 to, const TensorMap& map, u32 barrier, int x, int y, int z, int w) {
  asm volatile(INGOT_TMA_LOAD("4d", "") " [%0], [%1, {%3, %4, %5, %6}], [%2];"
               :: "r"(to), "l"(&map), "r"(barrier), "r"(x), "r"(y), "r"(z), "r"(w) : "memory");
}

inline void tma_load(u32 to, const TensorMap& map, u32 barrier, int x, int y, int z, int w, int v) {
  asm volatile(INGOT_TMA_LOAD("5d", "") " [%0], [%1, {%3, %4, %5, %6, %7}], [%2];"
               :: "r"(to), "l"(&map), "r"(barrier), "r"(x), "r"(y), "r"(z), "r"(w), "r"(v) : "memory");
}

// Data and completion land at the same offsets in every block of the mask.
inline void tma_multicast(u32 to, const TensorMap& map, u32 barrier, int x, int y, u16 mask) {
  asm volatile(INGOT_TMA_LOAD("2d", "") ".multicast::cluster [%0], [%1, {%3, %4}], [%2], %5;"
               :: "r"(to), "l"(&map), "r"(barrier), "r"(x), "r"(y), "h"(mask) : "memory");
}

// Consecutive output pixels' taps at offset (dx, dy), from the pixel whose first tap is at (x, y). TMA
// wraps rows and images itself.
inline void tma_im2col(u32 to, const TensorMap& map, u32 barrier, int channel, int x, int y, int image, u16 dx, u16 dy) {
  asm volatile(INGOT_TMA_LOAD("4d", ".im2col") " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};"
               :: "r"(to), "l"(&map), "r"(barrier), "r"(channel), "r"(x), "r"(y), "r"(image), "h"(dx), "h"(dy) : "memory");
}

inline void tma_im2col(u32 to, const TensorMap& map, u32 barrier, int channel, int x, int y, int z, int image, u16 dx, u16 dy, u16 dz) {
  asm volatile(INGOT_TMA_LOAD("5d", ".im2col") " [%0], [%1, {%3, %4, %5, %6, %7}], [%2], {%8, %9, %10};"
               :: "r"(to), "l"(&map), "r"(barrier), "r"(channel), "r"(x), "r"(y), "r"(z), "r"(image), "h"(dx), "h"(dy), "h"(dz) : "memory");
}

inline void tma_prefetch(const TensorMap& map, int x, int y) {
  asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1, %2}];" :: "l"(&map), "r"(x), "r"(y));
}

inline void tma_prefetch(const TensorMap& map, int x, int y, int z, int w) {
  asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];" :: "l"(&map), "r"(x), "r"(y), "r"(z), "r"(w));
}

inline void tma_store(const TensorMap& map, u32 from, int x, int y) {
  asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%2, %3}], [%1]; cp.async.bulk.commit_group;"
               :: "l"(&map), "r"(from), "r"(x), "r"(y) : "memory");
}

inline void tma_store(const TensorMap& map, u32 from, int x, int y, int z, int w) {
  asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5}], [%1]; cp.async.bulk.commit_group;"
               :: "l"(&map), "r"(from), "r"(x), "r"(y), "r"(z), "r"(w) : "memory");
}

// Counts as a store.
inline void tma_commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Returns once all but the last `Pending` stores of this thread have read their source.
template <int Pending>
inline void tma_wait_read() {
  asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(Pending) : "memory");
}

// Between ordinary writes to shared memory and TMA's or wgmma's reads of it.
inline void fence_for_tma() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// ---- Shared memory

// This lane's ldmatrix or stmatrix address for 16x16 block j of a 16x64 slot.
inline u32 block_in_slot(u32 slot, int j) { return slot + swizzled(lane_index() % 16, 2 * j + lane_index() / 16); }

inline void store_matrices(u32 to, const u32 (&r)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%4], {%0, %1, %2, %3};"
               :: "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]), "r"(to) : "memory");
}

// These write into a peer's shared memory, and count the bytes on its barrier.
template <class T>
inline void send_four(u32 to, const T* v, u32 barrier) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%0], {%1, %2, %3, %4}, [%5];"
               :: "r"(to), "r"(bit_cast<u32>(v[0])), "r"(bit_cast<u32>(v[1])), "r"(bit_cast<u32>(v[2])), "r"(bit_cast<u32>(v[3])),
                  "r"(barrier) : "memory");
}

inline void send_two(u32 to, u32 low, u32 high, u32 barrier) {
  asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.b32 [%0], {%1, %2}, [%3];"
               :: "r"(to), "r"(low), "r"(high), "r"(barrier) : "memory");
}

inline void acquire_from_peers() {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.acquire.sync_restrict::shared::cluster.cluster;" ::: "memory");
#else
  asm volatile("fence.acq_rel.cluster;" ::: "memory");
#endif
}

// Once all threads of a cluster have come here, each can read what the others wrote to their own shared memory.
inline void share_with_peers() {
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.release.sync_restrict::shared::cta.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
#else
  asm volatile("barrier.cluster.arrive.release; barrier.cluster.wait;" ::: "memory");
#endif
}

// A block's shared memory ends with it, so this follows the last reads of a peer's.
inline void outlast_peers() { asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory"); }

inline float4 load_from_peer(u32 address, int rank) {
  float4 v;
  asm volatile("ld.shared::cluster.v4.f32 {%0, %1, %2, %3}, [%4];"
               : "=f"(v.x), "=f"(v.y), "=f"(v.z), "=f"(v.w) : "r"(in_block(address, rank)) : "memory");
  return v;
}

template <int Count>
inline void raise_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(Count)); }
template <int Count>
inline void lower_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(Count)); }

}  // namespace ingot::cuda
// clang-format on
