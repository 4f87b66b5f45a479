// A kernel that passes in the emulator proves something only if a faulty one does not.
#include "emulator/emulator.h"

#include <gtest/gtest.h>

#include <array>
#include <string>

namespace emulator {
namespace {

using Words = std::array<std::uint32_t, 64>;

// Runs 64 threads. Each has its index in %r0, and the address of its own word in %rd0.
Words after_running(const std::string& code) {
  constexpr std::uint64_t kAddress = std::uint64_t{1} << 40;
  const std::string ptx = R"(
    .shared .align 16 .b8 room[256];
    .entry entry(.param .u64 words) {
      ld.param.u64 %rd0, [words];
      mov.u32 %r0, %tid.x;
      mad.wide.u32 %rd0, %r0, 4, %rd0;)" +
                          code + "}";
  Words words;
  words.fill(7);
  const auto find_memory = [&](std::uint64_t) {
    return Region{kAddress, std::as_writable_bytes(std::span(words))};
  };
  run(*parse(ptx), {1, words.size(), 0, std::as_bytes(std::span(&kAddress, 1)), find_memory});
  return words;
}

std::string fault_of(const std::string& code) {
  try {
    after_running(code);
  } catch (const Fault& fault) {
    return fault.what();
  }
  return "none";
}

TEST(Emulator, LanesThatPartMeetAgainAtAShuffle) {
  const Words words = after_running(R"(
    mov.u32 %r1, 0;
  again:
    add.u32 %r1, %r1, 1;
    setp.le.u32 %p1, %r1, %r0;
    @%p1 bra again;
    shfl.sync.bfly.b32 %r2, %r1, 1, 31, -1;
    st.global.u32 [%rd0], %r2;)");
  for (unsigned thread = 0; thread < words.size(); ++thread) EXPECT_EQ(words[thread], (thread ^ 1) + 1);
}

TEST(Emulator, ACopyLandsOnlyWhenItIsWaitedFor) {
  const auto copied = [](const std::string& wait) {
    return after_running(
        "mad.lo.u32 %r1, %r0, 4, room; cp.async.ca.shared.global [%r1], [%rd0], 4;"
        "cp.async.commit_group;" +
        wait + "ld.shared.u32 %r2, [%r1]; st.global.u32 [%rd0], %r2;")[0];
  };
  EXPECT_EQ(copied("cp.async.wait_group 0;"), 7);
  EXPECT_EQ(copied("cp.async.wait_group 1;"), 0xffffffff);
}

TEST(Emulator, NamesEachFault) {
  const std::pair<const char*, const char*> cases[] = {
      {"st.global.u32 [%rd0+4], %r0;", "not allocated, in block 0, warp 1, at: st.global.u32"},
      {"ld.global.u64 %rd1, [%rd0];", "misaligned"},
      {"st.shared.u32 [room+256], %r0;", "outside shared memory"},
      {"bar.sync 1, 96;", "deadlock"},
      {"mbarrier.arrive.shared.b64 _, [room];", "not set up"},
      {"suld.b.1d.b32.trap %r1, [%rd0];", "not emulated"}};
  for (const auto& [code, reason] : cases)
    EXPECT_NE(fault_of(code).find(reason), std::string::npos) << fault_of(code);
}

}  // namespace
}  // namespace emulator
