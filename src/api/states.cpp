#include "api/states.h"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "base/error.h"

namespace ingot::api {
namespace {

// How exporters name an output and the input that it comes back as. A star stands for the same text in both.
constexpr std::pair<std::string_view, std::string_view> kStateNames[] = {
    {"present*", "past_key_values*"},
    {"present*", "past*"},
    {"*_present", "*_past"},
    {"new_*", "*"},
    {"next_*", "*"},
    {"next_*", "prev_*"},
    {"updated_*", "*"},
    {"out_*", "in_*"},
    {"out_*", "*"},
    {"*_new", "*"},
    {"*_next", "*"},
    {"*_out", "*_in"},
    {"*_out", "*"},
    {"*N", "*"},
    {"*n", "*0"},
    {"*n", "*"},
    {"r*o", "r*i"},
};

std::optional<std::string> renamed(std::string_view name, std::string_view from, std::string_view to) {
  const std::string_view before = from.substr(0, from.find('*'));
  const std::string_view after = from.substr(before.size() + 1);
  if (name.size() < before.size() + after.size() || !name.starts_with(before) || !name.ends_with(after))
    return std::nullopt;
  const std::string_view stem = name.substr(before.size(), name.size() - before.size() - after.size());
  return std::string(to).replace(to.find('*'), 1, stem);
}

const TensorInfo* named(const std::vector<TensorInfo>& tensors, const std::string& name) {
  const auto found = std::ranges::find(tensors, name, &TensorInfo::name);
  return found == tensors.end() ? nullptr : &*found;
}

std::string names_in(const std::vector<TensorInfo>& tensors) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const TensorInfo& tensor : tensors) names.push_back("'" + tensor.name + "'");
  return join(names);
}

std::map<std::string, std::string> paired_by_name(const std::vector<TensorInfo>& inputs,
                                                  const std::vector<TensorInfo>& outputs) {
  std::map<std::string, std::string> pairs;
  std::set<std::string> taken;
  for (const auto& [from, to] : kStateNames) {
    for (const TensorInfo& output : outputs) {
      const std::optional<std::string> input = renamed(output.name, from, to);
      if (input && named(inputs, *input) != nullptr && !pairs.contains(output.name) &&
          taken.insert(*input).second)
        pairs[output.name] = *input;
    }
  }
  if (pairs.empty()) {
    fail(Code::bad_argument,
         "no output of the model ({}) is named after an input ({}); give each state as OUTPUT=INPUT",
         names_in(outputs), names_in(inputs));
  }
  return pairs;
}

bool is_hinted(const Options& built, const TensorInfo& input, std::size_t axis) {
  return std::ranges::any_of(built.profiles, [&](const Profile& profile) {
    return profile.contains(input.name) || profile.contains(input.axes[axis]);
  });
}

std::optional<StateAxis> shared_axis(const std::string& size, const std::vector<TensorInfo>& fed) {
  for (const TensorInfo& input : fed) {
    const auto found = std::ranges::find(input.axes, size);
    if (found == input.axes.end() || input.is_sequence || input.is_optional) continue;
    return StateAxis{StateAxis::Kind::shared, 0, input.name,
                     static_cast<std::size_t>(found - input.axes.begin())};
  }
  return std::nullopt;
}

// At the typical shapes, and not only as one row is broadcast to a batch.
bool grows(const TensorInfo& input, const TensorInfo& output, std::size_t axis,
           const std::vector<TensorInfo>& fed) {
  if (axis >= input.typical_shape.size() || axis >= output.typical_shape.size()) return false;
  const std::int64_t before = input.typical_shape[axis];
  const std::int64_t after = output.typical_shape[axis];
  const bool is_batch =
      !fed.empty() && !fed.front().typical_shape.empty() && fed.front().typical_shape.front() == after;
  return after > before && !(before == 1 && is_batch);
}

// What the model's shapes say of an axis. Nothing if they leave it open whether it grows.
std::optional<StateAxis> evident_axis(const TensorInfo& input, const TensorInfo& output, std::size_t axis,
                                      const std::vector<TensorInfo>& fed) {
  if (input.shape[axis] >= 0) return StateAxis{.size = input.shape[axis]};
  if (auto shared = shared_axis(input.axes[axis], fed)) return shared;
  if (axis >= output.axes.size()) return std::nullopt;
  if (output.shape[axis] >= 0) return StateAxis{.size = output.shape[axis]};
  if (grows(input, output, axis, fed)) return StateAxis{StateAxis::Kind::length};
  return std::nullopt;
}

std::vector<StateAxis> axes_of(const TensorInfo& input, const TensorInfo& output,
                               const std::vector<TensorInfo>& fed, const Options& built) {
  std::vector<std::optional<StateAxis>> evident;
  for (std::size_t axis = 0; axis < input.shape.size(); ++axis)
    evident.push_back(evident_axis(input, output, axis, fed));
  // An exporter that leaves sizes without names still has the batch first.
  const bool has_batch = !fed.empty() && !fed.front().shape.empty() && fed.front().shape.front() < 0;
  const auto is_shared = [](const auto& axis) { return axis && axis->kind == StateAxis::Kind::shared; };
  bool lacks_batch = has_batch && std::ranges::none_of(evident, is_shared);

  std::vector<StateAxis> axes;
  for (std::size_t axis = 0; axis < evident.size(); ++axis) {
    const bool stays = axis < output.axes.size() && output.axes[axis] == input.axes[axis];
    if (evident[axis]) {
      axes.push_back(*evident[axis]);
    } else if (stays && is_hinted(built, input, axis) && axis < input.typical_shape.size() && !lacks_batch) {
      axes.push_back({.size = input.typical_shape[axis]});
    } else if (std::exchange(lacks_batch, false)) {
      axes.push_back({.kind = StateAxis::Kind::shared, .input = fed.front().name});
    } else {
      axes.push_back({stays ? StateAxis::Kind::unknown : StateAxis::Kind::length});
    }
  }
  return axes;
}

void add_what_the_plan_knows(StateLayout& layout, const plan::Plan& plan) {
  const plan::Block& main = plan.blocks.front();
  const std::int32_t updated =
      std::ranges::find(main.outputs, layout.output, &plan::Port::name)->updated_input;
  layout.is_updated_in_place = updated >= 0 && main.inputs[updated].name == layout.input.name;
  const auto cache = std::ranges::find(plan.caches, layout.input.name, &plan::Cache::input);
  if (cache == plan.caches.end()) return;
  layout.cache = *cache;
  layout.stored_type = std::exchange(layout.input.dtype, cache->model_type);
  layout.input.axes[cache->axis] =
      std::ranges::find(main.inputs, cache->bound, &plan::Port::name)->shape_text[0];
  layout.axes[cache->axis] = {StateAxis::Kind::length};
}

}  // namespace

int StateLayout::length_axis() const {
  if (std::ranges::count(axes, StateAxis::Kind::length, &StateAxis::kind) != 1) return -1;
  return static_cast<int>(std::ranges::find(axes, StateAxis::Kind::length, &StateAxis::kind) - axes.begin());
}

Shape StateLayout::first_shape(const std::map<std::string, TensorView>& inputs) const {
  Shape shape;
  for (const StateAxis& axis : axes) {
    if (axis.kind == StateAxis::Kind::unknown) {
      fail(Code::bad_argument,
           "nothing gives the size '{}' of the state '{}'; name it in the shapes of the build, or set the "
           "state",
           input.axes[shape.size()], input.name);
    }
    if (axis.kind != StateAxis::Kind::shared) {
      shape.push_back(axis.size);
      continue;
    }
    const auto fed = inputs.find(axis.input);
    if (fed == inputs.end()) fail(Code::bad_argument, "the model also needs the input '{}'", axis.input);
    // With too few axes, the run refuses that input by name.
    shape.push_back(axis.axis < fed->second.shape.size() ? fed->second.shape[axis.axis] : 0);
  }
  return shape;
}

std::map<std::string, std::string> paired_states(const std::map<std::string, std::string>& wanted,
                                                 const std::vector<TensorInfo>& inputs,
                                                 const std::vector<TensorInfo>& outputs) {
  std::map<std::string, std::string> pairs = wanted;
  if (const auto rule = pairs.extract("")) {
    if (rule.mapped() != "auto")
      fail(Code::bad_argument, "the state '{}' is neither auto nor OUTPUT=INPUT", rule.mapped());
    pairs.merge(paired_by_name(inputs, outputs));
  }
  std::set<std::string> taken;
  for (const auto& [output, input] : pairs) {
    const TensorInfo* from = named(outputs, output);
    const TensorInfo* to = named(inputs, input);
    if (from == nullptr)
      fail(Code::bad_argument, "the model has no output '{}' to keep as a state; it has {}", output,
           names_in(outputs));
    if (to == nullptr)
      fail(Code::bad_argument, "the model has no input '{}' to feed a state to; it has {}", input,
           names_in(inputs));
    if (!taken.insert(input).second) fail(Code::bad_argument, "two states are fed to the input '{}'", input);
    if (from->is_sequence || from->is_optional || to->is_sequence || to->is_optional)
      fail(Code::unsupported, "the state '{}' is a sequence or an optional; only a tensor can be one", input);
  }
  return pairs;
}

std::vector<StateLayout> state_layouts(const Options& built, const std::vector<TensorInfo>& inputs,
                                       const std::vector<TensorInfo>& outputs, const plan::Plan* plan) {
  if (built.state.empty() || inputs.empty()) return {};
  std::map<std::string, std::string> sources;  // By input.
  for (const auto& [output, input] : paired_states(built.state, inputs, outputs)) sources[input] = output;
  std::vector<TensorInfo> fed = inputs;
  std::erase_if(fed, [&](const TensorInfo& input) {
    return sources.contains(input.name) || is_input_of_caches(plan, input.name);
  });

  std::vector<StateLayout> layouts;
  for (const TensorInfo& input : inputs) {
    if (!sources.contains(input.name)) continue;
    const TensorInfo& output = *named(outputs, sources[input.name]);
    const auto can_agree = [](std::int64_t a, std::int64_t b) { return a < 0 || b < 0 || a == b; };
    // A model that is specialised as it runs need not declare an output's shape.
    if (output.dtype != input.dtype ||
        (!output.shape.empty() && !std::ranges::equal(input.shape, output.shape, can_agree))) {
      fail(Code::bad_argument,
           "the output '{}' is {}{}, so it cannot come back as the input '{}', which is {}{}", output.name,
           output.dtype, bracketed(output.axes), input.name, input.dtype, bracketed(input.axes));
    }
    layouts.push_back({input, output.name, axes_of(input, output, fed, built)});
    if (plan != nullptr) add_what_the_plan_knows(layouts.back(), *plan);
  }
  return layouts;
}

bool is_input_of_caches(const plan::Plan* plan, const std::string& name) {
  return plan != nullptr && std::ranges::any_of(plan->caches, [&](const plan::Cache& cache) {
           return cache.lengths == name || cache.bound == name;
         });
}

}  // namespace ingot::api
