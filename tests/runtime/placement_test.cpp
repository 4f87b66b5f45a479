#include "runtime/placement.h"

#include <gtest/gtest.h>

#include <random>

#include "plan/plan.h"

namespace ingot::runtime {
namespace {

TEST(Placement, AChainNeedsTwoBuffers) {
  std::vector<Lifetime> chain;
  for (std::uint32_t step = 0; step < 50000; ++step) chain.push_back({1024, step, step + 1});
  EXPECT_EQ(place(chain).bytes, 2048);
}

TEST(Placement, SmallBuffersShareWhatALargeOneLeft) {
  const std::vector<Lifetime> buffers = {{4096, 0, 1}, {256, 1, 4}, {2048, 2, 3}, {2000, 3, 4}};
  EXPECT_EQ(place(buffers).bytes, 4096 + 256);
}

TEST(Placement, ContemporariesNeverOverlap) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    // The first has too many alive at once for the usual method.
    std::vector<Lifetime> buffers(round == 0 ? 3000 : random() % 40);
    for (Lifetime& buffer : buffers) {
      buffer.bytes = static_cast<std::int64_t>(random() % 8 * (random() % 1000));
      buffer.first_step = random() % 30;
      buffer.last_step = buffer.first_step + random() % 8;
    }
    const auto [offsets, total] = place(buffers);
    for (std::size_t a = 0; a < buffers.size(); ++a) {
      ASSERT_EQ(offsets[a] % plan::kAlignment, 0);
      ASSERT_LE(offsets[a] + buffers[a].bytes, total);
      for (std::size_t b = 0; b < a; ++b) {
        const bool apart_in_time =
            buffers[a].last_step < buffers[b].first_step || buffers[b].last_step < buffers[a].first_step;
        const bool apart_in_memory =
            offsets[a] + buffers[a].bytes <= offsets[b] || offsets[b] + buffers[b].bytes <= offsets[a];
        ASSERT_TRUE(apart_in_time || apart_in_memory) << "round " << round;
      }
    }
  }
}

}  // namespace
}  // namespace ingot::runtime
