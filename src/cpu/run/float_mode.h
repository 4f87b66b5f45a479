#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace ingot::cpu {

// While it lives, this thread rounds to nearest, traps nothing, and treats subnormal numbers as zero: on many
// processors each one costs over a hundred cycles.
class KernelFloatMode {
 public:
  KernelFloatMode() : callers_(read()) { write(kKernelMode); }
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;
  ~KernelFloatMode() { write(callers_); }

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kDenormalsAreZero = 0x40;
  static constexpr std::uint64_t kKernelMode = _MM_MASK_MASK | _MM_FLUSH_ZERO_ON | kDenormalsAreZero;
  static std::uint64_t read() { return _mm_getcsr(); }
  static void write(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kKernelMode = 1 << 24;  // FPCR.FZ
  static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr std::uint64_t kKernelMode = 0;
  static std::uint64_t read() { return 0; }
  static void write(std::uint64_t /*mode*/) {}
#endif

  std::uint64_t callers_;
};

}  // namespace ingot::cpu
