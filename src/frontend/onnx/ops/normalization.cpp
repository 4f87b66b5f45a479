// Normalisations. Their statistics are in f32 or wider, whatever the model's type.
#include <algorithm>

#include "frontend/onnx/ops/idioms.h"
#include "ir/evaluate.h"
#include "ir/ops/group_moments.h"
#include "ir/ops/views.h"

namespace ingot::onnx {
namespace {

struct Normalized {
  Value values;
  Value mean;
  Value inverse_deviation;
};

Normalized normalize(Value x, const std::vector<int>& axes, double epsilon, bool centred = true) {
  x = widen(x);
  const Value centre = centred ? mean(x, axes) : Value();
  const Value deviation = centred ? x - centre : x;
  const Value inverse = 1 / unary(ScalarOp::sqrt, mean(square(deviation), axes) + epsilon);
  return {deviation * inverse, centre, inverse};
}

// Either of `scale` and `bias` may be null.
Value affine(Value x, Value scale, Value bias) {
  if (scale) x = x * cast(scale, x.dtype());
  return bias ? x + cast(bias, x.dtype()) : x;
}

Value per_channel(Call& call, int input, Value x) {
  return cast(align_at(call.input(input), std::min(1, x.rank() - 1), x.rank()), arithmetic_type(x.dtype()));
}

Normalized normalize_trailing(Call& call, Value x, bool centred) {
  return normalize(x, axis_range(call.axis(x.rank(), -1), x.rank()), call.real("epsilon", 1e-5), centred);
}

Results lower_layer_norm(Call& call) {
  const Value x = call.input(0);
  const DType stash = call.dtype("stash_type", DType::f32);
  const Normalized norm = normalize_trailing(call, x, true);
  const Value y = affine(norm.values, call.input(1), call.optional_input(2));
  return {cast(y, x.dtype()), cast(norm.mean, stash), cast(norm.inverse_deviation, stash)};
}

Results lower_rms_norm(Call& call) {
  const DType stash = call.dtype("stash_type", DType::f32);
  const Normalized norm = normalize_trailing(call, call.input(0), false);
  return {cast(affine(norm.values, call.input(1), {}), call.input(1).dtype()),
          cast(norm.inverse_deviation, stash)};
}

Results lower_batch_norm(Call& call) {
  const Value x = call.input_of_min_rank(0, 1);
  const double epsilon = call.real("epsilon", 1e-5);
  const double momentum = call.real("momentum", 0.9);
  // Where "spatial" is 0, the parameters have more axes, which says as much.
  call.ignore("spatial");
  call.ignore("is_test");
  const auto apply = [&](Value centre, Value variance) {
    const Value gain = per_channel(call, 1, x) / unary(ScalarOp::sqrt, variance + epsilon);
    return cast(widen(x) * gain + (per_channel(call, 2, x) - centre * gain), x.dtype());
  };
  if (!call.flag("training_mode")) return apply(per_channel(call, 3, x), per_channel(call, 4, x));

  std::vector<int> axes = axis_range(0, x.rank());
  std::erase(axes, 1);
  const Value centre = mean(widen(x), axes);
  const Value variance = mean(square(widen(x) - centre), axes);
  const auto running = [&](int input, Value current) {
    const Value blended = per_channel(call, input, x) * momentum + current * (1 - momentum);
    return cast(reshape(blended, call.input(input).shape()), call.input(input).dtype());
  };
  return {apply(centre, variance), running(3, centre), running(4, variance)};
}

// A parameter for each channel, or for each group, as one for each channel. Exporters fill some with one
// number.
Value by_channel(Value parameter, Value x) {
  const Dim count = product(parameter.shape());
  if (parameter.is_constant() && count != 0) {
    const std::vector<double> all = evaluate_constant(parameter).reals();
    if (std::ranges::count(all, all[0]) == std::ssize(all) && (all[0] == 0 || all[0] == 1))
      return scalar(x.graph(), parameter.dtype(), all[0]);
  }
  const Value repeated = repeat_each(reshape(parameter, {count}), 0, floor_div(x.dim(1), count));
  return align_at(expect_size(repeated, 0, x.dim(1), "a parameter of the norm"), 1, x.rank());
}

Value group_norm(Value x, const Dim& groups, Value scale, Value bias, double epsilon) {
  x.graph().require(is_multiple(x.dim(1), groups), "{} channels do not divide into {} groups",
                    {x.dim(1), groups});
  Value y;
  if (x.rank() > 2 && is_float(x.dtype()) && x.dtype() != DType::f64 && groups.is_constant() &&
      groups.value() > 0) {
    const Values moments = x.graph().add(std::make_shared<GroupMoments>(groups.value(), epsilon), {x});
    y = (widen(x) - moments[0]) * moments[1];
  } else {
    const Value grouped = split_axis(x, 1, {groups, floor_div(x.dim(1), groups)});
    y = reshape(normalize(grouped, axis_range(2, grouped.rank()), epsilon).values, x.shape());
  }
  return cast(affine(y, by_channel(scale, x), by_channel(bias, x)), x.dtype());
}

// Exporters write a group norm as an instance norm of a reshaped tensor, which would have to be copied.
Value before_grouping(Value x) {
  if (producer<Reshape>(x) == nullptr) return x;
  const Value source = x.node->inputs[0];
  const bool regroups = source.rank() > 2 && source.dim(0) == x.dim(0) && source.dim(1).is_constant() &&
                        x.dim(1).is_constant() && provably(is_multiple(source.dim(1), x.dim(1)));
  return regroups ? source : x;
}

Results lower_instance_norm(Call& call) {
  const Value x = call.input_of_min_rank(0, 3);
  const Value y =
      group_norm(before_grouping(x), x.dim(1), call.input(1), call.input(2), call.real("epsilon", 1e-5));
  return reshape(y, x.shape());
}

Results lower_group_norm(Call& call) {
  call.ignore("stash_type");
  return group_norm(call.input_of_min_rank(0, 2), call.integer("num_groups"), call.input(1), call.input(2),
                    call.real("epsilon", 1e-5));
}

Results lower_microsoft_group_norm(Call& call) {
  const int channel_axis = call.flag("channels_last", true) ? 3 : 1;
  const Value x = move_axis(call.input_of_rank(0, 4), channel_axis, 1);
  const Value y =
      group_norm(x, call.integer("groups"), call.input(1), call.input(2), call.real("epsilon", 1e-5));
  return move_axis(call.flag("activation") ? unary(ScalarOp::silu, y) : y, 1, channel_axis);
}

Results lower_mean_variance_norm(Call& call) {
  const Value x = widen(call.input(0));
  std::vector<int> axes = normalize_axes(call.has("axes") ? call.integers("axes") : Sizes{0, 2, 3}, x.rank());
  if (axes.empty()) axes = axis_range(0, x.rank());
  const Value deviation = x - mean(x, axes);
  const Value spread = unary(ScalarOp::sqrt, mean(square(deviation), axes));
  return cast(deviation / (spread + call.real("epsilon", 1e-9)), call.input(0).dtype());
}

Results lower_lp_normalization(Call& call) {
  const Value x = widen(call.input(0));
  const std::vector<int> axes = {call.axis(x.rank(), -1)};
  const std::int64_t p = call.integer("p", 2);
  if (p != 1 && p != 2) fail(Code::bad_model, "'p' is {}, but must be 1 or 2", p);
  const Value norm = p == 1 ? reduce(ScalarOp::reduce_sum, unary(ScalarOp::abs, x), axes)
                            : unary(ScalarOp::sqrt, reduce(ScalarOp::reduce_sum, square(x), axes));
  return cast(where(equal(norm, 0), 0, x / norm), call.input(0).dtype());
}

Results lower_lrn(Call& call) {
  const Value x = widen(call.input_of_min_rank(0, 2));
  const std::int64_t size = call.integer("size");
  if (size < 1 || size > 1024) fail(Code::unsupported, "'size' is {}, but must be from 1 to 1024", size);
  Value sum = square(x);
  for (std::int64_t offset = -(size - 1) / 2; offset <= size / 2; ++offset) {
    if (offset != 0) sum = sum + square(pad_axis(x, 1, -offset, offset));
  }
  const Value base = call.real("bias", 1) + sum * (call.real("alpha", 1e-4) / static_cast<double>(size));
  return cast(x * binary(ScalarOp::pow, base, scalar_like(x, -call.real("beta", 0.75))),
              call.input(0).dtype());
}

template <bool centred>
Results lower_skip_norm(Call& call) {
  const int bias_input = centred ? 4 : 3;
  const DType dtype = call.input(0).dtype();
  const Value sum = affine(widen(call.input(0)) + widen(call.input(1)), {}, call.optional_input(bias_input));
  const Normalized norm = normalize(sum, {sum.rank() - 1}, call.real("epsilon", 1e-12), centred);
  const Value y = affine(norm.values, call.input(2), centred ? call.optional_input(3) : Value());
  const Value centre =
      centred ? norm.mean : full(call.graph(), norm.inverse_deviation.shape(), DType::f32, 0);
  return {cast(y, dtype), centre, norm.inverse_deviation, cast(sum, dtype)};
}

Results lower_embed_layer_norm(Call& call) {
  Graph& graph = call.graph();
  const Value ids = call.input_of_rank(0, 2);
  const DType dtype = call.input(2).dtype();
  const auto rows = [&](int table, Value indices) {
    return widen(look_up(call.input_of_rank(table, 2), indices));
  };
  Value sum = rows(2, ids) + rows(3, call.has_input(8) ? call.input(8) : positions(graph, ids.dim(1)));
  if (call.has_input(1)) sum = sum + rows(4, call.input(1));
  const Value y =
      affine(normalize(sum, {2}, call.real("epsilon", 1e-12)).values, call.input(5), call.input(6));
  call.ignore("mask_index_type");
  const Value lengths =
      call.has_input(7)
          ? squeeze(reduce(ScalarOp::reduce_sum, cast(equal(call.input_of_rank(7, 2), 1), DType::i32), {1}),
                    1)
          : full(graph, {ids.dim(0)}, DType::i32, 0);
  return {cast(y, dtype), lengths, cast(sum, dtype)};
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", lower_batch_norm},
      {"GroupNormalization", lower_group_norm},
      {"InstanceNormalization", lower_instance_norm},
      {"LRN", lower_lrn},
      {"LayerNormalization", lower_layer_norm},
      {"LpNormalization", lower_lp_normalization},
      {"MeanVarianceNormalization", lower_mean_variance_norm},
      {"RMSNormalization", lower_rms_norm},
      {"SimplifiedLayerNormalization", lower_rms_norm, "ONNX Runtime's name for RMSNormalization."},
      {"com.microsoft.EmbedLayerNormalization", lower_embed_layer_norm},
      {"com.microsoft.GroupNorm", lower_microsoft_group_norm},
      {"com.microsoft.SkipLayerNormalization", lower_skip_norm<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", lower_skip_norm<false>},
  };
}

}  // namespace ingot::onnx
