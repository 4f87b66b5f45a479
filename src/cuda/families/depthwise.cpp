#include <algorithm>

#include "base/math.h"
#include "cuda/codegen/expression.h"
#include "cuda/families/family.h"
#include "cuda/families/product.h"
#include "ir/build.h"

namespace ingot::cuda {
namespace {

// A thread keeps its weights in registers: all of them, or else one row of the filter at a time.
constexpr std::int64_t kMostTaps = 81;
constexpr std::int64_t kMostWeightBytes = 208;

// The kernel's loops are unrolled over the whole reach of the axes from `first_axis` on.
bool fits_registers(const Window& window, int first_axis) {
  std::int64_t taps = 1;
  std::int64_t reach = 1;
  for (int i = first_axis; i < window.rank(); ++i) {
    taps *= window.size[i];
    reach *= (window.size[i] - 1) * window.dilation[i] + window.stride[i];
  }
  return taps <= kMostTaps && reach <= 2 * kMostTaps;
}

struct Patch {
  int rows = 1;
  int columns = 1;
  int lanes = 1;
};

std::string label_of(const Patch& patch) {
  return fmt::format("depthwise {}x{} pixels, {} lanes", patch.rows, patch.columns, patch.lanes);
}

class DepthwiseKernels {
 public:
  DepthwiseKernels(const Emitter& emitter, const Task& task)
      : emitter_(emitter),
        input_(task.inputs[0]),
        filters_(task.inputs[1]),
        weight_type_(size_of(input_.dtype) == 1 ? DType::f16 : input_.dtype),
        epilogue_(task, 1, DType::f32),
        axes_(spatial_axes(task.as<Conv>()->window, input_.layout)),
        passes_(fits_registers(task.as<Conv>()->window, 0) ? 1 : axes_[1].filter),
        fill_(task.as<Conv>()->fill),
        backwards_(emitter.choose_backwards()),
        weights_(place_weights()) {}

  std::int64_t channels() const { return filters_.layout.shape[0].value(); }
  std::int64_t taps() const { return axes_[0].filter * axes_[1].filter; }

  std::vector<Choice> choices() const {
    const Dims problem{epilogue_.output().rows, channels(), axes_[0].output};
    return choices_by_size(
        emitter_, epilogue_.output().rows, epilogue_.output().operand.dtype, problem,
        [&](std::int64_t pixels, const SizeAt&) {
          Options options;
          for (const Patch& patch : patches(pixels))
            options.push_back({label_of(patch), [this, patch] { return make_kernel(patch); }});
          return options;
        });
  }

 private:
  // As [tap, channel].
  plan::Address place_weights() const {
    BlockBuilder& block = emitter_.block;
    if (filters_.constant)
      return block.weight(
          transpose(cast(reshape(filters_.constant, {channels(), taps()}), weight_type_), {1, 0}));
    const Dims& shape = filters_.layout.shape;
    AxisOrder order = row_major(filters_.layout.rank());
    std::ranges::rotate(order, order.begin() + 1);
    Operand copy = block.scratch_tensor(weight_type_, shape);
    copy.layout = Layout::dense(shape, order);
    emit_region(emitter_, Map(shape, Program::copy(weight_type_), weight_type_), {&filters_, 1}, {&copy, 1});
    return block.address(copy);
  }

  int most_lanes() const {
    const auto size = static_cast<std::int64_t>(size_of(weight_type_));
    const Dims others{input_.layout.strides[0], axes_[0].pitch, axes_[1].pitch};
    auto lanes = static_cast<int>(16 / size);
    while (lanes > 1 && (channels() % lanes != 0 || lanes * size * taps() / passes_ > kMostWeightBytes ||
                         !provably(is_vector_aligned(input_.dtype, lanes, input_.layout.offset, others)))) {
      lanes /= 2;
    }
    return lanes;
  }

  // The more pixels a thread has, the fewer loads each takes; but the GPU must have enough threads.
  std::vector<Patch> patches(std::int64_t pixels) const {
    const int widest = most_lanes();
    std::vector<Patch> all;
    for (int lanes = widest; lanes >= std::max(widest / 4, std::min(widest, 2)); lanes /= 2) {
      for (const Patch shape : {Patch{1, 1}, Patch{1, 2}, Patch{2, 2}, Patch{1, 4}, Patch{2, 4}, Patch{4, 2},
                                Patch{4, 4}, Patch{1, 7}, Patch{1, 8}, Patch{1, 14}, Patch{1, 16}}) {
        if (passes_ > 1 ? shape.rows > 1 : shape.columns > 7) continue;
        const bool fits_image = (shape.rows == 1 || axes_[1].output != 1) &&
                                (shape.columns % 7 != 0 || provably(is_multiple(axes_[0].output, 7)));
        if (fits_image && shape.rows * shape.columns * lanes <= 32)
          all.push_back({shape.rows, shape.columns, lanes});
      }
    }
    const auto cost = [&](const Patch& patch) {
      const auto reach = [](const SpatialAxis& axis, int count) {
        return std::min((count - 1) * axis.stride + axis.filter, count * axis.filter);
      };
      const std::int64_t loads = reach(axes_[0], patch.columns) * reach(axes_[1], patch.rows) + taps();
      const std::int64_t instructions =
          60 + loads * (5 + patch.lanes) + (taps() + 4) * patch.rows * patch.columns * patch.lanes;
      const std::int64_t threads = pixels * channels() / (patch.rows * patch.columns * patch.lanes);
      return instructions * std::max<std::int64_t>(threads, 256 * std::int64_t{emitter_.target.processors});
    };
    std::stable_sort(all.begin(), all.end(),
                     [&](const Patch& a, const Patch& b) { return cost(a) < cost(b); });
    all.resize(std::min<size_t>(all.size(), (emitter_.most_candidates + 1) / 2));
    return all;
  }

  Kernel make_kernel(const Patch& patch) const {
    constexpr int kThreads = 128;
    BlockBuilder& block = emitter_.block;
    KernelBuilder kernel(emitter_.target, "depthwise.cuh");
    kernel.pointer("input", input_.dtype, block.address(input_));
    kernel.pointer("weights", weight_type_, weights_);
    kernel.constant("bool", "kConstantWeights", static_cast<bool>(filters_.constant));
    kernel.constant("int", "kPasses", passes_);
    kernel.constant("int", "kFill", fill_);
    kernel.constant("bool", "kHasBias", epilogue_.has_bias());
    if (epilogue_.has_bias()) kernel.pointer("bias", DType::f32, block.weight(epilogue_.padded_bias()));
    for (int i = 0; i < 2; ++i) {
      const char* extent = i == 0 ? "width" : "height";
      kernel.constant("int", i == 0 ? "kFilterWidth" : "kFilterHeight",
                      axes_[i].filter / (i == 0 ? 1 : passes_));
      kernel.constant("int", fmt::format("kStride{}", "XY"[i]), axes_[i].stride);
      kernel.constant("int", fmt::format("kDilation{}", "XY"[i]), axes_[i].dilation);
      kernel.size(fmt::format("input_{}", extent), axes_[i].input);
      kernel.size(fmt::format("output_{}", extent), axes_[i].output);
      kernel.size(fmt::format("pad_{}", "xy"[i]), axes_[i].pad_begin);
      kernel.size(fmt::format("pitch_{}", "xy"[i]), axes_[i].pitch);
    }
    const Dim threads = input_.layout.shape[0] * ceil_div(axes_[1].output, patch.rows) *
                        ceil_div(axes_[0].output, patch.columns) * (channels() / patch.lanes);
    kernel.size("columns", channels());
    kernel.size("rows", epilogue_.output().rows);
    kernel.size("threads", threads);
    kernel.size("backwards", backwards_ ? 1 : 0);
    kernel.wide_size("input_pitch", input_.layout.strides[0]);
    epilogue_.define(kernel, block, patch.lanes);
    const std::string entry = fmt::format("Depthwise<{}, {}, {}, {}, {}, Args, Epilogue>::run", patch.rows,
                                          patch.columns, patch.lanes, input_.dtype, weight_type_);
    return kernel.finish(label_of(patch), entry,
                         {.blocks = ceil_div(threads, kThreads),
                          .threads = kThreads,
                          .blocks_per_processor = 4,
                          .prefers_cache = threads.typical() > 2048 * emitter_.target.processors});
  }

  const Emitter& emitter_;
  const Operand& input_;
  const Operand& filters_;
  DType weight_type_;
  Epilogue epilogue_;
  std::array<SpatialAxis, 3> axes_;
  std::int64_t passes_;
  std::int64_t fill_;
  bool backwards_;
  plan::Address weights_;
};

}  // namespace

bool is_depthwise(const Conv& conv, const Dims& filter_shape) {
  return conv.groups > 1 && filter_shape[0] == conv.groups && filter_shape[1] == 1 &&
         conv.window.rank() <= 2 && fits_registers(conv.window, conv.window.rank() - 1);
}

bool runs_as_depthwise(const Conv& conv, DType input, const Dims& filter_shape) {
  // Floats hold the sum of this many products of bytes exactly.
  constexpr std::int64_t kMostByteTaps = 512;
  return all_constant(filter_shape) && is_depthwise(conv, filter_shape) &&
         (size_of(input) > 1 || product(conv.window.size) <= kMostByteTaps);
}

namespace {

bool accepts_depthwise(const Node& node, const Setting& setting) {
  const auto* conv = anchor_as<Conv>(node);
  return conv != nullptr && runs_as_depthwise(*conv, node.inputs[0].dtype(), node.inputs[1].shape()) &&
         can_multiply(node, setting.target);
}

bool can_read_for_depthwise(const Node& /*node*/, int index, const Operand& operand) {
  return index > 0 || operand.layout.is_contiguous(1);
}

void emit_depthwise(const Emitter& emitter, const Task& task) {
  const DepthwiseKernels kernels(emitter, task);
  const std::string name = "depthwise conv " + join(task.as<Conv>()->window.size, "x");
  emitter.add_step(step_name(name, task.epilogue), kernels.choices(),
                   2 * product(task.outputs[0].layout.shape) * kernels.taps());
}

}  // namespace

extern const Family kDepthwiseFamily{{.takes_epilogue = true,
                                      .can_read = can_read_for_depthwise,
                                      .can_write = can_write_product,
                                      .row_alignment = kChunkBytes},
                                     accepts_depthwise,
                                     emit_depthwise};

}  // namespace ingot::cuda
