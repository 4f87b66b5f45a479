#include <numeric>
#include <unordered_set>
#include <utility>

#include "base/dtype.h"
#include "base/math.h"
#include "cuda/families/product.h"
#include "cuda/passes/passes.h"
#include "ir/build.h"
#include "ir/ops/map.h"
#include "passes/match/gather_early.h"
#include "passes/match/patterns.h"
#include "passes/rewrite.h"

namespace ingot::cuda {
namespace {

using ValuePredicate = std::function<bool(Value)>;

// Filters whose sizes are multiples of the strides, with each position within a stride moved to the channels.
Value with_phases_as_channels(Value filters, const Sizes& strides) {
  Dims split{filters.dim(0), filters.dim(1)};
  Dims folded{filters.dim(0), filters.dim(1) * product(strides)};
  AxisOrder order{0, 1};
  AxisOrder taps;
  for (int i = 0; i < std::ssize(strides); ++i) {
    folded.push_back(floor_div(filters.dim(2 + i), strides[i]));
    split.insert(split.end(), {folded.back(), strides[i]});
    taps.push_back(2 + 2 * i);
    order.push_back(3 + 2 * i);
  }
  order.insert(order.end(), taps.begin(), taps.end());
  return reshape(transpose(reshape(filters, split), order), folded);
}

// A first layer has too few channels to fill a load, let alone a tensor core. So its input is padded, and
// each patch of one stride along every axis becomes one pixel, whose channels are (channel, y, x).
Value fold_stride_into_channels(const Conv& op, Value x, Value filters,
                                const ValuePredicate& has_one_reader) {
  const Window& window = op.window;
  const std::int64_t channels = filters.dim(1).value();
  const std::int64_t patch = product(window.stride);
  const std::int64_t depth = round_up(channels * patch, channel_multiple(x.dtype()));
  Window folded = window;
  Dims shape{x.dim(0), depth};
  for (int i = 0; i < window.rank(); ++i) {
    folded.size[i] = ceil_div(window.size[i], window.stride[i]);
    folded.stride[i] = 1;
    folded.pad_begin[i] = folded.pad_end[i] = 0;
    shape.push_back(window.output_size(i, x.dim(2 + i)) + folded.size[i] - 1);
    filters = pad_to(filters, 2 + i, folded.size[i] * window.stride[i]);
  }

  Graph& graph = x.graph();
  const auto number = [&](const Dim& value) { return dim_tensor(graph, {value}, {}, DType::i32); };
  const Value channel = coordinate(graph, shape, 1, DType::i32);
  Values source{channel / number(patch)};
  std::int64_t inner = patch;
  for (int i = 0; i < window.rank(); ++i) {
    inner /= window.stride[i];
    const Value within = binary(ScalarOp::rem, channel / number(inner), number(window.stride[i]));
    source.push_back(coordinate(graph, shape, 2 + i, DType::i32) * number(window.stride[i]) + within -
                     number(window.pad_begin[i]));
  }
  std::vector<AxisIndex> indices{0};
  indices.insert(indices.end(), source.begin(), source.end());
  // What converts or quantises the picture becomes a part of this step.
  Value pixels = gather_early(x, indices, shape, has_one_reader);
  if (op.fill != 0 || pixels != gather(x, indices, shape)) {
    Value inside = less(source[0], number(channels));
    for (int i = 1; i <= window.rank(); ++i)
      inside = inside & greater_equal(source[i], 0) & less(source[i], number(x.dim(1 + i)));
    pixels = where(inside, pixels, static_cast<double>(op.fill));
  }

  filters = with_phases_as_channels(filters, window.stride);
  Conv restated(folded, 1);
  restated.has_padded_filters = product(folded.size) * patch != product(window.size);
  return graph.emit(restated, {pixels, pad_to(filters, 1, depth)});
}

// Several narrow groups become one whose filters are block-diagonal: the tensor cores have time to spare.
Value merge_groups(const Conv& op, Value x, Value filters, std::int64_t count) {
  const std::int64_t channels = filters.dim(1).value();
  const std::int64_t columns = filters.dim(0).value() / op.groups;
  const Value by_group =
      reshape(filters, {op.groups / count, count, columns, 1, channels, product(op.window.size)});
  // Rows of count + 1 blocks, read as rows of count, move each group's block one further along.
  Value blocks = pad_to(transpose(by_group, {0, 2, 1, 3, 4, 5}), 3, count + 1);
  blocks =
      reshape(blocks, {op.groups / count, columns, count * (count + 1), channels * product(op.window.size)});
  blocks =
      reshape(slice(blocks, 2, 0, count * count), {op.groups / count, columns, count, count * blocks.dim(3)});
  Dims shape = filters.shape();
  shape[1] = count * channels;
  Conv merged(op.window, op.groups / count);
  merged.has_padded_filters = true;
  return x.graph().emit(merged, {x, reshape(transpose(blocks, {0, 2, 1, 3}), shape)});
}

// How many groups to take as one: enough to fill a step, and so that the kernels' alignment holds.
std::int64_t groups_to_merge(std::int64_t groups, std::int64_t channels, std::int64_t columns,
                             std::int64_t multiple) {
  constexpr std::int64_t kStep = 64;
  std::int64_t best = 1;
  for (std::int64_t count = 1; count <= groups && count * channels <= 4 * kStep; ++count) {
    if (groups % count != 0) continue;
    if (count != groups && (count * channels % multiple != 0 || count * columns % 2 != 0)) continue;
    if (best == 1 || count * channels <= kStep) best = count;
    if (count * channels >= kStep) break;
  }
  return best;
}

bool is_first_layer(const Conv& op, std::int64_t channels) {
  const Window& window = op.window;
  const bool cuts_video_into_patches = window.rank() == 3 && window.stride == window.size;
  return op.groups == 1 && (window.rank() == 2 || cuts_video_into_patches) && product(window.dilation) == 1 &&
         channels < 8 && product(window.size) > 1 && product(window.stride) <= product(window.size);
}

Value restate(Conv op, Value x, Value filters, const ValuePredicate& has_one_reader) {
  const bool has_kernels = size_of(x.dtype()) == 1 || arithmetic_type(x.dtype()) == DType::f32;
  const bool can_rearrange =
      filters.is_constant() || (size_of(x.dtype()) > 1 && all_constant(filters.shape()));
  if (!can_rearrange || !has_kernels || product(filters.shape()) == 0) return {};
  const std::int64_t channels = filters.dim(1).value();
  if (is_first_layer(op, channels)) return fold_stride_into_channels(op, x, filters, has_one_reader);
  // The kernels of products pad with zeros only.
  if (op.fill != 0 && !runs_as_depthwise(op, x.dtype(), filters.shape())) {
    const Unpadded rest = take_padding(op.window, x, static_cast<double>(op.fill));
    x = rest.padded;
    op = Conv(rest.window, op.groups);
  }
  // Filters that are copied at run time get no zeros after a tap's channels, so those must fill whole chunks.
  if (!filters.is_constant() && op.groups == 1) {
    const std::int64_t whole = round_up(channels, channel_multiple(x.dtype()));
    if (whole != channels) return x.graph().emit(op, {pad_to(x, 1, whole), pad_to(filters, 1, whole)});
  }
  const bool stays = op.groups == 1 || (channels == 1 && filters.dim(0) == op.groups);
  const std::int64_t count = stays ? 1
                                   : groups_to_merge(op.groups, channels, filters.dim(0).value() / op.groups,
                                                     channel_multiple(x.dtype()));
  return count > 1 ? merge_groups(op, x, filters, count) : x.graph().emit(op, {x, filters});
}

// The term conv(x, filters) + bias, if the convolution has one tap and nothing else reads it.
struct PointwiseTerm {
  const Node* convolution = nullptr;
  Value bias;
};

std::optional<PointwiseTerm> match_pointwise_term(Value term, const ValuePredicate& has_one_reader) {
  if (!has_one_reader(term)) return std::nullopt;
  if (const std::optional<Values> sum = match(term, ScalarOp::add);
      sum && ViewChain((*sum)[1]).root.is_constant()) {
    const std::optional<PointwiseTerm> plain = match_pointwise_term((*sum)[0], has_one_reader);
    return plain && !plain->bias ? std::optional(PointwiseTerm{plain->convolution, (*sum)[1]}) : std::nullopt;
  }
  const auto* op = producer<Conv>(term);
  if (op == nullptr || op->groups != 1 || size_of(term.node->inputs[0].dtype()) == 1 ||
      !term.node->inputs[1].is_constant())
    return std::nullopt;
  Window unstrided = op->window;
  unstrided.stride.assign(unstrided.stride.size(), 1);
  const std::int64_t channels = term.node->inputs[1].dim(1).value();
  const bool fits = unstrided.is_pointwise() && channels % 8 == 0 && 2 * channels <= term.dim(1).value();
  return fits ? std::optional(PointwiseTerm{term.node}) : std::nullopt;
}

// The sum of two widening 1x1 convolutions, such as a block's last and its shortcut, is one convolution of
// both inputs side by side. That spares writing and reading a tensor larger than either, where bytes are what
// counts.
Value merge_summed_convolutions(Value sum, const ValuePredicate& has_one_reader) {
  constexpr std::int64_t kLargeResult = 4 << 20;
  const std::optional<Values> terms = match(sum, ScalarOp::add);
  if (!terms || product(sum.shape()).typical() < kLargeResult) return {};
  const std::optional<PointwiseTerm> parts[] = {match_pointwise_term((*terms)[0], has_one_reader),
                                                match_pointwise_term((*terms)[1], has_one_reader)};
  if (!parts[0] || !parts[1]) return {};

  Window window;
  Values images;
  Values filters;
  Value bias = scalar_like(sum, 0);
  for (const std::optional<PointwiseTerm>& part : parts) {
    inherit_origins(*part->convolution);
    window = part->convolution->as<Conv>()->window;
    Value image = part->convolution->inputs[0];
    for (int i = 0; i < window.rank(); ++i)
      image = slice(image, 2 + i, 0, sum.dim(2 + i), std::exchange(window.stride[i], 1));
    images.push_back(image);
    filters.push_back(part->convolution->inputs[1]);
    if (part->bias) bias = bias + part->bias;
  }
  return conv(concat(images, 1), concat(filters, 1), window) + bias;
}

// A row is reduced by one block, so a few long ones would leave the GPU idle. They are cut into pieces along
// their outermost axis, which are reduced first.
Value split_reduction(const Map& map, Value x, const Target& target) {
  // Several axes are usually a picture's, whose pixels lie far apart, so that a block reads less at a time.
  const std::int64_t long_row = map.reduced_axes.size() > 1 ? 3000 : 65536;
  const Instruction& total = map.program.code.back();
  if (map.program.code.size() != 2 || !map.one_per_row() || x.shape() != map.shape ||
      map.dtype() != x.dtype())
    return {};
  std::int64_t length = 1;
  for (const int axis : map.reduced_axes) length *= x.dim(axis).typical();
  const std::int64_t rows = product(x.shape()).typical() / std::max<std::int64_t>(length, 1);
  if (length < long_row || rows >= 8 * std::int64_t{target.processors}) return {};

  const int axis = map.reduced_axes.front();
  const Value wide = cast(x, total.type);
  auto inner = map.reduced_axes.begin();
  std::int64_t blocks = rows;
  do {
    blocks *= x.dim(*inner++).typical();
  } while (map.reduced_axes.end() - inner > 1 && blocks < target.processors);
  if (inner != map.reduced_axes.end() && blocks > rows) {
    const Value pieces = reduce(total.op, wide, {inner, map.reduced_axes.end()});
    return cast(reduce(total.op, pieces, {map.reduced_axes.begin(), inner}), map.dtype());
  }
  if (!x.dim(axis).is_constant()) return {};
  const std::int64_t pieces = std::gcd(x.dim(axis).value(), std::int64_t{256} * 3 * 5);
  if (pieces < 8) return {};
  Dims shape = x.shape();
  shape[axis] = x.dim(axis).value() / pieces;
  shape.insert(shape.begin() + axis, pieces);
  return cast(squeeze(reduce(total.op, reduce(total.op, reshape(wide, shape), {axis + 1}), {axis}), axis),
              map.dtype());
}

// With a depth of one there is nothing to add up, and a map can join its neighbours.
Value outer_product(const Node& node, const Values& inputs) {
  if (inputs[0].dim(-1) != 1 || inputs[0].dtype() != DType::f32 || inputs[1].is_constant()) return {};
  const Dims& shape = node.output().shape();
  return cast(broadcast_to(inputs[0], shape) * broadcast_to(inputs[1], shape), node.output().dtype());
}

void note_shared(const Uses& uses, const Node& node, const Values& inputs,
                 std::unordered_set<const Node*>& shared) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (uses.direct(node.inputs[i]).size() > 1) shared.insert(inputs[i].node);
  }
}

}  // namespace

const Node& restated(const Node& convolution) {
  const Value result = restate(*convolution.as<Conv>(), convolution.inputs[0], convolution.inputs[1],
                               [](Value) { return false; });
  return result ? *result.node : convolution;
}

void merge_shortcuts(Graph& graph) {
  const Uses uses(graph);
  std::unordered_set<const Node*> shared;  // As rewritten.
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    note_shared(uses, node, inputs, shared);
    if (node.constant || node.as<Map>() == nullptr) return {};
    const Value merged = merge_summed_convolutions(graph.add(node.op, inputs)[0],
                                                   [&](Value value) { return !shared.contains(value.node); });
    return merged ? Values{merged} : Values{};
  });
}

void prepare_graph(Graph& graph, const Target& target) {
  const Uses uses(graph);
  std::unordered_set<const Node*> shared;  // As rewritten.
  const auto has_one_reader = [&](Value value) { return !shared.contains(value.node); };
  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (node.constant) return {};
    note_shared(uses, node, inputs, shared);
    Value result;
    if (node.as<Map>() != nullptr)
      result = merge_summed_convolutions(graph.add(node.op, inputs)[0], has_one_reader);
    if (const auto* op = node.as<Conv>()) {
      result = convolve_before_doubling(*op, inputs[0], inputs[1]);
      if (!result) result = restate(*op, inputs[0], inputs[1], has_one_reader);
    }
    if (node.as<MatMul>() != nullptr) result = outer_product(node, inputs);
    if (const auto* map = node.as<Map>(); map != nullptr && map->one_per_row())
      result = split_reduction(*map, inputs[0], target);
    return result ? Values{result} : Values{};
  });
}

}  // namespace ingot::cuda
