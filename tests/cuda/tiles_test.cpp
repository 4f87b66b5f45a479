#include <gtest/gtest.h>
#include <numeric>

#include "cuda/families/hopper_tiles.h"
#include "cuda/families/tiled_tiles.h"
#include "ingot/error.h"

namespace ingot::cuda {
namespace {

TEST(HopperTiles, EveryProblemHasTilesThatFitTheGpu) {
  const Target target = Target::parse("sm_90");
  for (const std::int64_t rows : {1, 49, 3136, 1 << 22}) {
    for (const std::int64_t columns : {1, 24, 97, 1000, 50257}) {
      for (const std::int64_t channels : {1, 24, 96, 4096}) {
        const GemmShape shape{
            .rows = rows, .columns = columns, .channels = channels, .has_residual = rows % 2 == 0};
        const std::vector<GemmConfig> configs = hopper_configs(shape, target);
        ASSERT_FALSE(configs.empty());
        for (const auto& [tile, stages, time] : configs) {
          EXPECT_LE(tile.shared_bytes(stages), target.shared_bytes / tile.blocks_per_processor());
          EXPECT_LE(tile.split, shape.steps());
          // A stage is released one step late, so a ring that goes round needs two.
          EXPECT_TRUE(stages >= 2 || (!tile.persistent() && shape.steps() == tile.split));
          EXPECT_TRUE(!tile.persistent() || tile.n % 64 == 0 || tile.n >= columns);
        }
      }
    }
  }
}

TEST(HopperTiles, ATileStaysWithinItsGroup) {
  const GemmShape shape{.rows = 100000, .columns = 384, .channels = 96, .taps = 9, .group_columns = 96};
  EXPECT_EQ(96 % shape.step_depth(), 0);
  for (const GemmConfig& config : hopper_configs(shape, Target::parse("sm_90")))
    EXPECT_EQ(96 % config.tile.n, 0);
}

TEST(TiledShapes, EveryProblemHasTilesThatFitEachGpu) {
  for (const char* name : {"sm_61", "sm_75", "sm_86", "sm_90"}) {
    const Target target = Target::parse(name);
    for (const std::int64_t size : {1, 49, 1 << 16}) {
      for (const int part_columns : {0, 16, 32, 64}) {
        const TiledProblem problem{1, size, 768, size, target.has_mma(), target.has_mma() ? part_columns : 0};
        const std::vector<TiledShape> tiles = tiled_shapes(problem, target);
        ASSERT_FALSE(tiles.empty());
        for (const TiledShape& tile : tiles) {
          EXPECT_LE(tile.stages * tile.stage_bytes(), target.shared_bytes);
          EXPECT_TRUE(tile.copies_async ? tile.stages >= 2 : tile.stages == 2);
          EXPECT_EQ(std::gcd(tile.m, tile.n) * 8 % tile.team_threads(), 0);
        }
      }
    }
  }
}

TEST(HopperTiles, OnlyWeightsBeyondTheCacheGoInBands) {
  const Target target = Target::parse("sm_90");
  const HopperTile tile{.m = 128, .n = 256};
  EXPECT_EQ(band_width({.rows = 4096, .columns = 3072, .channels = 768}, tile, target), 12);
  EXPECT_EQ(band_width({.rows = 4096, .columns = 12288, .channels = 3072}, tile, target), 8);
}

TEST(Targets, AreReadFromTheirNames) {
  EXPECT_TRUE(Target::parse("sm_90").has_wgmma);
  EXPECT_FALSE(Target::parse("sm_100").has_wgmma);
  EXPECT_EQ(Target::parse("sm_90-mma").shared_bytes, Target::parse("sm_86").shared_bytes);
  EXPECT_THROW(Target::parse("sm_9x"), Error);
}

}  // namespace
}  // namespace ingot::cuda
