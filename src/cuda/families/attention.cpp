#include <algorithm>

#include "base/math.h"
#include "cuda/families/family.h"
#include "cuda/families/hopper_tiles.h"
#include "ir/ops/composites.h"

namespace ingot::cuda {
namespace {

// As in attention_mask.cuh.
constexpr int kSummaryBytes = 32;
constexpr int kKeysPerBlock = 128;
constexpr std::int64_t kDeepest = 128;

TensorMapSpec head_map(BlockBuilder& block, const Operand& operand, int positions) {
  const Layout& layout = operand.layout;
  return {block.address(operand),
          {layout.shape[3], layout.shape[2], layout.shape[1], layout.shape[0]},
          {layout.strides[2], layout.strides[1], layout.strides[0]},
          {64, positions}};
}

// A bias, and the summaries of it that every layer with the same one shares.
class Mask {
 public:
  Mask(const Emitter& emitter, const Operand& bias) : bias_(bias), address_(emitter.block.address(bias)) {
    const Layout& layout = bias.layout;
    const auto distinct = [&](int axis) { return layout.strides[axis] == 0 ? 1 : layout.shape[axis]; };
    heads_ = distinct(1);
    queries_ = distinct(2);
    const std::string key = fmt::format("mask {} {} {} {}", address_.buffer, layout.offset,
                                        bracketed(layout.shape), bracketed(layout.strides));
    std::optional<plan::Address>& summaries = emitter.block.shared_scratch(key);
    if (!summaries) {
      const Dim rows = distinct(0) * heads_ * queries_;
      summaries = emitter.block.scratch(rows * kSummaryBytes);
      KernelBuilder kernel(emitter.target, "attention_mask.cuh");
      add_bias(kernel);
      kernel.pointer("summaries", DType::u64, *summaries, KernelBuilder::Use::write);
      kernel.size("rows", rows);
      kernel.size("heads", heads_);
      kernel.size("queries", queries_);
      kernel.size("keys", layout.shape[3]);
      emitter.add_step("summarise mask",
                       kernel.finish("a warp a query", "SummariseMask<Args>::run", {ceil_div(rows, 4), 128}));
    }
    summaries_ = *summaries;
  }

  bool varies_by_query() const { return queries_ != 1; }

  void add_to(KernelBuilder& kernel) const {
    add_bias(kernel);
    kernel.pointer("summaries", DType::u64, summaries_);
    kernel.size("summarised_queries", queries_);
    kernel.size("summaries_head", bias_.layout.strides[1] == 0 ? 0 : queries_);
    kernel.size("summaries_batch", bias_.layout.strides[0] == 0 ? 0 : heads_ * queries_);
  }

 private:
  void add_bias(KernelBuilder& kernel) const {
    const Dims& strides = bias_.layout.strides;
    kernel.pointer("bias", DType::f32, address_);
    kernel.wide_size("bias_batch", strides[0]);
    kernel.wide_size("bias_head", strides[1]);
    strides[2] == 0 ? kernel.constant("i64", "bias_query", 0) : kernel.wide_size("bias_query", strides[2]);
    strides[3].is_constant() ? kernel.constant("i64", "bias_key", strides[3])
                             : kernel.wide_size("bias_key", strides[3]);
  }

  const Operand& bias_;
  plan::Address address_;
  plan::Address summaries_;
  Dim heads_;
  Dim queries_;
};

// The result where there are no keys, which TMA cannot describe.
void emit_zeros(const Emitter& emitter, const Operand& output, const Dim& keys) {
  emit_region(emitter.only_if(is_equal(keys, 0)),
              Map(output.layout.shape, {{Instruction::literal(DType::f32, 0)}}, output.dtype), {},
              {&output, 1});
}

struct Problem {
  const Attention& op;
  const Operand& q;
  const Operand& k;
  const Operand& v;
  const Operand& output;
  std::optional<Mask> mask;

  int panels() const { return std::max(q.layout.shape[3].value(), v.layout.shape[3].value()) > 64 ? 2 : 1; }
  Dim sequences() const { return q.layout.shape[0] * q.layout.shape[1]; }
};

KernelBuilder begin_kernel(const Emitter& emitter, const Problem& problem, std::string_view header) {
  const Dims& shape = problem.q.layout.shape;
  KernelBuilder kernel(emitter.target, header);
  kernel.constant("bool", "kMasked", problem.mask.has_value());
  kernel.constant("bool", "kMaskVariesByQuery", problem.mask && problem.mask->varies_by_query());
  kernel.constant("bool", "kZeroUndefinedRows", problem.op.zero_undefined_rows);
  kernel.constant("f32", "kScale", problem.op.scale);
  kernel.constant("int", "kDepth", shape[3]);
  kernel.constant("int", "kValueDepth", problem.v.layout.shape[3]);
  kernel.constant("int", "kHeadsPerKeyHead", floor_div(shape[1], problem.k.layout.shape[1]));
  kernel.size("heads", shape[1]);
  kernel.size("queries", shape[2]);
  kernel.size("keys", problem.k.layout.shape[2]);
  if (problem.mask) problem.mask->add_to(kernel);
  return kernel;
}

Kernel make_hopper_kernel(const Emitter& emitter, const Problem& problem, const GemmConfig& config,
                          const std::string& label) {
  const HopperTile& tile = config.tile;
  KernelBuilder kernel = begin_kernel(emitter, problem, "attention.cuh");
  kernel.map("query_map", head_map(emitter.block, problem.q, 16));
  kernel.map("key_map", head_map(emitter.block, problem.k, kKeysPerBlock));
  kernel.map("value_map", head_map(emitter.block, problem.v, kKeysPerBlock));
  kernel.map("output_map", head_map(emitter.block, problem.output, 16), KernelBuilder::Use::write);
  const Dim items = problem.sequences() * ceil_div(problem.q.layout.shape[2], 64 * tile.crew);
  kernel.size("items", items);
  kernel.size("stages", config.stages);
  return kernel.finish(label,
                       fmt::format("Attention<{}, {}, Args>::run", tile_expression(tile), problem.q.dtype),
                       {min(items, emitter.target.processors * tile.blocks_per_processor()), tile.threads(),
                        tile.shared_bytes(config.stages), 1, tile.blocks_per_processor()});
}

Kernel make_tiled_kernel(const Emitter& emitter, const Problem& problem, int queries,
                         const std::string& label) {
  KernelBuilder kernel = begin_kernel(emitter, problem, "tiled_attention.cuh");
  const auto add_tensor = [&](const std::string& name, const Operand& tensor, KernelBuilder::Use use) {
    kernel.pointer(name, tensor.dtype, emitter.block.address(tensor), use);
    kernel.wide_size(name + "_batch", tensor.layout.strides[0]);
    kernel.wide_size(name + "_head", tensor.layout.strides[1]);
    kernel.wide_size(name + "_position", tensor.layout.strides[2]);
  };
  add_tensor("query", problem.q, KernelBuilder::Use::read);
  add_tensor("key", problem.k, KernelBuilder::Use::read);
  add_tensor("value", problem.v, KernelBuilder::Use::read);
  add_tensor("output", problem.output, KernelBuilder::Use::write);
  constexpr int kPanelBytes = 4 * 64 * 128;  // Two stages of 64 keys and their values.
  return kernel.finish(label,
                       fmt::format("TiledAttention<{}, {}, Args>::run", problem.panels(), problem.q.dtype),
                       {problem.sequences() * ceil_div(problem.q.layout.shape[2], queries), 2 * queries,
                        problem.panels() * kPanelBytes});
}

// More warpgroups share each block of keys, and overlap better; but the GPU needs enough items.
std::vector<GemmConfig> configs_for(int panels, std::int64_t sequences, std::int64_t queries,
                                    std::int64_t keys, const Target& target) {
  std::vector<GemmConfig> configs;
  for (int crew = 1; crew <= 4 - panels; ++crew) {
    const HopperTile tile{
        .m = kKeysPerBlock * panels, .n = kKeysPerBlock * panels, .crew = crew, .slots = 2 * panels};
    const std::int64_t items = sequences * ceil_div(queries, 64 * crew);
    const int room = tile.heavy() ? target.shared_bytes : target.shared_bytes / 2;
    const int stages = std::clamp((room - tile.shared_bytes(0)) / tile.stage_bytes(), 2, 5);
    // Microseconds for a block of keys; two light blocks on a multiprocessor take the second figure together.
    constexpr double kBlockTimes[] = {0.85, 1.15, 1.5};
    const std::int64_t rounds = ceil_div(items, target.processors);
    const double each = crew == 1 && rounds > 1 ? kBlockTimes[1] / 2 : kBlockTimes[crew - 1];
    configs.push_back({tile, stages, each * static_cast<double>(rounds * ceil_div(keys, kKeysPerBlock))});
  }
  std::stable_sort(configs.begin(), configs.end(),
                   [](const GemmConfig& a, const GemmConfig& b) { return a.microseconds < b.microseconds; });
  return configs;
}

Options options_for(const Emitter& emitter, const Problem& problem, std::int64_t sequences,
                    std::int64_t queries, std::int64_t keys) {
  Options options;
  if (emitter.target.has_wgmma) {
    for (const GemmConfig& config : configs_for(problem.panels(), sequences, queries, keys, emitter.target)) {
      const std::string label =
          fmt::format("wgmma attention, {} queries, {} stages", 64 * config.tile.crew, config.stages);
      options.push_back(
          {label, [&, config, label] { return make_hopper_kernel(emitter, problem, config, label); }});
    }
    return options;
  }
  for (const int count : {64, 128, 32}) {
    const std::string label = fmt::format("mma attention, {} queries", count);
    options.push_back(
        {label, [&, count, label] { return make_tiled_kernel(emitter, problem, count, label); }});
  }
  return options;
}

bool accepts_attention(const Node& node, const Setting& setting) {
  if (!is_a<Attention>(node, setting)) return false;
  const Target& target = setting.target;
  const DType type = node.types[0].dtype == DType::f32 ? setting.precision : node.types[0].dtype;
  if (size_of(type) != 2) return false;
  const Dim& depth = node.inputs[0].dim(3);
  const Dim& value_depth = node.inputs[2].dim(3);
  const auto fits = [](const Dim& size) {
    return size.is_constant() && size.value() > 0 && size.value() <= kDeepest;
  };
  const double scale = node.as<Attention>()->scale;
  return target.has_mma() && fits(depth) && fits(value_depth) && scale > 1e-6 && scale < 1e6 &&
         floor_div(node.inputs[0].dim(1), node.inputs[1].dim(1)).is_constant();
}

bool is_attention_layout(const Node& /*node*/, int index, const Operand& operand) {
  if (index == 3) return true;
  const Layout& layout = operand.layout;
  for (int axis = 0; axis < 3; ++axis) {
    if (layout.strides[axis] == 0 && layout.shape[axis] != 1) return false;
  }
  return has_aligned_rows(operand, 3);
}

void emit_attention(const Emitter& emitter, const Task& task) {
  Problem problem{*task.as<Attention>(), task.inputs[0], task.inputs[1], task.inputs[2], task.outputs[0]};
  if (task.inputs.size() > 3) problem.mask.emplace(emitter, task.inputs[3]);
  const Dim& queries = problem.q.layout.shape[2];
  const Dim& keys = problem.k.layout.shape[2];
  const Dim all_queries = problem.sequences() * queries;

  const auto options_at = [&](std::int64_t total, const SizeAt& size_at) {
    const std::int64_t length = std::max<std::int64_t>(size_at(queries), 1);
    Options options = options_for(emitter, problem, ceil_div(total, length), length, size_at(keys));
    // The tuner's noise is no summary of a mask, so what it would time says nothing.
    if (problem.mask && emitter.is_tuning) options.resize(1);
    return options;
  };
  std::vector<Choice> choices = choices_by_size(emitter, all_queries, problem.output.dtype,
                                                {problem.sequences(), queries, keys}, options_at);
  const bool has_keys = keys == queries || provably(is_less(0, keys));
  for (Choice& choice : choices) choice.guard = has_keys ? choice.guard : choice.guard * is_less(0, keys);
  const Dim depths = problem.q.layout.shape[3] + problem.v.layout.shape[3];
  emitter.add_step("attention", std::move(choices), 2 * all_queries * keys * depths);
  if (!has_keys) emit_zeros(emitter, problem.output, keys);
}

}  // namespace

extern const Family kAttentionFamily{
    {.can_read = is_attention_layout, .can_write = is_attention_layout, .row_alignment = kChunkBytes},
    accepts_attention,
    emit_attention};

}  // namespace ingot::cuda
