// Operators that read or rearrange a tensor's shape.
#include <algorithm>

#include "base/limits.h"
#include "frontend/onnx/ops/idioms.h"
#include "frontend/onnx/scope.h"

namespace ingot::onnx {
namespace {

Results lower_shape(Call& call) {
  const Value x = call.input(0);
  const auto bound = [&](std::int64_t axis) {
    return static_cast<int>(std::clamp<std::int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()));
  };
  const int start = bound(call.integer("start", 0));
  return dim_vector(call.graph(), sizes_of(x, start, std::max(start, bound(call.integer("end", x.rank())))));
}

Results lower_reshape(Call& call) {
  const Value x = call.input(0);
  const Dims requested = call.dims(1);
  const bool zero_copies = !call.flag("allowzero");
  Dims shape = requested;
  Dims is_inferred(shape.size());
  // Axes that keep their size stay out of the division, so that an empty batch does not make it 0 / 0.
  Dim remaining = 1;
  Dim given = 1;
  for (int axis = 0; axis < std::max<int>(x.rank(), shape.size()); ++axis) {
    if (axis < shape.size()) {
      // A value that is computed from sizes is meant as a size, even where it turns out to be 0.
      const bool may_be_special = shape[axis].is_constant() || is_read_back(shape[axis]);
      if (may_be_special) is_inferred[axis] = is_equal(shape[axis], -1);
      if (may_be_special && zero_copies && axis < x.rank()) {
        shape[axis] = select(is_equal(shape[axis], 0), x.dim(axis), shape[axis]);
      }
      if (axis < x.rank() && shape[axis] == x.dim(axis)) continue;
      given = given * select(is_inferred[axis], 1, shape[axis]);
    }
    if (axis < x.rank()) remaining = remaining * x.dim(axis);
  }
  if (std::ranges::count(requested, Dim(-1)) > 1)
    fail(Code::bad_shape, "the shape {} has more than one -1", bracketed(requested));
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = select(is_inferred[axis], floor_div(remaining, given), shape[axis]);
    call.graph().require(is_at_most(0, shape[axis]), "a size of the new shape is {}", {shape[axis]});
    if (is_read_back(shape[axis])) shape[axis] = max(shape[axis], 0);
  }
  return reshape(x, std::move(shape));
}

Results lower_flatten(Call& call) {
  const Value x = call.input(0);
  const std::int64_t given = call.integer("axis", 1);
  const int axis = given == x.rank() ? x.rank() : normalize_axis(given, x.rank());
  return reshape(x, {product(sizes_of(x, 0, axis)), product(sizes_of(x, axis, x.rank()))});
}

Sizes axes_of(Call& call) { return call.has_input(1) ? call.constant_integers(1) : call.integers("axes"); }

Results lower_squeeze(Call& call) {
  Value x = call.input(0);
  std::vector<int> axes = normalize_axes(axes_of(call), x.rank());
  if (axes.empty()) {
    for (int axis = 0; axis < x.rank(); ++axis) {
      if (call.scope().decide(is_equal(x.dim(axis), 1), "which sizes are 1")) axes.push_back(axis);
    }
  }
  std::ranges::sort(axes, std::greater());
  for (const int axis : axes) x = squeeze(x, axis);
  return x;
}

Results lower_unsqueeze(Call& call) {
  const Value x = call.input(0);
  const Sizes given = axes_of(call);
  if (given.size() > limits::kRank)
    fail(Code::unsupported, "it adds {} axes; the limit is {}", given.size(), limits::kRank);
  std::vector<int> axes = normalize_axes(given, x.rank() + static_cast<int>(given.size()));
  std::ranges::sort(axes);
  Dims shape = x.shape();
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshape(x, std::move(shape));
}

Results lower_transpose(Call& call) {
  const Value x = call.input(0);
  std::vector<int> order = axis_range(0, x.rank());
  std::ranges::reverse(order);
  if (call.has("perm")) order = normalize_axes(call.integers("perm"), x.rank());
  return transpose(x, std::move(order));
}

Results lower_expand(Call& call) {
  const Value x = call.input(0);
  return broadcast_to(x, broadcast_shapes(call.graph(), x.shape(), call.sizes(1)));
}

Results lower_tile(Call& call) {
  const Value x = call.input(0);
  const Dims repeats = call.sizes(1);
  if (repeats.size() != x.rank())
    fail(Code::bad_shape, "{} cannot be repeated {} times", x.type(), bracketed(repeats));
  Dims spaced;
  Dims repeated;
  Dims shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (repeats[axis] != 1) {
      spaced.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    spaced.push_back(x.dim(axis));
    repeated.push_back(x.dim(axis));
    shape.push_back(repeats[axis] * x.dim(axis));
  }
  return reshape(broadcast_to(reshape(x, spaced), repeated), shape);
}

std::int64_t block_size(Call& call) {
  const std::int64_t block = call.integer("blocksize");
  if (block < 1 || block > INT32_MAX) fail(Code::bad_model, "its block size is {}", block);
  return block;
}

Results lower_depth_to_space(Call& call) {
  const Value x = call.input_of_rank(0, 4);
  const std::int64_t block = block_size(call);
  const Dim channels = floor_div(x.dim(1), block * block);
  const Value blocks = call.choice("mode", {"DCR", "CRD"}) == "DCR"
                           ? transpose(split_axis(x, 1, {block, block, channels}), {0, 3, 4, 1, 5, 2})
                           : transpose(split_axis(x, 1, {channels, block, block}), {0, 1, 4, 2, 5, 3});
  return reshape(blocks, {x.dim(0), channels, x.dim(2) * block, x.dim(3) * block});
}

Results lower_space_to_depth(Call& call) {
  const Value x = call.input_of_rank(0, 4);
  const std::int64_t block = block_size(call);
  const Value blocks =
      reshape(x, {x.dim(0), x.dim(1), floor_div(x.dim(2), block), block, floor_div(x.dim(3), block), block});
  const bool depth_last = call.choice("mode", {"DCR", "CRD"}) == "DCR";
  return merge_axes(
      depth_last ? transpose(blocks, {0, 3, 5, 1, 2, 4}) : transpose(blocks, {0, 1, 3, 5, 2, 4}), 1, 4);
}

Results lower_identity(Call& call) {
  if (!call.has_input(0)) fail(Code::bad_model, "it has no input");
  return Items{call.item(0)};
}

}  // namespace

Operators shape_operators() {
  return {
      {"DepthToSpace", lower_depth_to_space},
      {"Expand", lower_expand},
      {"Flatten", lower_flatten},
      {"Identity", lower_identity},
      {"Reshape", lower_reshape},
      {"Shape", lower_shape},
      {"Size",
       [](Call& call) -> Results { return dim_scalar(call.graph(), product(call.input(0).shape())); }},
      {"SpaceToDepth", lower_space_to_depth},
      {"Squeeze", lower_squeeze},
      {"Tile", lower_tile},
      {"Transpose", lower_transpose},
      {"Unsqueeze", lower_unsqueeze},
  };
}

}  // namespace ingot::onnx
