// A depthwise convolution and a pointwise one as one kernel.
#include "ir/ops/separable.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>

#include "base/math.h"
#include "base/text.h"
#include "cuda/codegen/expression.h"
#include "cuda/families/family.h"
#include "cuda/families/product.h"
#include "ir/build.h"

namespace ingot::cuda {
namespace {

constexpr std::int64_t kStepChannels = 32;
constexpr int kFiltersOfMma = 8;
constexpr int kRunsOfWarp = 8;
constexpr int kWarpThreads = 32;

constexpr std::string_view kBetweenStruct = R"(struct Between {{
static void prefetch(const Args& args, int channel) {{ {prefetching}}}
static Lanes<f32, 8> apply(const Args& args, int channel, const Lanes<f32, 8>& sums) {{
Lanes<f32, 8> result;
_Pragma("unroll") for (int l = 0; l < 8; ++l) {{
{statements}result[l] = {value};
}}
return result;
}}
}};
)";

// See separable.cuh.
struct SeparableTile {
  int pixels = 2;
  int tiles = 1;
  int split = 1;

  int filters() const { return kFiltersOfMma * tiles; }
  int sums() const { return 2 * pixels * tiles; }  // Of a thread.
  int warps() const { return split < 3 ? 4 : split; }
  int runs() const { return kRunsOfWarp * warps() / split; }
  int shared_bytes() const { return split > 1 ? warps() * kWarpThreads * sums() * 4 : 0; }
};

std::string label_of(const SeparableTile& tile) {
  return fmt::format("separable {} pixels, {} filters{}", tile.pixels, tile.filters(),
                     tile.split > 1 ? fmt::format(", split {}", tile.split) : "");
}

class SeparableKernels {
 public:
  SeparableKernels(const Emitter& emitter, const Task& task)
      : emitter_(emitter),
        task_(task),
        op_(*task.as<Separable>()),
        image_(task.inputs[Separable::image]),
        epilogue_(task, 1),
        axes_(spatial_axes(op_.window, image_.layout)),
        channels_(image_.layout.shape[1].value()),
        filters_(epilogue_.output().columns.value()),
        backwards_(emitter.choose_backwards()) {}

  Dim flops() const { return 2 * epilogue_.output().rows * channels_ * (taps() + filters_); }

  std::vector<Choice> choices() const {
    const Dims problem{epilogue_.output().rows, filters_, channels_, axes_[0].input, axes_[1].input};
    return choices_by_size(
        emitter_, epilogue_.output().rows, epilogue_.output().operand.dtype, problem,
        [&](std::int64_t rows, const SizeAt& size_at) {
          std::vector<SeparableTile> all = tiles();
          const std::int64_t width = std::max<std::int64_t>(size_at(axes_[0].output), 1);
          std::ranges::stable_sort(all, {}, [&](const SeparableTile& tile) {
            return cycles(tile, ceil_div(rows, width) * ceil_div(width, tile.pixels));
          });
          all.resize(std::min<size_t>(all.size(), std::max((emitter_.most_candidates + 2) / 2, 4)));
          Options options;
          for (const SeparableTile& tile : all)
            options.push_back({label_of(tile), [&, tile] { return make_kernel(tile); }});
          return options;
        });
  }

 private:
  std::int64_t taps() const { return product(op_.window.size); }
  std::int64_t steps() const { return ceil_div(channels_, kStepChannels); }
  std::int64_t inputs_of(const SeparableTile& tile) const {
    return axes_[1].filter * ((tile.pixels - 1) * axes_[0].stride + axes_[0].filter);
  }

  bool fits(const SeparableTile& tile) const {
    constexpr int kOtherRegisters = 40;
    constexpr int kRegistersOfProcessor = 65536;
    constexpr int kMostRegisters = 240;
    const std::int64_t registers = 4 * inputs_of(tile) + 8 * tile.pixels + tile.sums() + kOtherRegisters;
    return registers <= std::min(kMostRegisters, kRegistersOfProcessor / (kWarpThreads * tile.warps())) &&
           tile.shared_bytes() <= emitter_.target.shared_bytes;
  }

  std::vector<SeparableTile> tiles() const {
    constexpr std::int64_t kMostSplit = 12;
    // Even shares of the filters, and of the steps.
    const auto share_within = [](std::int64_t count, std::int64_t most) {
      return static_cast<int>(ceil_div(count, ceil_div(count, most)));
    };
    std::set<int> widths;
    for (const int most : {2, 4, 8, 12, 20})
      widths.insert(share_within(ceil_div(filters_, kFiltersOfMma), most));
    const std::set<int> splits{1, share_within(steps(), 2), share_within(steps(), 4),
                               share_within(steps(), 8), share_within(steps(), kMostSplit)};
    std::vector<SeparableTile> all;
    for (const int pixels : {4, 2}) {
      for (const int width : widths) {
        for (const int split : splits) {
          if (fits({pixels, width, split})) all.push_back({pixels, width, split});
        }
      }
    }
    return all;
  }

  // A rough count for one multiprocessor, which only ranks the tiles.
  double cycles(const SeparableTile& tile, std::int64_t runs) const {
    constexpr double kCyclesOfLoad = 6;       // What it takes of L1.
    constexpr double kCyclesOfWaiting = 500;  // For a step's loads, with no other warp to run.
    constexpr double kSchedulers = 4;
    constexpr double kWarpsAtOnce = 12;
    const auto loads = static_cast<double>(inputs_of(tile) + taps() + tile.tiles);
    const auto instructions = static_cast<double>(8 * (inputs_of(tile) + taps() * (1 + tile.pixels)) +
                                                  tile.pixels * (32 + 4 * tile.tiles));
    const auto own_steps = static_cast<double>(ceil_div(steps(), tile.split));
    const double finishing = tile.sums() * (tile.split > 1 ? 4 : 3);
    const std::int64_t blocks = ceil_div(runs, tile.runs()) * ceil_div(filters_, tile.filters());
    const auto warps = static_cast<double>(ceil_div(blocks, emitter_.target.processors) * tile.warps());
    const double working =
        warps * (own_steps * std::max(loads * kCyclesOfLoad, instructions / kSchedulers) + finishing);
    return working + std::ceil(warps / kWarpsAtOnce) * own_steps * kCyclesOfWaiting;
  }

  // Of the filters, as [first axis, channels], with zeros up to a whole step.
  Value in_steps(Value filters) const { return pad_to(filters, 1, steps() * kStepChannels); }

  void declare_weights(KernelBuilder& kernel) const {
    // Every tile has its weights, and all share them.
    std::int64_t padded_filters = 0;
    for (const SeparableTile& tile : tiles())
      padded_filters = std::max(padded_filters, round_up(filters_, tile.filters()));
    const Value depthwise =
        transpose(reshape(task_.inputs[Separable::depthwise_filters].constant, {channels_, taps()}), {1, 0});
    const Value pointwise =
        pad_to(in_steps(reshape(task_.inputs[Separable::pointwise_filters].constant, {filters_, channels_})),
               0, padded_filters);
    BlockBuilder& block = emitter_.block;
    kernel.pointer("depthwise", image_.dtype, block.weight(in_steps(depthwise)));
    kernel.pointer(
        "pointwise", image_.dtype,
        block.weight(transpose(reshape(pointwise, {padded_filters, steps(), kStepChannels}), {1, 0, 2})));
    kernel.size("padded_channels", steps() * kStepChannels);
    kernel.size("padded_filters", padded_filters);
    kernel.constant("bool", "kHasBias", epilogue_.has_bias());
    if (epilogue_.has_bias()) kernel.pointer("bias", DType::f32, block.weight(epilogue_.padded_bias()));
  }

  void define_between(KernelBuilder& kernel) const {
    const Program& program = op_.between.program;
    std::string prefetching;
    const auto source_of = [&](int index, ScalarWriter::Arguments) -> std::optional<std::string> {
      const Instruction& at = program.code[index];
      if (at.op == ScalarOp::accumulator) return "sums[l]";
      if (at.op != ScalarOp::load) return std::nullopt;
      const std::string name = fmt::format("between{}", at.input);
      const Value constants = task_.inputs[Separable::first_constant + at.input].constant;
      kernel.pointer(name, DType::f32, emitter_.block.weight(in_steps(unsqueeze(constants, 0))));
      prefetching += fmt::format("fetch_into_l1(args.{} + channel); ", name);
      return fmt::format("load_constants<8>(args.{} + channel)[l]", name);
    };
    ScalarWriter scalars(kernel, emitter_.block, program, {.is_fast = true});
    const std::string statements = scalars.statements(op_.between.stored_values(), source_of);
    using fmt::arg;
    kernel.define(fmt::format(kBetweenStruct, arg("prefetching", prefetching), arg("statements", statements),
                              arg("value", scalars.name(program.result()))));
  }

  Kernel make_kernel(const SeparableTile& tile) const {
    KernelBuilder kernel(emitter_.target, "separable.cuh");
    kernel.pointer("input", image_.dtype, emitter_.block.address(image_));
    declare_weights(kernel);
    kernel.constant("int", "kStride", axes_[0].stride);
    kernel.constant("int", "kFilterWidth", axes_[0].filter);
    kernel.constant("int", "kFilterHeight", axes_[1].filter);
    for (int i = 0; i < 2; ++i) {
      const char* extent = i == 0 ? "width" : "height";
      kernel.size(fmt::format("input_{}", extent), axes_[i].input);
      kernel.size(fmt::format("output_{}", extent), axes_[i].output);
      kernel.size(fmt::format("pad_{}", "xy"[i]), axes_[i].pad_begin);
      kernel.size(fmt::format("pitch_{}", "xy"[i]), axes_[i].pitch);
    }
    const Dim runs = image_.layout.shape[0] * axes_[1].output * ceil_div(axes_[0].output, tile.pixels);
    kernel.size("runs", runs);
    // Unused, but a run checks that they are ints.
    kernel.size("rows", epilogue_.output().rows);
    kernel.size("reach", axes_[1].filter * axes_[1].pitch + inputs_of(tile) * axes_[0].pitch);
    kernel.size("channels", channels_);
    kernel.size("columns", filters_);
    kernel.size("backwards", backwards_ ? 1 : 0);
    kernel.wide_size("input_pitch", image_.layout.strides[0]);
    define_between(kernel);
    epilogue_.define(kernel, emitter_.block, 2);

    kernel.use_tensor_cores(image_.dtype);
    const std::string entry = fmt::format("Separable<{}, {}, {}, {}, Args, Between, Epilogue>::run",
                                          tile.pixels, tile.tiles, tile.split, image_.dtype);
    return kernel.finish(label_of(tile), entry,
                         {.blocks = ceil_div(runs, tile.runs()) * ceil_div(filters_, tile.filters()),
                          .threads = kWarpThreads * tile.warps(),
                          .shared_bytes = tile.shared_bytes(),
                          .prefers_cache = tile.split == 1});
  }

  const Emitter& emitter_;
  const Task& task_;
  const Separable& op_;
  const Operand& image_;
  Epilogue epilogue_;
  std::array<SpatialAxis, 3> axes_;
  std::int64_t channels_;
  std::int64_t filters_;
  bool backwards_;
};

bool accepts_separable(const Node& node, const Setting& setting) {
  const auto* op = anchor_as<Separable>(node);
  if (op == nullptr || !setting.target.has_mma() || size_of(node.inputs[0].dtype()) != 2) return false;
  // A thread holds all the inputs of two pixels.
  constexpr std::int64_t kWidestFilter = 5;
  const Window& window = op->window;
  return window.rank() == 2 && window.dilation == Sizes{1, 1} && window.stride[0] == window.stride[1] &&
         window.stride[0] <= 2 && std::ranges::max(window.size) <= kWidestFilter &&
         provably(is_multiple(node.inputs[0].dim(1), channel_multiple(DType::f16))) &&
         node.output().dim(1) != 0;
}

void emit_separable(const Emitter& emitter, const Task& task) {
  const SeparableKernels kernels(emitter, task);
  const std::string name =
      fmt::format("depthwise conv {} + conv 1x1", join(task.as<Separable>()->window.size, "x"));
  emitter.add_step(step_name(name, task.epilogue), kernels.choices(), kernels.flops());
}

}  // namespace

extern const Family kSeparableFamily{
    {.can_read = can_read_for_product, .can_write = can_write_product, .row_alignment = kChunkBytes},
    accepts_separable,
    emit_separable};

}  // namespace ingot::cuda
