#include "cpu/kernels/extensions.h"

#include <atomic>

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace ingot::cpu {
namespace {

constexpr std::uint32_t bit_of(Extension extension) { return 1U << static_cast<int>(extension); }

std::uint32_t find_extensions() {
  std::uint32_t found = 0;
#if defined(__x86_64__)
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  if (__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) == 0) return 0;
  if ((ecx & bit_AVX512VNNI) != 0) found |= bit_of(Extension::avx512_vnni);
  constexpr unsigned kAmxBits = 1U << 22 | 1U << 24 | 1U << 25;  // Its bf16, its registers and its bytes.
  if ((edx & kAmxBits) == kAmxBits) found |= bit_of(Extension::amx);
  if (eax == 0) return found;  // The last subleaf.
  __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
  if ((eax & bit_AVXVNNI) != 0) found |= bit_of(Extension::avx_vnni);
  if ((eax & bit_AVX512BF16) != 0) found |= bit_of(Extension::avx512_bf16);
#elif defined(__aarch64__)
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) found |= bit_of(Extension::neon_dot_product);
#endif
  return found;
}

// Linux lends these registers only to a process that asks, since they enlarge its signal frames.
bool ask_for_amx() {
#if defined(__x86_64__)
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

std::atomic<std::uint32_t>& usable() {
  static std::atomic<std::uint32_t> bits = find_extensions();
  return bits;
}

}  // namespace

bool can_use(Extension extension) {
  if ((usable().load(std::memory_order_relaxed) & bit_of(extension)) == 0) return false;
  if (extension != Extension::amx) return true;
  static const bool is_permitted = ask_for_amx();
  return is_permitted;
}

void forbid(Extension extension) { usable() &= ~bit_of(extension); }

void allow_all_extensions() { usable() = find_extensions(); }

}  // namespace ingot::cpu
