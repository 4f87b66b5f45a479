#include "cpu/kernels/extensions.h"

#include <atomic>

#if defined(__x86_64__)
#include <cpuid.h>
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
  if (eax == 0) return found;  // The last subleaf.
  __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx);
  if ((eax & bit_AVXVNNI) != 0) found |= bit_of(Extension::avx_vnni);
  if ((eax & bit_AVX512BF16) != 0) found |= bit_of(Extension::avx512_bf16);
#elif defined(__aarch64__)
  if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) found |= bit_of(Extension::neon_dot_product);
#endif
  return found;
}

std::atomic<std::uint32_t>& usable() {
  static std::atomic<std::uint32_t> bits = find_extensions();
  return bits;
}

}  // namespace

bool can_use(Extension extension) {
  return (usable().load(std::memory_order_relaxed) & bit_of(extension)) != 0;
}

void allow_extensions(bool allowed) { usable() = allowed ? find_extensions() : 0; }

}  // namespace ingot::cpu
