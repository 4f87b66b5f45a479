// How a kernel tells the host that it was given a value out of range.
#pragma once

#include "storage.cuh"

namespace ingot::cuda {

// As plan::Status::Fault. It lies in the host's memory.
struct alignas(16) Fault {
  static constexpr int kNumberBits = 24;
  u64 words[2];
};

// One store, so that the two words of different threads' reports never mix.
template <class T>
inline T check(T value, T first, T end, bool is_real, Fault* fault, u64 number) {
  const u64 words[] = {u64(i64(value)), u64(end > 0 ? end : 0) << Fault::kNumberBits | (number + 1)};
  store<2>(fault->words, words, is_real && (value < first || value >= end));
  return value;
}

}  // namespace ingot::cuda
