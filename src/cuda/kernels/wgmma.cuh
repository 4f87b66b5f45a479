// wgmma, on 16-bit floats, TF32 or 8-bit codes. A depth is always counted in pairs of bytes. Thread t of warp
// w holds, for each 8 columns j, d[4j] to d[4j + 3] = (row, column), (row, column + 1), (row + 8, column),
// (row
// + 8, column + 1), where row = 16w + t / 4 and column = 8j + 2 (t % 4).
#pragma once
#include "storage.cuh"

namespace ingot::cuda {

// Describes rows of `Depth` elements as TMA writes them, swizzled as wide as a row. Bits 0-13: the address
// over 16. Bits 32-45: from one group of 8 rows to the next, over 16. Bits 62-63: the swizzle.
template <int Depth = 64, int GroupRows = 8>
inline u64 descriptor(u32 address) {
  constexpr u64 kSwizzle = Depth == 64 ? 1 : Depth == 32 ? 2 : 3;
  return (address & 0x3ffff) >> 4 | u64(Depth * GroupRows / 8) << 32 | kSwizzle << 62;
}

// The same for a second operand whose columns are contiguous. Bits 16-29: from one panel of 64 columns to the
// next.
template <int PanelBytes>
inline u64 descriptor_of_panels(u32 address) {
  return descriptor(address) | u64(PanelBytes / 16) << 16;
}

inline void mma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
inline void mma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending>
inline void mma_wait() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// The compiler does not know that wgmma is asynchronous: this keeps uses of `d` on their side of a wait.
template <int Count>
inline void pin(f32 (&d)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+f"(d[i])::"memory");
}

template <int Count>
inline void pin(i32 (&d)[Count]) {
#pragma unroll
  for (int i = 0; i < Count; ++i) asm volatile("" : "+r"(d[i])::"memory");
}

template <class Sum, int Strips, int Count>
inline void pin(Sum (&d)[Strips][Count]) {
#pragma unroll
  for (auto& strip : d) pin(strip);
}

// clang-format off
// Operand lists must be literal, so each width extends the one before.
#define REGS16 "%0,%1,%2,%3,%4,%5,%6,%7"
#define REGS32 REGS16 ",%8,%9,%10,%11,%12,%13,%14,%15"
#define REGS48 REGS32 ",%16,%17,%18,%19,%20,%21,%22,%23"
#define REGS64 REGS48 ",%24,%25,%26,%27,%28,%29,%30,%31"
#define REGS96 REGS64 ",%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47"
#define REGS128 REGS96 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define REGS160 REGS128 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79"
#define REGS192 REGS160 ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define REGS224 REGS192 ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111"
#define REGS256 REGS224 ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define D8(C, i) C(d[i]), C(d[i+1]), C(d[i+2]), C(d[i+3]), C(d[i+4]), C(d[i+5]), C(d[i+6]), C(d[i+7])
#define OUTS16(C) D8(C, 0)
#define OUTS32(C) OUTS16(C), D8(C, 8)
#define OUTS48(C) OUTS32(C), D8(C, 16)
#define OUTS64(C) OUTS48(C), D8(C, 24)
#define OUTS96(C) OUTS64(C), D8(C, 32), D8(C, 40)
#define OUTS128(C) OUTS96(C), D8(C, 48), D8(C, 56)
#define OUTS160(C) OUTS128(C), D8(C, 64), D8(C, 72)
#define OUTS192(C) OUTS160(C), D8(C, 80), D8(C, 88)
#define OUTS224(C) OUTS192(C), D8(C, 96), D8(C, 104)
#define OUTS256(C) OUTS224(C), D8(C, 112), D8(C, 120)

#define WGMMA(N, FORM, CONSTRAINT, TAIL, ...) \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #N FORM " {" REGS##N "}, " TAIL ";" : OUTS##N(CONSTRAINT) : __VA_ARGS__)
#define WGMMA_OF_HALVES(N, TAIL, ...)                                                 \
  if constexpr (is_same<T, f16>) WGMMA(N, "k16.f32.f16.f16", "+f", TAIL, __VA_ARGS__); \
  else WGMMA(N, "k16.f32.bf16.bf16", "+f", TAIL, __VA_ARGS__)

// d[64, N] (+)= a[64, 16] * b[N, 16]^T, both from shared memory with their 16 contiguous. T is the type of a;
// integers meet i8, and any other byte is E4M3. A b of 16 bits may have its N contiguous, InPanels of 64.
#define SOURCES "l"(a), "l"(b), "n"(int(Add))
#define DEFINE_MMA(N, OPERANDS)                                                                  \
  template <class T, bool Add = true, bool InPanels = false>                                     \
  inline void mma(SumOf<T> (&d)[N / 2], u64 a, u64 b) {                                          \
    if constexpr (is_same<T, u8>) WGMMA(N, "k32.s32.u8.s8", "+r", OPERANDS, SOURCES);            \
    else if constexpr (is_same<T, i8>) WGMMA(N, "k32.s32.s8.s8", "+r", OPERANDS, SOURCES);       \
    else if constexpr (sizeof(T) == 1) WGMMA(N, "k32.f32.e4m3.e4m3", "+f", OPERANDS ", 1, 1", SOURCES); \
    else if constexpr (sizeof(T) == 4) WGMMA(N, "k8.f32.tf32.tf32", "+f", OPERANDS ", 1, 1", SOURCES); \
    else if constexpr (InPanels) { WGMMA_OF_HALVES(N, OPERANDS ", 1, 1, 0, 1", SOURCES); }       \
    else WGMMA_OF_HALVES(N, OPERANDS ", 1, 1, 0, 0", SOURCES);                                   \
  }
DEFINE_MMA(16, "%8, %9, %10")
DEFINE_MMA(32, "%16, %17, %18")
DEFINE_MMA(48, "%24, %25, %26")
DEFINE_MMA(64, "%32, %33, %34")
DEFINE_MMA(96, "%48, %49, %50")
DEFINE_MMA(128, "%64, %65, %66")
DEFINE_MMA(160, "%80, %81, %82")
DEFINE_MMA(192, "%96, %97, %98")
DEFINE_MMA(256, "%128, %129, %130")

// The same with a from registers. By default b has its N contiguous.
#define REGISTER_SOURCES "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b)
#define DEFINE_MMA_FROM_REGISTERS(N, OPERANDS)                                               \
  template <class T, bool InPanels = true>                                                   \
  inline void mma_from_registers(f32 (&d)[N / 2], const u32* a, u64 b) {                     \
    if constexpr (InPanels) { WGMMA_OF_HALVES(N, OPERANDS ", 1, 1, 1, 1", REGISTER_SOURCES); } \
    else WGMMA_OF_HALVES(N, OPERANDS ", 1, 1, 1, 0", REGISTER_SOURCES);                      \
  }
DEFINE_MMA_FROM_REGISTERS(32, "{%16,%17,%18,%19}, %20")
DEFINE_MMA_FROM_REGISTERS(48, "{%24,%25,%26,%27}, %28")
DEFINE_MMA_FROM_REGISTERS(64, "{%32,%33,%34,%35}, %36")
DEFINE_MMA_FROM_REGISTERS(96, "{%48,%49,%50,%51}, %52")
DEFINE_MMA_FROM_REGISTERS(128, "{%64,%65,%66,%67}, %68")
DEFINE_MMA_FROM_REGISTERS(160, "{%80,%81,%82,%83}, %84")
DEFINE_MMA_FROM_REGISTERS(192, "{%96,%97,%98,%99}, %100")
DEFINE_MMA_FROM_REGISTERS(256, "{%128,%129,%130,%131}, %132")
// clang-format on

}  // namespace ingot::cuda
