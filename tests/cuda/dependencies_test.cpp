#include "cuda/run/dependencies.h"

#include <gtest/gtest.h>

namespace ingot::cuda {
namespace {

Access reads(std::uint32_t buffer, std::uintptr_t at) { return {buffer, at, at + 10, true, false}; }
Access writes(std::uint32_t buffer, std::uintptr_t at) { return {buffer, at, at + 10, false, true}; }

TEST(Dependencies, BranchesThatFillOneBufferRunSideBySide) {
  const std::vector<std::vector<Access>> kernels{{writes(0, 0)},
                                                 {reads(0, 0), writes(1, 10)},
                                                 {reads(0, 0), writes(1, 10)},
                                                 {reads(1, 10), reads(0, 0)}};
  const std::vector<Dependencies> found = find_dependencies(kernels);
  EXPECT_EQ(found[1].direct, std::vector{0});
  EXPECT_EQ(found[2].direct, std::vector{0});
  EXPECT_EQ(found[3].direct, (std::vector{2, 1}));
}

TEST(Dependencies, ReusedMemoryWaitsForItsLastReaderAndWriter) {
  const std::vector<std::vector<Access>> kernels{
      {reads(0, 0)}, {writes(1, 20)}, {writes(2, 5)}, {writes(3, 25)}};
  const std::vector<Dependencies> found = find_dependencies(kernels);
  EXPECT_EQ(found[2].direct, std::vector{0});
  EXPECT_EQ(found[3].direct, std::vector{1});
}

TEST(Dependencies, OnlyAKernelThatReadsNothingItWritesCanBeRepeated) {
  EXPECT_TRUE(is_repeatable(std::vector<Access>{{0, 0, 8, true, false}, {1, 8, 16, false, true}}));
  EXPECT_FALSE(is_repeatable(std::vector<Access>{{0, 0, 8, true, true}}));
  EXPECT_FALSE(is_repeatable(std::vector<Access>{{0, 0, 8, true, false}, {1, 4, 16, false, true}}));
}

TEST(Dependencies, AProducerBeyondTheWindowStillComesFirst) {
  std::vector<std::vector<Access>> kernels(300);
  kernels.front() = {writes(0, 0)};
  kernels.back() = {reads(0, 0)};
  std::vector<bool> follows_first{true};
  const std::vector<Dependencies> found = find_dependencies(kernels);
  for (size_t i = 1; i < found.size(); ++i) {
    bool follows = false;
    for (const int earlier : found[i].direct) follows = follows || follows_first[earlier];
    follows_first.push_back(follows);
  }
  EXPECT_TRUE(follows_first.back());
}

}  // namespace
}  // namespace ingot::cuda
