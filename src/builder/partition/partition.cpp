#include "ingot/partition.h"

#include <algorithm>

#include "base/error.h"
#include "builder/model.h"
#include "builder/partition/cut.h"
#include "engine/reader.h"
#include "shape/hints.h"

namespace ingot {
namespace {

Bytes owning(std::string bytes) {
  const auto owner = std::make_shared<const std::string>(std::move(bytes));
  Bytes result(owner->data(), owner->size());
  result.owner = owner;
  return result;
}

// What one profile of the whole model means for a tensor within it.
ShapeRange range_of(const Dims& shape, std::size_t profile) {
  ShapeRange range;
  for (const Dim& size : shape) {
    const SizeHint hint = hint_of(size, profile);
    range.min.push_back(hint.min);
    range.opt.push_back(hint.opt);
    range.max.push_back(hint.max);
  }
  return range;
}

const api::Source& checked_for_partition(const api::Source& source, const Options& options) {
  if (source.is_engine())
    fail(Code::bad_argument, "{} is an engine; only a model can be cut into parts", source.name());
  if (!options.input_formats.empty() || !options.output_formats.empty())
    fail(Code::bad_argument, "parts pass tensors as the model has them, so they take no formats");
  if (options.calibration.next)
    fail(Code::bad_argument,
         "a feed of the model cannot calibrate a part; give ranges, or build Partition::model");
  return source;
}

}  // namespace

struct Partition::State {
  State(api::Source given, Options whole, const PartitionRules& rules)
      : source(std::move(given)),
        options(std::move(whole)),
        model(checked_for_partition(source, options)),
        survey(onnx::survey(model.proto(), model.import_options(options))),
        parts(builder::cut(survey, rules)) {
    for (const onnx::SurveyedNode& node : survey.nodes)
      nodes.push_back({node.summary.label, node.operator_name, node.summary.outputs, node.refusal});
    for (const std::string& name : options.keep_fp32) {
      if (std::ranges::none_of(nodes, [&](const NodeInfo& node) { return is_within(name, node); }))
        fail(Code::bad_argument, "the model has no node '{}' to keep in FP32", name);
    }
  }

  // The nodes of a function are named after its call.
  static bool is_within(const std::string& name, const NodeInfo& node) {
    return name == node.name || name.starts_with(node.name + "/");
  }

  const PartInfo& part(std::size_t index) const {
    if (index >= parts.size()) fail(Code::bad_argument, "there is no part {} among {}", index, parts.size());
    return parts[index];
  }

  Options options_for(const PartInfo& part) const {
    Options result = options;
    result.profiles.assign(std::max<std::size_t>(options.profiles.size(), 1), {});
    for (std::size_t profile = 0; profile < result.profiles.size(); ++profile) {
      for (const std::string& name : part.inputs) {
        const std::optional<Dims>& shape = survey.tensors.at(name).shape;
        if (shape) result.profiles[profile][name] = range_of(*shape, profile);
      }
    }
    const auto is_elsewhere = [&](const std::string& name) {
      return std::ranges::none_of(part.nodes, [&](std::size_t node) { return is_within(name, nodes[node]); });
    };
    std::erase_if(result.keep_fp32, is_elsewhere);
    std::erase_if(result.calibration.float_layers, is_elsewhere);
    return result;
  }

  api::Source source;
  Options options;
  builder::SourceModel model;
  onnx::Survey survey;
  std::vector<PartInfo> parts;
  std::vector<NodeInfo> nodes;
};

Partition::Partition(const std::filesystem::path& model, const Options& options,
                     const PartitionRules& rules) try
    : state_(std::make_shared<const State>(builder::open_source(model, options), options, rules)) {
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

Partition::Partition(const Bytes& model, const Options& options, const PartitionRules& rules) try {
  Bytes kept = model.owner ? model : owning({static_cast<const char*>(model.data), model.size});
  kept.path = model.path;
  state_ = std::make_shared<const State>(api::Source(kept), options, rules);
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

const std::vector<NodeInfo>& Partition::nodes() const { return state_->nodes; }
const std::vector<PartInfo>& Partition::parts() const { return state_->parts; }

Bytes Partition::model(std::size_t part) const try {
  const PartInfo& info = state_->part(part);
  return owning(
      onnx::serialize_part(state_->model.proto(), state_->survey, info.nodes, info.inputs, info.outputs));
} catch (const std::bad_alloc&) {
  fail_for_host_memory();
}

Engine Partition::load(std::size_t part) const {
  const PartInfo& info = state_->part(part);
  if (!info.is_taken) fail(Code::bad_argument, "part {} is not one of Ingot's", part);
  return ingot::load(model(part), state_->options_for(info));
}

}  // namespace ingot
