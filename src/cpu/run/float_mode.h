#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace ingot::cpu {

// On many processors, each operation that meets or makes a subnormal number costs over a hundred cycles. So
// products, whose weights may have decayed to them, take them as zero. Maps keep them: they may be an
// epsilon.
enum class Subnormals { flushed, kept };

// While it lives, this thread rounds to nearest and traps nothing.
class KernelFloatMode {
 public:
  explicit KernelFloatMode(Subnormals subnormals = Subnormals::flushed) : callers_(read()) {
    write(kPlainMode | (subnormals == Subnormals::flushed ? kFlushes : 0));
  }
  KernelFloatMode(const KernelFloatMode&) = delete;
  KernelFloatMode& operator=(const KernelFloatMode&) = delete;
  ~KernelFloatMode() { write(callers_); }

 private:
#if defined(__x86_64__)
  static constexpr std::uint64_t kDenormalsAreZero = 0x40;
  static constexpr std::uint64_t kPlainMode = _MM_MASK_MASK;
  static constexpr std::uint64_t kFlushes = _MM_FLUSH_ZERO_ON | kDenormalsAreZero;
  static std::uint64_t read() { return _mm_getcsr(); }
  static void write(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kPlainMode = 0;
  static constexpr std::uint64_t kFlushes = 1 << 24;  // FPCR.FZ
  static std::uint64_t read() {
    std::uint64_t mode = 0;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void write(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr std::uint64_t kPlainMode = 0;
  static constexpr std::uint64_t kFlushes = 0;
  static std::uint64_t read() { return 0; }
  static void write(std::uint64_t /*mode*/) {}
#endif

  std::uint64_t callers_;
};

}  // namespace ingot::cpu
