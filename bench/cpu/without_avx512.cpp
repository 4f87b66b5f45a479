// Preloaded into a process, this hides AVX-512, VNNI and AMX from all its libraries, so that the peers can be
// timed on AVX2 too. It makes CPUID fault, which needs `cpuid_fault` among the flags in /proc/cpuinfo.
//
//   g++ -shared -fPIC bench/cpu/without_avx512.cpp -o /tmp/avx2.so
//   LD_PRELOAD=/tmp/avx2.so python -m bench.cpu.speed
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

bool allow_cpuid(bool allowed) { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, allowed ? 1 : 0) == 0; }

void answer_cpuid(int signal, siginfo_t* fault, void* context) {
  constexpr unsigned char kCpuid[] = {0x0f, 0xa2};
  greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  const auto* instruction = reinterpret_cast<const void*>(registers[REG_RIP]);
  if (fault->si_code != SI_KERNEL || std::memcmp(instruction, kCpuid, sizeof kCpuid) != 0) {
    std::signal(signal, SIG_DFL);
    return;
  }

  const auto leaf = static_cast<unsigned>(registers[REG_RAX]);
  const auto subleaf = static_cast<unsigned>(registers[REG_RCX]);
  unsigned a = 0, b = 0, c = 0, d = 0;
  allow_cpuid(true);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  allow_cpuid(false);
  if (leaf == 7 && subleaf == 0) {
    b &= ~(bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL);
    c &= ~(bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG | bit_AVX512VPOPCNTDQ);
    d &= ~(bit_AMX_BF16 | bit_AMX_TILE | bit_AMX_INT8 | bit_AVX512FP16);
  }
  if (leaf == 7 && subleaf == 1) a &= ~(bit_AVXVNNI | bit_AVX512BF16);
  registers[REG_RAX] = a;
  registers[REG_RBX] = b;
  registers[REG_RCX] = c;
  registers[REG_RDX] = d;
  registers[REG_RIP] += sizeof kCpuid;
}

[[gnu::constructor]] void intercept_cpuid() {
  struct sigaction action = {};
  action.sa_sigaction = answer_cpuid;
  action.sa_flags = SA_SIGINFO;
  if (sigaction(SIGSEGV, &action, nullptr) == 0 && allow_cpuid(false)) return;
  std::perror("CPUID cannot be made to fault");
  std::_Exit(1);
}

}  // namespace
