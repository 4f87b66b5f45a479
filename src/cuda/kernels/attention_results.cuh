// Attention's results, where they may be quantised.
#pragma once
#include "storage.cuh"

namespace ingot::cuda {

template <class Args>
inline auto* row_of_results(const Args& args, int batch, int head, int query) {
  return args.output + batch * args.output_batch + head * args.output_head + query * args.output_position;
}

// Turns a run of results into what the store rounds.
template <int Count, class Args>
inline void scale_results(const Args& args, int head, int column, f32* run) {
  if constexpr (Args::kQuantizes) {
    const auto factors = load_constants<Count>(args.factors + head * Args::kValueDepth + column);
#pragma unroll
    for (int l = 0; l < Count; ++l) run[l] = run[l] * factors[l] + f32(args.zero);
  }
}

// A lane has two bytes of each 8 of 32 columns, as an mma leaves them. The quad trades, so that each lane has
// 8 neighbours.
inline Lanes<u32, 2> gather_bytes_in_quad(u32 first_half, u32 second_half) {
  const bool is_odd = lane_index() % 2;
  const bool is_upper = lane_index() & 2;
  u32 words[] = {first_half, second_half};
#pragma unroll
  for (u32& word : words) word = __byte_perm(word, __shfl_xor_sync(~0u, word, 1), is_odd ? 0x3276 : 0x5410);
  const u32 got = __shfl_xor_sync(~0u, is_upper ? words[0] : words[1], 2);
  return {is_upper ? got : words[0], is_upper ? words[1] : got};
}

}  // namespace ingot::cuda
