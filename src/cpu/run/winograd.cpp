// Filters are transformed on every run, from the layout that the direct convolution reads. Stored
// transformed, they would take four times the memory, and longer to fetch than they take to transform.
#include "cpu/kernels/winograd.h"

#include "cpu/run/blocking.h"
#include "cpu/run/epilogue.h"
#include "cpu/run/geometry.h"
#include "cpu/run/kernels.h"
#include "cpu/run/window_table.h"

namespace ingot::cpu {
namespace {

using std::int64_t;

// In tiles.
constexpr int64_t kShortBlock = 24;
constexpr int64_t kLongBlock = 48;
constexpr int64_t kLongestSharedBlock = 108;
// Channels times filters, for transformed filters of about a megabyte.
constexpr int64_t kCachedFilters = 8192;
// Tiles times their channels and sums, for a thread's working space of under two megabytes.
constexpr int64_t kMostTransformed = 13 << 10;
// Of a strip's filters that are transformed at a time.
constexpr int64_t kSliceChannels = 64;

// The 36 arrays are walked side by side, so an odd count of cache lines keeps them in different sets.
Transformed take_transformed(Scratch& scratch, int64_t elements) {
  const int64_t stride = (panels_in(elements) | 1) * kPanelWidth;
  return {scratch.take<float>(kWinogradPositions * stride), stride};
}

// The channels of some tiles, at each position.
struct Tiles {
  Transformed first;
  int64_t pitch;

  Transformed operator[](int64_t tile) const { return first + tile * pitch; }
};

Tiles take_tiles(Scratch& scratch, int64_t count, int64_t pitch) {
  return {take_transformed(scratch, count * pitch), pitch};
}

class Winograd {
 public:
  Winograd(const Call& call, const WinogradConfig& config)
      : call_(call),
        conv_(config.conv),
        geometry_(call, conv_.window),
        shared_{call.pointer(config.shared), call[config.position_stride]},
        shared_verdicts_(call.pointer<PatchVerdict>(config.verdicts)),
        tiles_across_(ceil_div(geometry_.x.output_size, kWinogradTile)),
        tiles_down_(ceil_div(geometry_.y.output_size, kWinogradTile)),
        tiles_(geometry_.batch * tiles_down_ * tiles_across_),
        pitch_(round_up(conv_.channels, kPanelWidth)),
        tap_stride_(conv_.channels * kPanelWidth),
        panels_(panels_in(conv_.filters)),
        strips_(strips_of(conv_.filters)),
        work_(kWinogradPositions * tiles_ * conv_.groups * conv_.channels * panels_) {}

  // For many tiles. `shared` is [position][group][panel][channel][kPanelWidth].
  void run_sharing_filters() const {
    Team& team = call_.team();
    const int64_t all_panels = conv_.groups * panels_;
    const Split runs = Split::balanced(conv_.channels, 8, conv_.channels, 1, all_panels, team.threads());
    team.for_each(
        all_panels * runs.parts(), all_panels * conv_.channels * 4 * kWinogradPositions, [&](int64_t task) {
          const int64_t panel = task / runs.parts();
          const Range run = runs[task % runs.parts()];
          transform_filters(call_.pointer(conv_.weights) + panel * 9 * tap_stride_ + run.first * kPanelWidth,
                            tap_stride_, run.size * kPanelWidth,
                            shared_ + (panel * tap_stride_ + run.first * kPanelWidth));
        });

    // Narrow groups go in bundles, so that the transforms read and write runs of whole cache lines.
    const Split bundles = Split::at_most(
        conv_.groups, std::max<int64_t>(1, kStripWidth / std::max(conv_.channels, conv_.filters)));
    const int64_t patch_pitch = round_up(bundles.longest() * conv_.channels, kPanelWidth);
    const int64_t sum_pitch = round_up(bundles.longest() * strips_.longest(), kPanelWidth);
    // A block is short if that keeps it in the cache beside the filters. Otherwise it is long, to repay
    // fetching the filters, or calling the kernel for each narrow group.
    const bool fits_cache = conv_.groups == 1 && conv_.channels * conv_.filters <= kCachedFilters;
    const int64_t most_in_memory = std::max<int64_t>(kRowUnit, kMostTransformed / (patch_pitch + sum_pitch));
    const int64_t longest = std::min(fits_cache ? kShortBlock : kLongBlock, most_in_memory);
    const Split blocks = Split::balanced(tiles_, 6, longest, 1, bundles.parts(), team.threads());
    team.run(blocks.parts() * bundles.parts(), work_, [&](Tasks& tasks) {
      Scratch scratch;
      Epilogue epilogue(call_, conv_.epilogue, scratch);
      const Tiles patches = take_tiles(scratch, blocks.longest(), patch_pitch);
      const Tiles sums = take_tiles(scratch, blocks.longest(), sum_pitch);
      auto* verdicts = scratch.take<PatchVerdict>(blocks.longest());
      while (const auto task = tasks.next()) {
        const Range block = blocks[*task / bundles.parts()];
        const Range groups = bundles[*task % bundles.parts()];
        for (int64_t i = 0; i < block.size; ++i)
          verdicts[i] = transform_input(block.first + i, groups, patches[i]);
        for (int64_t i = 0; i < strips_.parts(); ++i) {
          multiply_by_shared_filters(patches, block.size, groups, i, sums);
          const Range filters{groups.first * conv_.filters + strips_[i].first, groups.size * strips_[i].size};
          transform_output(sums, verdicts, block, filters, epilogue);
        }
      }
    });
  }

  // For many filters. `shared` is [position][group][tile][pitch].
  void run_sharing_input() const {
    Team& team = call_.team();
    team.for_each(tiles_ * conv_.groups, tiles_ * conv_.groups * pitch_ * 16, [&](int64_t task) {
      const int64_t tile = task / conv_.groups;
      const int64_t group = task % conv_.groups;
      shared_verdicts_[group * tiles_ + tile] =
          transform_input(tile, {group, 1}, shared_ + (group * tiles_ + tile) * pitch_);
    });

    // Each task transforms its own filters, so more tasks come from narrower strips first.
    const int64_t tasks_per_strip = conv_.groups * ceil_div(tiles_, kLongestSharedBlock);
    const Split strips = Split::balanced(conv_.filters, kPanelWidth, kStripWidth, kPanelWidth,
                                         tasks_per_strip, team.threads());
    const int64_t tasks_per_block = conv_.groups * strips.parts();
    const Split blocks = Split::balanced(tiles_, 12, kLongestSharedBlock, 1, tasks_per_block, team.threads());
    const Split slices = Split::at_most(conv_.channels, kSliceChannels, kPanelWidth);
    const int64_t width = round_up(strips.longest(), kPanelWidth);
    team.run(blocks.parts() * tasks_per_block, work_, [&](Tasks& tasks) {
      Scratch scratch;
      Epilogue epilogue(call_, conv_.epilogue, scratch);
      const Transformed filters = take_transformed(scratch, slices.longest() * width);
      const Tiles sums = take_tiles(scratch, blocks.longest(), width);
      while (const auto task = tasks.next()) {
        const Range block = blocks[*task / tasks_per_block];
        const int64_t group = *task % tasks_per_block / strips.parts();
        const Range strip = strips[*task % strips.parts()];
        for (int64_t i = 0; i < slices.parts(); ++i) {
          multiply_shared_input(block, group, strip, slices[i], filters, sums);
        }
        transform_output(sums, shared_verdicts_ + group * tiles_ + block.first, block,
                         {group * conv_.filters + strip.first, strip.size}, epilogue);
      }
    });
  }

 private:
  struct TilePlace {
    int64_t image, y, x;  // Of its first output.
  };

  TilePlace place_of(int64_t tile) const {
    const int64_t row = tile / tiles_across_;
    return {row / tiles_down_, row % tiles_down_ * kWinogradTile, tile % tiles_across_ * kWinogradTile};
  }

  PatchVerdict transform_input(int64_t tile, Range groups, Transformed to) const {
    const TilePlace place = place_of(tile);
    const int64_t y = geometry_.y.source(place.y);
    const int64_t x = geometry_.x.source(place.x);
    const auto within_patch = [](int64_t i) {
      return static_cast<int>(std::clamp<int64_t>(i, 0, kWinogradPatch));
    };
    return transform_patch(
        {.image = geometry_.input + place.image * geometry_.batch_stride + groups.first * conv_.channels,
         .offset = y * geometry_.y.input_stride + x * geometry_.x.input_stride,
         .row_stride = geometry_.y.input_stride,
         .pixel_stride = geometry_.x.input_stride,
         .first_row = within_patch(-y),
         .end_row = within_patch(geometry_.y.input_size - y),
         .first_column = within_patch(-x),
         .end_column = within_patch(geometry_.x.input_size - x)},
        groups.size * conv_.channels, to);
  }

  void multiply_by_shared_filters(const Tiles& patches, int64_t tiles, Range groups, int64_t strip,
                                  const Tiles& sums) const {
    const int64_t columns = strips_[strip].size;
    const int64_t first_column = strips_[strip].first;
    const int64_t next_column = strips_[(strip + 1) % strips_.parts()].first;
    for (int position = 0; position < kWinogradPositions; ++position) {
      for (int64_t i = 0; i < groups.size; ++i) {
        const auto filters_at = [&](int at, int64_t column) {
          return panels_at({shared_.at(at) + (groups.first + i) * panels_ * tap_stride_, tap_stride_},
                           column);
        };
        const bool is_last = position == kWinogradPositions - 1;
        multiply_in_slices(
            {.rows = tiles,
             .columns = columns,
             .depth = conv_.channels,
             .left = {.data = patches.first.at(position) + i * conv_.channels, .stride = patches.pitch},
             .right = filters_at(position, first_column),
             .destination = {sums.first.at(position) + i * columns, sums.pitch},
             .upcoming = is_last ? filters_at(0, next_column) : filters_at(position + 1, first_column),
             .upcoming_panels = panels_in(columns)});
      }
    }
  }

  // Adds the part of the sums that comes from some of the channels.
  void multiply_shared_input(Range tiles, int64_t group, Range strip, Range channels, Transformed filters,
                             const Tiles& sums) const {
    const int64_t panel_stride = 9 * tap_stride_;
    const int64_t panels = panels_in(strip.size);
    const int64_t slice_elements = channels.size * kPanelWidth;
    const float* strip_weights =
        panels_at({call_.pointer(conv_.weights) + group * panels_ * panel_stride, panel_stride}, strip.first)
            .data;
    const float* weights = strip_weights + channels.first * kPanelWidth;
    for (int64_t panel = 0; panel < panels; ++panel) {
      transform_filters(weights + panel * panel_stride, tap_stride_, slice_elements,
                        filters + panel * slice_elements);
    }

    // Each position fetches one tap of one panel of the next slice, which may be the next strip's first.
    const bool is_last = channels.end() == conv_.channels;
    const float* upcoming = is_last ? strip_weights + panels * panel_stride : weights + slice_elements;
    for (int position = 0; position < kWinogradPositions; ++position) {
      const float* patches = shared_.at(position) + (group * tiles_ + tiles.first) * pitch_;
      multiply({.rows = tiles.size,
                .columns = strip.size,
                .depth = channels.size,
                .left = {.data = patches, .stride = pitch_, .offset = channels.first},
                .right = {filters.at(position), slice_elements},
                .destination = {sums.first.at(position), sums.pitch},
                .accumulates = channels.first > 0,
                .upcoming = {upcoming + position * tap_stride_, 0},
                .upcoming_panels = position < 9 * panels ? 1 : 0});
    }
  }

  // For neighbouring pixels of one row of a tile. `filters` count through all groups.
  void convolve_directly(Range pixels, Range filters, const Epilogue& epilogue) const {
    Scratch scratch;
    WindowTable table(geometry_, conv_, kWinogradTile, scratch);
    const int64_t panel_stride = 9 * tap_stride_;
    for (int64_t filter = filters.first; filter < filters.end();) {
      const int64_t group = filter / conv_.filters;
      const int64_t count = std::min(filters.end(), (group + 1) * conv_.filters) - filter;
      const Panels weights{call_.pointer(conv_.weights) + group * panels_ * panel_stride, panel_stride};
      multiply_in_slices({.rows = pixels.size,
                          .columns = count,
                          .taps = table.taps(),
                          .depth = table.depth(),
                          .left = {.table = table.find(pixels),
                                   .stride = geometry_.x.input_stride,
                                   .offset = group * conv_.channels},
                          .right = panels_at(weights, filter % conv_.filters),
                          .destination = epilogue.destination(pixels.first, filter)});
      filter += count;
    }
  }

  void transform_output(const Tiles& sums, const PatchVerdict* verdicts, Range tiles, Range filters,
                        Epilogue& epilogue) const {
    const int64_t height = geometry_.y.output_size;
    const int64_t width = geometry_.x.output_size;

    // One run of neighbouring tiles at a time.
    for (int64_t tile = tiles.first; tile < tiles.end();) {
      const TilePlace place = place_of(tile);
      const int64_t first_pixel = (place.image * height + place.y) * width + place.x;
      const auto rows = static_cast<int>(std::min<int64_t>(kWinogradTile, height - place.y));
      const int64_t run = std::min(width - place.x, (tiles.end() - tile) * kWinogradTile);
      for (int64_t x = 0; x < run; x += kWinogradTile, ++tile) {
        const auto columns = static_cast<int>(std::min<int64_t>(kWinogradTile, run - x));
        const PatchVerdict verdict = verdicts[tile - tiles.first];
        if (verdict.is_uneven) {
          for (int y = 0; y < rows; ++y)
            convolve_directly({first_pixel + y * width + x, columns}, filters, epilogue);
        } else {
          transform_sums(sums[tile - tiles.first], filters.size,
                         {rows, columns, width, verdict.empty_windows},
                         epilogue.destination(first_pixel + x, filters.first));
        }
      }
      for (int y = 0; y < rows; ++y) epilogue.complete({first_pixel + y * width, run}, filters);
    }
  }

  const Call& call_;
  const ConvConfig& conv_;
  Geometry geometry_;
  Transformed shared_;
  PatchVerdict* shared_verdicts_;  // [group][tile], where the input is shared.
  int64_t tiles_across_;
  int64_t tiles_down_;
  int64_t tiles_;
  int64_t pitch_;       // From one tile's transformed channels to the next's.
  int64_t tap_stride_;  // Within a panel of the weights; also the size of a transformed panel.
  int64_t panels_;      // Of one group.
  Split strips_;
  int64_t work_;
};

}  // namespace

void run_winograd(const Call& call) {
  const auto& config = call.config<WinogradConfig>();
  const Winograd winograd(call, config);
  if (call[config.shares_input] != 0) {
    winograd.run_sharing_input();
  } else {
    winograd.run_sharing_filters();
  }
}

}  // namespace ingot::cpu
