// Mixtures of experts. The tokens are sorted by expert, and each expert multiplies only its own.
#include "frontend/onnx/ops/experts.h"

#include <functional>

#include "frontend/onnx/ops/bits.h"

namespace ingot::onnx {
namespace {

struct Routing {
  Value experts;  // [tokens, k]
  Value weights;  // The same.
};

using Expert = std::function<Value(std::int64_t number, Value tokens)>;

// The run reads back how many tokens each expert has. Its steps have nothing to do where that is none.
Value mix_experts(Value given, const Routing& routing, std::int64_t expert_count, const Expert& expert) {
  constexpr std::int64_t kMostExperts = 1024;
  if (expert_count < 1 || expert_count > kMostExperts)
    fail(Code::unsupported, "it has {} experts, but must have from 1 to {}", expert_count, kMostExperts);
  Graph& graph = given.graph();
  const Value tokens = merge_axes(given, 0, given.rank() - 1);
  const Value chosen =
      merge_axes(cast(expect_size(routing.experts, 0, tokens.dim(0), "the routed tokens"), DType::i64), 0, 2);
  const Value order = argsort(chosen, 0, false);
  const Value sorted = take(tokens, 0, order / dim_scalar(graph, routing.experts.dim(1)));

  const Value numbers = unsqueeze(iota(graph, expert_count), 1);
  const auto count_where = [](Value holds) {
    return squeeze(reduce(ScalarOp::reduce_sum, cast(holds, DType::i64), {1}), 1);
  };
  const Value starts = count_where(less(chosen, numbers));
  const Dims extents = read_dims(concat({starts, count_where(equal(chosen, numbers))}, 0), true);
  Values results;
  for (std::int64_t number = 0; number < expert_count; ++number)
    results.push_back(expert(number, slice(sorted, 0, extents[number], extents[expert_count + number])));

  const Value places = reshape(argsort(order, 0, false) - pick(starts, 0, 0), routing.experts.shape());
  const Value weighted = widen(take(concat(results, 0), 0, places)) *
                         unsqueeze(cast(routing.weights, arithmetic_type(given.dtype())), 2);
  return reshape(cast(reduce(ScalarOp::reduce_sum, weighted, {1}), given.dtype()), given.shape());
}

// One expert's product with its first, second or third matrix.
using Projection = std::function<Value(int matrix, std::int64_t number, Value x)>;

// The first weights say how many experts there are.
std::int64_t count_experts(Call& call, int weights) {
  return call.constant_size(call.input_of_rank(weights, 3).dim(0), "the number of experts");
}

// One expert's part of a tensor that has a part for each.
Value of_expert(Value all, std::int64_t number) {
  if (all.rank() == 0) fail(Code::bad_shape, "a scalar cannot have a part for each expert");
  all.graph().require(is_at_most(number + 1, all.dim(0)), "one of its inputs is for only {} experts",
                      {all.dim(0)});
  return pick(all, 0, number);
}

Value with_expert_bias(Value y, Value biases, std::int64_t number) {
  return biases ? y + cast(of_expert(biases, number), y.dtype()) : y;
}

// ONNX Runtime's experts, by the attributes that MoE and QMoE share.
class FeedForward {
 public:
  FeedForward(Call& call, bool has_third, Projection project)
      : call_(call),
        activation_(
            call.choice("activation_type", {"relu", "gelu", "silu", "identity", "relu2", "swiglu", "geglu"})),
        fusion_(call.integer("swiglu_fusion", 0)),
        swiglu_{call.real("activation_alpha", 1), call.real("activation_beta", 0),
                call.real("swiglu_limit", kInfinity)},
        has_third_(has_third),
        project_(std::move(project)) {
    for (const char* name : {"use_sparse_mixer", "swiglu_limit_after_activation"}) {
      if (call.flag(name)) fail(Code::unsupported, "'{}' is not supported", name);
    }
  }

  Value operator()(std::int64_t number, Value x) const {
    Value gate = project_(0, number, x);
    Value up = has_third_ ? project_(2, number, x) : Value();
    if (!up && activation_.ends_with("glu")) {
      // Files from before `swiglu_fusion` have the halves interleaved too.
      const Dim half = floor_div(gate.dim(1), 2);
      up = fusion_ == 2 ? slice(gate, 1, half, half) : slice(gate, 1, 1, half, 2);
      gate = slice(gate, 1, 0, half, fusion_ == 2 ? 1 : 2);
    }
    return project_(1, number,
                    activation_ == "swiglu" ? swiglu_(gate, up)
                    : up                    ? activated(gate) * up
                                            : activated(gate));
  }

 private:
  Value activated(Value x) const {
    if (activation_ == "relu") return maximum(x, 0);
    if (activation_ == "relu2") return square(maximum(x, 0));
    if (activation_ == "silu") return unary(ScalarOp::silu, x);
    return activation_ == "identity" ? x : call_.apply("Gelu", {x}, {{"approximate", "tanh"}});
  }

  Call& call_;
  std::string_view activation_;
  std::int64_t fusion_;
  Swiglu swiglu_;
  bool has_third_;
  Projection project_;
};

Value normalized_rows(Value x) { return x / reduce(ScalarOp::reduce_sum, x, {1}); }

// Without `given_weights`, the weights are the softmax of the router's scores.
Routing route(Call& call, bool normalizes, Value given_weights = {}) {
  const Value scores =
      widen(expect_size(call.input_of_rank(1, 2), 1, count_experts(call, 2), "a row of the router"));
  const Value experts =
      call.apply("TopK", {scores, dim_vector(call.graph(), {call.integer("k", 1)})}, {}, 2)[1];
  const Value weights = take_along(given_weights ? widen(given_weights) : softmax(scores, 1), 1, experts);
  return {experts, normalizes ? normalized_rows(weights) : weights};
}

Results lower_moe(Call& call) {
  const FeedForward expert(call, call.has_input(6), [&](int matrix, std::int64_t number, Value x) {
    const Value weights = of_expert(call.input_of_rank(2 + 2 * matrix, 3), number);
    return with_expert_bias(matmul(x, transpose(weights, {1, 0})), call.optional_input(3 + 2 * matrix),
                            number);
  });
  return mix_experts(call.input_of_min_rank(0, 2), route(call, call.flag("normalize_routing_weights")),
                     count_experts(call, 2), expert);
}

// Each matrix of each expert is a MatMulNBits, so its weights stay packed.
Value quantized_projection(Call& call, int matrix, std::int64_t number, Value x) {
  constexpr int kFirstZeroPoints = 11;
  const std::int64_t bits =
      call.integer(fmt::format("fc{}_expert_weight_bits", matrix + 1), call.integer("expert_weight_bits", 4));
  if (bits != 2 && bits != 4 && bits != 8)
    fail(Code::unsupported, "its weights have {} bits, but must have 2, 4 or 8", bits);
  const Value packed = of_expert(call.input_of_rank(2 + 3 * matrix, 3), number);
  const Value scales = of_expert(call.input_of_min_rank(3 + 3 * matrix, 2), number);
  const std::int64_t columns = call.constant_size(packed.dim(0), "the width of an expert");
  const std::int64_t depth = call.constant_size(x.dim(1), "the width of an expert");
  const std::int64_t given_block = call.integer("block_size", 0);
  const bool has_blocks = scales.rank() == 2 && given_block > 0;
  Value zero = call.optional_input(kFirstZeroPoints + matrix);
  if (zero) zero = of_expert(zero, number);
  // Without blocks, the zero points of neighbouring columns share a byte.
  if (zero && zero.rank() == 1)
    zero = cast(unpack_fields(zero, static_cast<int>(bits), columns), scales.dtype());
  const Value y = call.apply(
      "com.microsoft.MatMulNBits", {x, packed, scales, zero},
      {{"K", depth}, {"N", columns}, {"bits", bits}, {"block_size", has_blocks ? given_block : depth}});
  return with_expert_bias(y, call.optional_input(4 + 3 * matrix), number);
}

Results lower_quantized_moe(Call& call) {
  constexpr int kRouterWeights = 14;
  call.choice("quant_type", {"int"});
  call.ignore("accuracy_level");
  call.ignore("fc3_expert_weight_bits");
  if (call.integer("weights_prepacked", -1) == 1)
    fail(Code::unsupported, "weights that are packed for another runtime are not supported");
  const FeedForward expert(call, call.has_input(8), std::bind_front(quantized_projection, std::ref(call)));
  // ONNX Runtime takes the softmax of the chosen scores alone, whatever the attribute says.
  const bool normalizes = call.flag("normalize_routing_weights") || !call.has_input(kRouterWeights);
  return mix_experts(call.input_of_min_rank(0, 2),
                     route(call, normalizes, call.optional_input(kRouterWeights)), count_experts(call, 2),
                     expert);
}

// The tokens, their experts and their scores; the gate, up and down matrices; and their biases.
Results lower_gated_experts(Call& call) {
  const bool is_silu = call.choice("activation", {"silu", "identity"}) == "silu";
  const Swiglu swiglu = {call.real("swiglu_alpha"), call.real("swiglu_beta"), call.real("swiglu_limit")};
  const auto by_token = [&](int index) {
    return merge_axes(call.input_of_min_rank(index, 2), 0, call.input(index).rank() - 1);
  };
  return mix_experts(
      call.input_of_min_rank(0, 2), {by_token(1), by_token(2)}, count_experts(call, 3),
      [&](std::int64_t number, Value x) {
        const auto project = [&](int matrix, Value rows) {
          return with_expert_bias(matmul(rows, of_expert(call.input_of_rank(3 + matrix, 3), number)),
                                  call.optional_input(6 + matrix), number);
        };
        return project(2, is_silu ? swiglu(project(0, x), project(1, x)) : project(0, x) * project(1, x));
      });
}

}  // namespace

Value Swiglu::operator()(Value gate, Value up) const {
  if (limit != kInfinity) {
    gate = minimum(gate, limit);
    up = clamp(up, -limit, limit);
  }
  return gate * unary(ScalarOp::sigmoid, gate * alpha) * (up + beta);
}

Operators expert_operators() {
  return {
      {"com.microsoft.MoE", lower_moe, "No sparse mixer."},
      {"com.microsoft.QMoE", lower_quantized_moe,
       "Integer weights in the layout of ONNX Runtime's CPU provider. No sparse mixer."},
      {"ingot.GatedExperts", lower_gated_experts, "What TensorRT's IMoELayer becomes."},
  };
}

}  // namespace ingot::onnx
