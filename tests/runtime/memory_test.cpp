#include <gtest/gtest.h>

#include "runtime/byte_size.h"
#include "runtime/fake_device.h"

namespace ingot::runtime {
namespace {

TEST(ByteSize, TakesTheUsualSuffixes) {
  EXPECT_EQ(parse_byte_size("4096", 0), 4096);
  EXPECT_EQ(parse_byte_size("512MiB", 0), 512 << 20);
  EXPECT_EQ(parse_byte_size("1.5 g", 0), 3U << 29);
  EXPECT_EQ(parse_byte_size("200MB", 0), 200'000'000);
  EXPECT_EQ(parse_byte_size("25%", 1000), 250);
  EXPECT_EQ(parse_byte_size("", 0), 0);
  for (const char* bad : {"lots", "-1", "0", "1XB", "MiB", "nan", "1e30", "1Mx"}) {
    EXPECT_THROW(parse_byte_size(bad, 1000), Error) << bad;
  }
}

TEST(ByteSize, ASuggestedLimitSuffices) {
  for (const std::size_t bytes : {1U, 1024U, 1025U, (96U << 20) + 1}) {
    EXPECT_GE(parse_byte_size(format_limit(bytes), 0), bytes);
  }
}

struct Memory : ::testing::Test {
  FakeDevice device;
  Resources resources{device};
  int first_stream = 0;
  int second_stream = 0;

  Lease arena(std::size_t bytes, int& stream) {
    return resources.pool.lease_arena(bytes, Use::arenas, &stream);
  }
};

TEST_F(Memory, RunsInTurnShareOneArena) {
  for (const std::size_t bytes : {1000, 8000, 2000, 8000}) arena(bytes, first_stream);
  EXPECT_EQ(resources.ledger.usage().arenas, 8000);
  EXPECT_EQ(resources.ledger.usage().peak, 8000);
  resources.pool.trim();
  EXPECT_EQ(resources.ledger.usage().total(), 0);
}

TEST_F(Memory, TwoLeasesOnOneStreamNeverShare) {
  const Lease first = arena(1000, first_stream);
  EXPECT_NE(arena(1000, first_stream).data(), first.data());
}

TEST_F(Memory, ABusyArenaStaysWithItsStream) {
  device.busy = true;
  const std::byte* first = arena(1000, first_stream).data();
  EXPECT_NE(arena(1000, second_stream).data(), first);
  EXPECT_EQ(arena(1000, first_stream).data(), first);
}

TEST_F(Memory, UnderALimitStreamsTakeTurns) {
  device.busy = true;
  resources.ledger.set_limit(1500);
  const std::byte* first = arena(1000, first_stream).data();
  EXPECT_EQ(arena(1000, second_stream).data(), first);
  EXPECT_EQ(device.holds, 1);
}

TEST_F(Memory, ATensorIsReusedOnItsOwnStreamAlone) {
  const std::byte* first = resources.pool.lease_tensor(1000, &first_stream).data();
  EXPECT_NE(resources.pool.lease_tensor(1000, &second_stream).data(), first);
  EXPECT_EQ(resources.pool.lease_tensor(990, &first_stream).data(), first);
}

TEST_F(Memory, IdleTensorsAreBounded) {
  std::vector<Lease> tensors(1000);
  for (Lease& tensor : tensors) tensor = resources.pool.lease_tensor(256, nullptr);
  tensors.clear();
  EXPECT_LE(resources.ledger.usage().tensors, 64 * 256);
}

TEST_F(Memory, TheLimitEvictsIdleMemoryAndThenNamesOneThatWouldDo) {
  resources.ledger.set_limit(4096);
  arena(4096, first_stream);
  const auto weights = resources.ledger.allocate(3072, Use::weights);
  try {
    arena(2048, first_stream);
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), Code::out_of_memory);
    EXPECT_TRUE(std::string(error.what()).ends_with("at least 5KiB")) << error.what();
  }
  EXPECT_EQ(resources.ledger.usage().total(), 3072);
}

TEST_F(Memory, TheCallersAllocatorGetsBackWhatItGave) {
  struct OneBlock final : Allocator {
    void* allocate(std::size_t, std::size_t) override { return std::exchange(lent, true) ? nullptr : memory; }
    void release(void*, std::size_t) noexcept override { lent = false; }
    alignas(256) char memory[1024] = {};
    bool lent = false;
  };
  const auto allocator = std::make_shared<OneBlock>();
  resources.ledger.set_allocator(allocator);
  {
    const Lease lease = arena(1000, first_stream);
    EXPECT_EQ(static_cast<void*>(lease.data()), allocator->memory);
    EXPECT_THROW(arena(1000, first_stream), Error);
  }
  resources.ledger.set_allocator(nullptr);
  EXPECT_FALSE(allocator->lent);
  EXPECT_EQ(device.allocations, 0);
}

TEST_F(Memory, StreamsArePooled) {
  for (int i = 0; i < 3; ++i) const BorrowedStream stream(resources);
  EXPECT_EQ(device.streams, 1);
}

}  // namespace
}  // namespace ingot::runtime
