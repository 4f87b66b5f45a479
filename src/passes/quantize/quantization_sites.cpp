#include "passes/quantize/quantization_sites.h"

#include <algorithm>
#include <unordered_set>

#include "base/dtype.h"
#include "base/error.h"
#include "ir/ops/error_feedback.h"
#include "passes/match/patterns.h"
#include "passes/quantize/codes.h"
#include "passes/quantize/quantization.h"

namespace ingot {
namespace {

bool keeps_channels_apart(const Node& node) {
  const auto is_computed = [](Value part) {
    return !ViewChain(part).root.is_constant() && part.dim(1).is_constant();
  };
  if (const auto* joined = node.as<Concat>())
    return joined->axis == 1 && std::ranges::all_of(node.inputs, is_computed);
  if (const auto* cut = node.as<Slice>())
    return (cut->axis > 1 || (cut->axis == 1 && !cut->varies())) && is_computed(node.inputs[0]);
  return is_max_pool(node);
}

// The convolution whose epilogue would compute the value, if there is one.
const Node* convolution_behind(Value value, const Uses& uses) {
  if (uses.direct(value).size() != 1) return nullptr;
  if (producer<Conv>(value) != nullptr) return value.node;
  if (producer<Map>(value) == nullptr) return nullptr;
  Values varying = value.node->inputs;
  std::erase_if(varying, [](Value input) { return ViewChain(input).root.is_constant(); });
  return varying.size() == 1 && varying[0].shape() == value.shape() ? convolution_behind(varying[0], uses)
                                                                    : nullptr;
}

}  // namespace

std::span<const std::int8_t> covariance_of(const Site& site,
                                           const std::map<std::string, TensorRange>& ranges) {
  const auto found = ranges.find(site.name);
  if (found == ranges.end()) return {};
  const std::vector<std::int8_t>& bytes = found->second.covariance;
  if (!bytes.empty() && !CovarianceFormat::fits(std::ssize(bytes), site.value.dim(1).value())) {
    fail(Code::bad_argument, "the range of '{}' is not that of a tensor of {} channels; calibrate again",
         site.name, site.value.dim(1));
  }
  return bytes;
}

Sites::Sites(const Graph& graph) {
  for (const auto& [name, value] : graph.tensors) names_.emplace(rearranged_from(value), name);
  const Uses uses(graph);
  const std::vector<int> depths = depths_of(graph);
  for (const Node* node : graph.nodes()) {
    if (node->op->region() != nullptr) find_shortcut(*node, uses, depths);
    if (!is_layer(*node) || arithmetic_type(node->types[0].dtype) != DType::f32 || as_coded(node->inputs[1]))
      continue;
    layers_.push_back(node);
    const Value input = node->inputs[0];
    if (const auto* conv = node->as<Conv>())
      add_picture(input, conv->window.pads() && (conv->groups == 1 || node->inputs[1].dim(1) != 1));
    if (!is_derived(input)) add(input).layers.push_back(node);
  }
}

const Site* Sites::find(Value value) const {
  const auto found = index_.find(value);
  return found != index_.end() ? &sites_[found->second] : nullptr;
}

std::vector<const Site*> Sites::behind(Value value) const {
  std::vector<const Site*> found;
  std::unordered_set<Value> seen{value};
  for (Values pending{value}; !pending.empty();) {
    const Value next = pending.back();
    pending.pop_back();
    if (!is_derived(next)) {
      found.push_back(find(next));
      continue;
    }
    for (const Value source : derived_.at(next)) {
      if (seen.insert(source).second) pending.push_back(source);
    }
  }
  return found;
}

Site& Sites::add(Value value) {
  const auto [found, is_new] = index_.emplace(value, sites_.size());
  if (!is_new) return sites_[found->second];
  const auto named = names_.find(rearranged_from(value));
  std::string name = named != names_.end() ? named->second : "";
  // Another arrangement of the same elements has other channels.
  if (const int earlier = name.empty() ? 0 : times_named_[named->first]++; earlier > 0)
    name += fmt::format("#{}", earlier);
  return sites_.emplace_back(Site{std::move(name), value});
}

void Sites::add_picture(Value value, bool has_plain_zero) {
  if (is_derived(value)) return;
  if (find(value) != nullptr || !keeps_channels_apart(*value.node)) {
    Site& site = add(value);
    site.is_picture = true;
    site.has_plain_zero = site.has_plain_zero || has_plain_zero;
    return;
  }
  derived_[value] = value.node->inputs;
  for (const Value source : value.node->inputs) add_picture(source, true);
}

void Sites::find_shortcut(const Node& sum, const Uses& uses, const std::vector<int>& depths) {
  const std::optional<Values> terms = match(sum.output(), ScalarOp::add);
  if (!terms) return;
  const Node* first = convolution_behind((*terms)[0], uses);
  const Node* second = convolution_behind((*terms)[1], uses);
  if (first == nullptr || second == nullptr) return;
  if (std::ranges::count(layers_, first) == 0 || std::ranges::count(layers_, second) == 0) return;
  // The sum goes to the epilogue of the deeper.
  const bool is_first = depths[first->id] < depths[second->id];
  shortcuts_.push_back({(*terms)[is_first ? 0 : 1], is_first ? first : second});
  add(shortcuts_.back().value);
}

}  // namespace ingot
