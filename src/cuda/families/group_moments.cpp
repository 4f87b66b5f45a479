// The statistics of a group norm in one pass over the tensor, as two regions. The first sums pieces of each
// channel's pixels, so that the whole GPU takes part; the second combines a group's pieces.

#include "ir/ops/group_moments.h"

#include <algorithm>
#include <numeric>

#include "base/dtype.h"
#include "cuda/families/family.h"

namespace ingot::cuda {
namespace {

std::optional<Dim> pixel_stride(const Layout& layout) {
  AxisOrder spatial(layout.rank() - 2);
  std::iota(spatial.begin(), spatial.end(), 2);
  return layout.merged_stride(spatial);
}

// How each channel's pixels are cut. Only the last piece may be shorter.
struct Pieces {
  Dim pixels;
  Dim count;
  Dim length;

  explicit Pieces(const Dims& shape) : pixels(product(std::span(shape).subspan(2))) {
    constexpr std::int64_t kShortest = 64;
    constexpr std::int64_t kMost = 256;
    const std::int64_t wanted = std::clamp<std::int64_t>(pixels.typical() / kShortest, 1, kMost);
    // Equal pieces need no index.
    std::int64_t divisor = wanted;
    while (pixels.is_constant() && pixels.value() % divisor != 0) --divisor;
    count = 2 * divisor > wanted ? divisor : wanted;
    length = ceil_div(pixels, count);
  }

  bool are_equal() const { return count * length == pixels; }
};

// A program in f32, with i32 for positions.
class Arithmetic {
 public:
  int load(int input, DType type = DType::f32, std::vector<int> indices = {}) {
    return program.append({ScalarOp::load, type, std::move(indices), input});
  }
  int number(double value) { return program.append(Instruction::literal(DType::f32, value)); }
  int size(const Dim& value, DType type) {
    return program.append(
        {ScalarOp::cast, type, {program.append({.op = ScalarOp::size, .type = DType::i64, .size = value})}});
  }
  int operator()(ScalarOp op, std::vector<int> args, DType type = DType::f32) {
    return program.append({op, type, std::move(args)});
  }

  Program program;
};

// The position of each piece's first pixel, and of each pixel, as an operand of that shape.
Operand positions(const Dims& shape, Dims strides) {
  return {.dtype = DType::i64, .layout = {shape, std::move(strides)}, .is_iota = true};
}

// Each piece's mean, and the sum of its squared distances from that: [batch, pieces, channels]. The sums are
// taken from the piece's first element, so that a large mean cancels nothing.
void emit_piece_sums(const Emitter& emitter, const Operand& x, const Pieces& pieces,
                     std::span<const Operand> sums) {
  const Dims shape{x.layout.shape[0], pieces.count, x.layout.shape[1], pieces.length};
  const Dim stride = *pixel_stride(x.layout);
  const auto view = [&](Dims sizes, Dims strides) {
    Operand operand = x;
    for (size_t axis = 0; axis < sizes.size(); ++axis) strides[axis] = sizes[axis] == 1 ? 0 : strides[axis];
    operand.layout = {std::move(sizes), std::move(strides), x.layout.offset};
    return operand;
  };
  const Dim& image = x.layout.strides[0];
  const Dim& channel = x.layout.strides[1];

  using enum ScalarOp;
  Arithmetic f;
  std::vector<Operand> inputs;
  int origin = 0;
  int distance = 0;
  int count = 0;
  if (pieces.are_equal()) {
    inputs = {view(shape, {image, stride * pieces.length, channel, stride}),
              view(shape, {image, stride * pieces.length, channel, 0})};
    origin = f.load(1);
    distance = f(sub, {f.load(0), origin});
    count = f.size(pieces.length, DType::f32);
  } else {
    Dims table = shape;
    table.push_back(pieces.pixels);
    inputs = {view(table, {image, 0, channel, 0, stride}), positions(shape, {0, pieces.length, 0, 1}),
              positions(shape, {0, pieces.length, 0, 0})};
    const int position = f.load(1, DType::i64);
    const int first = f.load(2, DType::i64);
    const int end = f.size(pieces.pixels, DType::i64);
    origin = f.load(0, DType::f32, {first});
    distance = f(select, {f(less, {position, end}, DType::boolean),
                          f(sub, {f.load(0, DType::f32, {position}), origin}), f.number(0)});
    count = f(max, {f(min, {f(cast, {f(sub, {end, first}, DType::i64)}), f.size(pieces.length, DType::f32)}),
                    f.number(1)});
  }
  const int total = f(reduce_sum, {distance});
  const int squares = f(reduce_sum, {f(mul, {distance, distance})});
  const int shift = f(div, {total, count});
  const int centre = f(add, {origin, shift});
  const int spread = f(max, {f(sub, {squares, f(mul, {shift, total})}), f.number(0)});

  Map map(shape, Region(f.program, {{centre, DType::f32, true}, {spread, DType::f32, true}}));
  map.reduced_axes = {3};
  emit_region(emitter, map, inputs, sums);
}

// Each channel combines its whole group, which costs less than another step would.
void emit_group_totals(const Emitter& emitter, const Task& task, const Pieces& pieces,
                       std::span<const Operand> sums) {
  const GroupMoments& op = *task.as<GroupMoments>();
  const Dim& channels = task.inputs[0].layout.shape[1];
  const Dim members = floor_div(channels, op.groups);
  const Dims shape{task.inputs[0].layout.shape[0], op.groups, members, pieces.count, members};
  std::vector<Operand> inputs(sums.begin(), sums.end());
  for (Operand& input : inputs) {
    const Layout grouped = Layout::dense({shape[0], pieces.count, op.groups, 1, members});
    input.layout = grouped.transposed(AxisOrder{0, 2, 3, 1, 4}).broadcast_to(shape);
  }
  inputs.push_back(positions(shape, {0, 0, 0, pieces.length, 0}));
  std::vector<Operand> outputs = task.outputs;
  for (Operand& output : outputs)
    output.layout = output.layout.reshaped({shape[0], op.groups, members, 1, 1}).value();

  using enum ScalarOp;
  Arithmetic f;
  const int left = f(cast, {f(sub, {f.size(pieces.pixels, DType::i64), f.load(2, DType::i64)}, DType::i64)});
  const int count = f(max, {f(min, {left, f.size(pieces.length, DType::f32)}), f.number(0)});
  const int all = f.size(pieces.pixels * members, DType::f32);
  const int piece_mean = f.load(0);
  const int centre = f(div, {f(reduce_sum, {f(mul, {piece_mean, count})}), all});
  const int offset = f(sub, {piece_mean, centre});
  const int spread = f(reduce_sum, {f(add, {f.load(1), f(mul, {f(mul, {offset, count}), offset})})});
  const int inverse = f(div, {f.number(1), f(sqrt, {f(add, {f(div, {spread, all}), f.number(op.epsilon)})})});

  Map map(shape, Region(f.program, {{centre, DType::f32, true}, {inverse, DType::f32, true}}));
  map.reduced_axes = {3, 4};
  emit_region(emitter, map, inputs, outputs);
}

void emit_group_moments(const Emitter& emitter, const Task& task) {
  const Operand& x = task.inputs[0];
  const Pieces pieces(x.layout.shape);
  const Dims shape{x.layout.shape[0], pieces.count, x.layout.shape[1], 1};
  const Operand sums[] = {emitter.block.scratch_tensor(DType::f32, shape),
                          emitter.block.scratch_tensor(DType::f32, shape)};
  emit_piece_sums(emitter, x, pieces, sums);
  emit_group_totals(emitter, task, pieces, sums);
}

// An instance norm of short rows is a single region with what follows it.
bool accepts_group_moments(const Node& node, const Setting& /*setting*/) {
  constexpr std::int64_t kShortRow = 1024;
  const auto* op = node.as<GroupMoments>();
  if (op == nullptr) return false;
  const Dims& shape = node.inputs[0].shape();
  return shape[1] != op->groups || product(std::span(shape).subspan(2)).typical() > kShortRow;
}

bool has_merged_pixels(const Node& /*node*/, int /*index*/, const Operand& operand) {
  return pixel_stride(operand.layout).has_value();
}

bool is_dense_by_channel(const Node& /*node*/, int /*index*/, const Operand& operand) {
  return operand.layout.is_dense();
}

}  // namespace

extern const Family kGroupMomentsFamily{{.can_read = has_merged_pixels, .can_write = is_dense_by_channel},
                                        accepts_group_moments,
                                        emit_group_moments};

}  // namespace ingot::cuda
