#include <algorithm>

#include "base/dtype.h"
#include "base/math.h"
#include "cuda/codegen/attention_tensors.h"
#include "cuda/codegen/scores.h"
#include "cuda/families/attention_tiles.h"
#include "cuda/families/family.h"
#include "cuda/families/split_attention.h"
#include "ir/ops/composites.h"

namespace ingot::cuda {
namespace {

// The widest heads that each kernel takes.
constexpr std::int64_t kDeepestOnHopper = 512;
constexpr std::int64_t kDeepestElsewhere = 128;

TensorMapSpec head_map(BlockBuilder& block, const Operand& operand, int positions) {
  const Layout& layout = operand.layout;
  return {block.address(operand),
          {layout.shape[3], layout.shape[2], layout.shape[1], layout.shape[0]},
          {layout.strides[2], layout.strides[1], layout.strides[0]},
          {64, positions}};
}

// The result where there are no keys, which TMA cannot describe.
void emit_zeros(const Emitter& emitter, const Attention& op, const Operand& output, const Dim& keys) {
  const Program zero{{Instruction::literal(arithmetic_type(output.dtype), op.codes ? op.codes->zero : 0)}};
  emit_region(emitter.only_if(is_equal(keys, 0)), Map(output.layout.shape, zero, output.dtype), {},
              {&output, 1});
}

struct Problem {
  const Task& task;
  const Attention& op;
  const Operand& q;
  const Operand& k;
  const Operand& v;
  const Operand& output;
  const Operand* visible;  // If there is a mask.
  std::span<const Operand> extras;

  int depth() const { return static_cast<int>(q.layout.shape[3].value()); }
  int value_depth() const { return static_cast<int>(v.layout.shape[3].value()); }
  bool is_f32() const { return q.dtype == DType::f32; }
  // For the tiled kernel: its panels of 128 bytes, and the keys of which two blocks fit any GPU that runs it.
  int panels() const {
    return static_cast<int>(
        ceil_div(std::max(depth(), value_depth()) * static_cast<std::int64_t>(size_of(q.dtype)), 128));
  }
  int tiled_keys() const { return panels() <= 2 ? 64 : 32; }
  Dim sequences() const { return q.layout.shape[0] * q.layout.shape[1]; }
  const Dim& keys() const { return k.layout.shape[2]; }
};

KernelBuilder begin_kernel(const Emitter& emitter, const Problem& problem, std::string_view header,
                           int block_keys) {
  const Dims& shape = problem.q.layout.shape;
  const Operand* visible = problem.visible;
  KernelBuilder kernel(emitter.target, header);
  kernel.constant("bool", "kMasked", visible != nullptr);
  kernel.constant("bool", "kMaskVariesByQuery", visible != nullptr && visible->layout.strides[2] != 0);
  kernel.constant("bool", "kZeroesRowsWithoutKeys",
                  problem.op.zero_rows == Attention::ZeroRows::without_keys);
  kernel.constant("bool", "kZeroesUndefinedRows", problem.op.zero_rows == Attention::ZeroRows::all_undefined);
  kernel.constant("bool", "kHasWholeBlocks",
                  !problem.extras.empty() && provably(is_multiple(problem.keys(), block_keys)));
  kernel.constant("f32", "kScale", problem.op.scale);
  kernel.constant("int", "kDepth", problem.depth());
  kernel.constant("int", "kValueDepth", problem.value_depth());
  kernel.constant("int", "kHeadsPerKeyHead", floor_div(shape[1], problem.k.layout.shape[1]));
  kernel.size("heads", shape[1]);
  kernel.size("queries", shape[2]);
  kernel.size("keys", problem.keys());
  if (visible != nullptr) {
    kernel.pointer("visible", DType::u64, emitter.block.address(*visible));
    kernel.wide_size("visible_batch", visible->layout.strides[0]);
    kernel.wide_size("visible_head", visible->layout.strides[1]);
    kernel.wide_size("visible_query", visible->layout.strides[2]);
  }
  define_score_programs(kernel, emitter.block, problem.op, problem.extras, block_keys);
  return kernel;
}

Kernel make_hopper_kernel(const Emitter& emitter, const Problem& problem, const AttentionConfig& config) {
  // About half of an H100's L2.
  constexpr std::int64_t kBytesOfSection = 24 << 20;
  const AttentionTile& tile = config.tile;
  KernelBuilder kernel = begin_kernel(emitter, problem, "attention.cuh", tile.keys);
  kernel.map("query_map", head_map(emitter.block, problem.q, 16));
  kernel.map("key_map", head_map(emitter.block, problem.k, tile.keys));
  kernel.map("value_map", head_map(emitter.block, problem.v, tile.keys));
  if (problem.op.codes) {
    declare_attention_output(kernel, emitter.block, problem.task);
  } else {
    kernel.constant("bool", "kQuantizes", false);
    kernel.map("output_map", head_map(emitter.block, problem.output, 16), KernelBuilder::Use::write);
  }
  const Dim items = problem.sequences() * ceil_div(problem.q.layout.shape[2], 64 * tile.crew) *
                    ceil_div(Dim(problem.value_depth()), tile.value_width);
  const Dim sequence_bytes = problem.keys() * 2 * (problem.depth() + problem.value_depth());
  kernel.size("items", items);
  kernel.size("sequences", problem.sequences());
  const Dim section = max(floor_div(kBytesOfSection, sequence_bytes), 1);
  kernel.size("section", section);
  // Each section begins with long items again, which leaves some blocks far behind. Pairs are all alike, but
  // their last round must not idle much of the GPU.
  constexpr std::int64_t kLeastPercentBusy = 90;
  const int blocks = emitter.target.processors * tile.blocks_per_processor();
  const Dim pairs_fill = is_at_most(kLeastPercentBusy * round_up(items, 2 * blocks), 100 * items);
  kernel.size("in_pairs", is_less(section, problem.sequences()) * pairs_fill);
  kernel.size("stages", config.stages);
  const std::string entry = fmt::format("Attention<AttentionTile{{{}, {}, {}, {}}}, {}, Args, Programs>::run",
                                        tile.crew, tile.keys, tile.depth, tile.value_width, problem.q.dtype);
  kernel.use_tensor_cores(problem.q.dtype);
  return kernel.finish(to_string(config), entry,
                       {min(items, blocks), tile.ring().threads(), tile.ring().shared_bytes(config.stages), 1,
                        tile.blocks_per_processor()});
}

Kernel make_tiled_kernel(const Emitter& emitter, const Problem& problem, int queries, int strips,
                         const std::string& label) {
  KernelBuilder kernel = begin_kernel(emitter, problem, "tiled_attention.cuh", problem.tiled_keys());
  kernel.constant("int", "kStrips", strips);
  kernel.constant("int", "kKeys", problem.tiled_keys());
  kernel.constant("bool", "kSplitsFloats", !emitter.tf32);
  declare_attention_inputs(kernel, emitter.block, problem.task);
  declare_attention_output(kernel, emitter.block, problem.task);
  const int panel_bytes = 4 * problem.tiled_keys() * 128;  // Two stages of keys and their values.
  const std::string products = problem.is_f32()
                                   ? "FloatProducts<Args::kKeys, Args>"
                                   : fmt::format("HalfProducts<Args::kKeys, {}, Args>", problem.q.dtype);
  kernel.use_tensor_cores(problem.q.dtype);
  return kernel.finish(label,
                       fmt::format("TiledAttention<{}, {}, {}, Args, Programs>::run", problem.panels(),
                                   problem.q.dtype, products),
                       {problem.sequences() * ceil_div(problem.q.layout.shape[2], queries),
                        2 * queries / strips, problem.panels() * panel_bytes});
}

Options options_for(const Emitter& emitter, const Problem& problem, std::int64_t sequences,
                    std::int64_t queries, std::int64_t keys) {
  Options options;
  if (emitter.target.has_wgmma && !problem.is_f32()) {
    const bool reads_tables = !problem.op.scores.code.empty() && !problem.extras.empty();
    const AttentionShape shape{sequences,   queries, keys, problem.depth(), problem.value_depth(),
                               reads_tables};
    for (const AttentionConfig& config : attention_configs(shape, emitter.target))
      options.push_back(
          {to_string(config), [&, config] { return make_hopper_kernel(emitter, problem, config); }});
    // With few keys, latency is all, and more small blocks run at once.
    constexpr std::int64_t kFewKeys = 256;
    if (keys > kFewKeys || std::max(problem.depth(), problem.value_depth()) > kDeepestElsewhere)
      return options;
  }
  const auto add_tiled = [&](int count, int strips) {
    if (count > 2 * problem.tiled_keys()) return;  // They pass through one stage.
    const std::string label =
        fmt::format("mma attention, {} queries{}", count, strips > 1 ? ", 32 a warp" : "");
    options.push_back({label, [&, count, strips, label] {
                         return make_tiled_kernel(emitter, problem, count, strips, label);
                       }});
  };
  // Two strips share each load of keys. They need the registers of narrow heads, and work enough for wide
  // tiles.
  constexpr int kWideTile = 128;
  const bool is_narrow = std::max(problem.depth(), problem.value_depth()) <= 64 && problem.extras.empty();
  const bool fills_gpu = queries > kWideTile / 2 && sequences * ceil_div(queries, kWideTile) >=
                                                        2 * std::int64_t{emitter.target.processors};
  const bool has_two_strips = is_narrow && fills_gpu;
  if (has_two_strips && !problem.is_f32()) add_tiled(kWideTile, 2);
  for (const int count : {64, kWideTile, 32}) add_tiled(count, 1);
  if (has_two_strips && problem.is_f32() && emitter.tf32) add_tiled(kWideTile, 2);
  return options;
}

bool accepts_attention(const Node& node, const Setting& setting) {
  if (!is_a<Attention>(node, setting)) return false;
  const Target& target = setting.target;
  const DType given = node.inputs[Attention::query].dtype();
  const DType type = given == DType::f32 ? setting.precision : given;
  if (size_of(type) != 2 && (type != DType::f32 || !target.has_tf32())) return false;
  const Dim& depth = node.inputs[0].dim(3);
  const Dim& value_depth = node.inputs[2].dim(3);
  const auto fits = [&](const Dim& size) {
    return size.is_constant() && size.value() > 0 &&
           size.value() <= (target.has_wgmma && type != DType::f32 ? kDeepestOnHopper : kDeepestElsewhere);
  };
  const double scale = node.as<Attention>()->scale;
  return target.has_mma() && fits(depth) && fits(value_depth) && scale > 1e-6 && scale < 1e6 &&
         floor_div(node.inputs[0].dim(1), node.inputs[1].dim(1)).is_constant();
}

bool is_attention_layout(const Node& /*node*/, int index, const Operand& operand) {
  if (index > Attention::value) return true;
  const Layout& layout = operand.layout;
  for (int axis = 0; axis < 3; ++axis) {
    if (layout.strides[axis] == 0 && layout.shape[axis] != 1) return false;
  }
  return has_aligned_rows(operand, 3);
}

void emit_attention(const Emitter& for_all_sizes, const Task& task) {
  const Dim has_many_queries = 1 - emit_split_attention(for_all_sizes, task);
  if (has_many_queries == 0) return;
  const Emitter emitter = for_all_sizes.only_if(has_many_queries);
  const Attention& op = *task.as<Attention>();
  const Problem problem{task,
                        op,
                        task.inputs[Attention::query],
                        task.inputs[Attention::key],
                        task.inputs[Attention::value],
                        task.outputs[0],
                        op.has_visibility ? &task.inputs[Attention::visible] : nullptr,
                        std::span(task.inputs).subspan(op.first_extra())};
  const Dim& queries = problem.q.layout.shape[2];
  const Dim& keys = problem.k.layout.shape[2];
  const Dim all_queries = problem.sequences() * queries;

  const auto options_at = [&](std::int64_t total, const SizeAt& size_at) {
    const std::int64_t length = std::max<std::int64_t>(size_at(queries), 1);
    Options options = options_for(emitter, problem, ceil_div(total, length), length, size_at(keys));
    // The tuner's noise hides other keys than a mask does, so what it would time says nothing.
    if (op.has_visibility && emitter.is_tuning) options.resize(1);
    return options;
  };
  std::vector<Choice> choices = choices_by_size(emitter, all_queries, problem.output.dtype,
                                                {problem.sequences(), queries, keys}, options_at);
  const bool has_keys = keys == queries || provably(is_less(0, keys));
  for (Choice& choice : choices) choice.guard = has_keys ? choice.guard : choice.guard * is_less(0, keys);
  const Dim depths = problem.q.layout.shape[3] + problem.v.layout.shape[3];
  emitter.add_step("attention", std::move(choices), 2 * all_queries * keys * depths);
  if (!has_keys) emit_zeros(emitter, op, problem.output, keys);
}

}  // namespace

extern const Family kAttentionFamily{
    {.can_read = is_attention_layout, .can_write = is_attention_layout, .row_alignment = kChunkBytes},
    accepts_attention,
    emit_attention,
    true};

}  // namespace ingot::cuda
