// With s = scale / largest and u = x * s, a norm and a product of its result are
//
//   y     = a * u       + b * s       + offset            a = factor * largest
//   y . W = a * (u . W) + b * (s . W) + offset . W        b = -mean * a
//
// So the layer that makes x stores u, which is no larger than x, and the sums for a and b. The weights stay
// as they are, so an engine still gives them back exactly.
#include <algorithm>
#include <cmath>
#include <list>
#include <unordered_map>
#include <vector>

#include "ir/build.h"
#include "ir/evaluate.h"
#include "passes/fuse/layer_parts.h"
#include "passes/fuse/optional_fusions.h"
#include "passes/match/linear_layer.h"
#include "passes/match/row_norm.h"
#include "passes/rewrite.h"

namespace ingot {
namespace {

constexpr std::int64_t kManyRows = 512;

struct DeferredNorm : RowNorm {
  const Node* node = nullptr;
  const Node* source = nullptr;  // The layer that makes x.
  std::vector<const Node*> readers;
  bool keeps_x = false;  // Others read it too.
  int part_columns = 0;
  double largest = 1;
  // Once the source is made again.
  Value scaled;
  Values sums;
};

// As in generating text: the layer's time is that of reading its weights, and a norm's step is all latency. A
// trial would mislead, since it finds the weights in the cache.
bool only_reads_weights(const Node& layer) {
  constexpr std::int64_t kMostRows = 8;
  constexpr std::int64_t kFewestWeights = 1 << 18;
  return layer.output().dim(0).typical() <= kMostRows &&
         product(layer.inputs[1].shape()).value() >= kFewestWeights;
}

// Narrow parts suit the narrow tiles of a few rows. Wide ones leave the readers less to add up.
int choose_part_columns(const Node& source) {
  const Dims& shape = source.output().shape();
  const std::int64_t most_parts = only_reads_weights(source) ? 128 : 64;
  const std::int64_t width = shape[1].value();
  int chosen = 0;
  for (const int columns : {64, 32, 16}) {
    if (width % columns != 0 || width / columns > most_parts) continue;
    chosen = columns;
    if (shape[0].typical() >= kManyRows) break;
  }
  return chosen;
}

// Nothing if most scales are so far below it that u would be too small for f16.
std::optional<double> largest_scale(Value scale) {
  constexpr double kWidestRatio = 64;
  const std::vector<double> values = evaluate_constant(scale).reals();
  double largest = 0;
  for (const double value : values) largest = std::max(largest, std::abs(value));
  const auto is_near = [&](double value) { return kWidestRatio * std::abs(value) >= largest; };
  const bool are_most_near = 2 * std::ranges::count_if(values, is_near) >= std::ssize(values);
  return std::isnormal(largest) && are_most_near ? std::optional(largest) : std::nullopt;
}

bool is_only_reshaped(Value value) {
  return std::ranges::all_of(ViewChain(value).views,
                             [](const Node* view) { return view->as<Reshape>() != nullptr; });
}

std::optional<DeferredNorm> find_norm(const Node& node, const Uses& uses, const FusionRules& rules) {
  const std::optional<RowNorm> found = match_row_norm(node);
  if (!found || !is_only_reshaped(found->x)) return std::nullopt;
  const Value x = ViewChain(found->x).root;
  // A mean and an offset must be multiplied by the weights while building.
  const auto can_read_norm = [&](const Node& layer) {
    return rules.fuses_rows(layer) &&
           (anchor_as<MatMul>(layer) != nullptr || (!found->mean && !found->offset));
  };
  const bool is_fed_by_layer = rules.fuses_rows(*x.node) && x.dim(1) == node.output().dim(-1);
  if (!is_fed_by_layer || x.dtype() != node.output().dtype()) return std::nullopt;
  if (const auto* fused = x.node->as<Fused>(); fused != nullptr && fused->pairs_columns) return std::nullopt;

  DeferredNorm norm{*found, &node, x.node};
  for (const Use& use : uses.through_views(node.output())) {
    const bool is_layer = use.node != nullptr && can_read_norm(*use.node);
    if (!is_layer || use.value.shape() != x.shape() || !is_only_reshaped(use.value)) return std::nullopt;
    norm.readers.push_back(use.node);
  }
  norm.keeps_x = uses.sole_reader(x) != &node;
  norm.part_columns = choose_part_columns(*x.node);
  const std::optional<double> largest = norm.scale ? largest_scale(norm.scale) : 1;
  if (norm.part_columns == 0 || !largest) return std::nullopt;
  norm.largest = *largest;
  if (norm.scale) norm.scale = norm.scale / norm.largest;
  return norm;
}

FusionOffer offer_of(const DeferredNorm& norm) {
  // A second store costs about what the norm's own step does, and a short step hides behind its neighbours.
  const bool is_likely_gain =
      !(norm.keeps_x && norm.scale) && norm.source->output().dim(0).typical() >= kManyRows;
  FusionOffer offer{fmt::format("norm {}", norm.source->output().type()),
                    is_likely_gain,
                    {norm.node, norm.source},
                    only_reads_weights(*norm.source)};
  for (const Node* reader : norm.readers) {
    offer.kind += fmt::format(" {}", reader->output().dim(1));
    offer.nodes.push_back(reader);
  }
  return offer;
}

// Its row values are a and, if there is a mean, b.
Region prologue_of(const DeferredNorm& norm) {
  Region prologue(norm.statistics, std::vector<Store>());
  Program& program = prologue.program;
  const int a =
      program.append({ScalarOp::mul,
                      DType::f32,
                      {norm.factor, program.append(Instruction::literal(DType::f32, norm.largest))}});
  prologue.stores.push_back({a, DType::f32, true});
  if (norm.mean) {
    const int b = program.append(
        {ScalarOp::mul, DType::f32, {program.append({ScalarOp::neg, DType::f32, {*norm.mean}}), a}});
    prologue.stores.push_back({b, DType::f32, true});
  }
  prologue.reduced_axes = {1};
  return prologue;
}

// Writes a layer again that reads a norm, feeds one, or both.
class LayerWriter {
 public:
  LayerWriter(const Node& node, const Values& inputs) : node_(node), layer_(node, inputs) {}

  Value write(const DeferredNorm* read, DeferredNorm* fed) {
    if (read != nullptr) {
      layer_.op.prologue = prologue_of(*read);
      layer_.prologue_inputs = read->sums;
    }
    const int x = layer_.splice_epilogue(
        builder_, [&](int index) { return read != nullptr ? corrected(*read, index) : std::nullopt; });
    if (fed == nullptr) return layer_.emit(builder_.finish(x), layer_.op.epilogue.stores)[0];

    inherit_origins(*fed->node);
    std::vector<int> results;
    if (fed->keeps_x || !fed->scale) results.push_back(x);
    if (fed->scale) results.push_back(apply(ScalarOp::mul, {x, by_column(fed->scale)}));
    const size_t tensors = results.size();
    results.push_back(apply(ScalarOp::reduce_sum, {apply(ScalarOp::mul, {x, x})}));
    if (fed->mean) results.push_back(apply(ScalarOp::reduce_sum, {x}));

    std::vector<Store> stores(tensors, layer_.op.epilogue.stores[0]);
    stores.resize(results.size(), {.dtype = DType::f32, .one_per_row = true});
    layer_.op.part_columns = fed->part_columns;
    const Values made = layer_.emit(builder_.finish(results), stores);
    fed->scaled = made[tensors - 1];
    fed->sums.assign(made.begin() + static_cast<std::ptrdiff_t>(tensors), made.end());
    return made[0];
  }

 private:
  int apply(ScalarOp op, std::vector<int> arguments) {
    return builder_.add({op, DType::f32, std::move(arguments)});
  }
  int by_column(Value values) { return builder_.load(broadcast_to(values, node_.output().shape())); }

  bool is_norm(const DeferredNorm& norm, int input) const {
    return ViewChain(node_.inputs[input]).root.node == norm.node;
  }

  // a * value + b * scale + offset
  int normed(const DeferredNorm& norm, int value, Value scale, Value offset) {
    const auto row_value = [&](int number) {
      return builder_.add({.op = ScalarOp::row_value, .input = number});
    };
    std::optional<int> shift;
    if (norm.mean) shift = scale ? apply(ScalarOp::mul, {row_value(1), by_column(scale)}) : row_value(1);
    if (offset) shift = shift ? apply(ScalarOp::add, {*shift, by_column(offset)}) : by_column(offset);
    const int product = apply(ScalarOp::mul, {row_value(0), value});
    return shift ? apply(ScalarOp::add, {product, *shift}) : product;
  }

  // A row times the weights of one accumulator.
  Value through_weights(Value row, int accumulator) const {
    const Dim columns = node_.output().dim(1);
    const Value all = matmul(row, cast(layer_.weights, DType::f32));
    return slice(all, 0, columns * accumulator, columns);
  }

  int normed_sum(const DeferredNorm& norm, int accumulator, Value bias) {
    Value scale;
    if (norm.mean) {
      scale = through_weights(
          norm.scale ? norm.scale : full(*node_.graph, {layer_.weights.dim(0)}, DType::f32, 1), accumulator);
    }
    Value offset = norm.offset ? through_weights(norm.offset, accumulator) : Value();
    if (bias) offset = offset ? offset + cast(bias, DType::f32) : bias;
    const int sum = builder_.add({.op = ScalarOp::accumulator, .input = accumulator});
    return normed(norm, sum, scale, offset);
  }

  // What stands for an instruction of the epilogue, now that u has taken the place of y.
  std::optional<int> corrected(const DeferredNorm& norm, int index) {
    const Program& program = layer_.op.epilogue.program;
    const Instruction& at = program.code[index];
    if (at.op == ScalarOp::load && is_norm(norm, layer_.op.anchor_inputs + at.input))
      return normed(norm, builder_.load(layer_.epilogue_inputs[at.input]), norm.scale, norm.offset);
    if (!is_norm(norm, 0)) return std::nullopt;
    if (at.op == ScalarOp::accumulator) return normed_sum(norm, at.input, {});
    // A bias joins the offset.
    for (const int accumulator : {0, 1}) {
      const std::optional<Program::Addend> addend = program.loaded_addend(accumulator);
      if (!addend || addend->addition != index) continue;
      const Value bias = as_repeated_row(layer_.epilogue_inputs[program.code[addend->load].input]);
      if (bias) return normed_sum(norm, accumulator, bias);
    }
    return std::nullopt;
  }

  const Node& node_;
  LayerParts layer_;
  RegionBuilder builder_;
};

}  // namespace

void defer_norms(Graph& graph, const FusionRules& rules) {
  const Uses uses(graph);
  std::list<DeferredNorm> norms;
  // A layer has one prologue, and takes the sums for one norm.
  std::unordered_map<const Node*, DeferredNorm*> by_node;
  std::unordered_map<const Node*, DeferredNorm*> by_source;
  std::unordered_map<const Node*, DeferredNorm*> by_reader;
  for (const Node* node : graph.nodes()) {
    const std::optional<DeferredNorm> found = find_norm(*node, uses, rules);
    const auto is_taken = [&](const Node* reader) { return by_reader.contains(reader); };
    if (!found || by_source.contains(found->source) || std::ranges::any_of(found->readers, is_taken))
      continue;
    if (!rules.accepts(offer_of(*found))) continue;
    DeferredNorm* norm = &norms.emplace_back(*found);
    by_node[node] = by_source[norm->source] = norm;
    for (const Node* reader : norm->readers) by_reader[reader] = norm;
  }
  if (norms.empty()) return;

  rewrite(graph, [&](const Node& node, const Values& inputs) -> Values {
    if (const DeferredNorm* norm = by_node[&node]) return {reshape(norm->scaled, node.output().shape())};
    if (by_reader[&node] == nullptr && by_source[&node] == nullptr) return {};
    return {LayerWriter(node, inputs).write(by_reader[&node], by_source[&node])};
  });
}

}  // namespace ingot
