#include "frontend/onnx/survey.h"

#include <algorithm>

#include "frontend/onnx/input_shapes.h"
#include "frontend/onnx/operators.h"
#include "frontend/onnx/scope.h"

namespace ingot::onnx {
namespace {

// Two copies of such a node need not agree.
bool draws_random_numbers(const NodeProto& node) {
  return node.op_type.starts_with("Random") || node.op_type == "Bernoulli" || node.op_type == "Multinomial" ||
         node.op_type == "Dropout";
}

bool is_plain_tensor(const ValueInfoProto& info) {
  const bool is_known = info.data_type > 0 && info.data_type <= UINT8_MAX && is_valid(DType(info.data_type));
  return is_known && !info.is_sequence && !info.is_optional;
}

// Imports one node after another. The results of one that fails become inputs of the graph.
class Surveyor {
 public:
  Surveyor(const Model& model, const ImportOptions& options)
      : import_{model, options}, scope_(import_, graph_), weights_{.initializers = model.graph.initializers} {
    const GraphProto& main = model.graph;
    for (const TensorProto& tensor : main.initializers) result_.weights.emplace(tensor.name);
    for (const auto* list : {&main.value_infos, &main.outputs, &main.inputs}) {
      for (const ValueInfoProto& info : *list) {
        if (info.has_type) declared_[info.name] = &info;
      }
    }
    for (const ValueInfoProto& output : main.outputs) result_.outputs.emplace_back(output.name);
  }

  Survey run() {
    const GraphProto& main = import_.model.graph;
    check_size(import_.model, import_.stored_bytes);
    if (!main.outer_names.empty())
      fail(Code::bad_model, "nothing in the model makes '{}'", main.outer_names.front());
    std::vector<const ValueInfoProto*> inputs;
    for (const ValueInfoProto& input : main.inputs) {
      if (!result_.weights.contains(std::string(input.name))) inputs.push_back(&input);
    }
    InputShapes shapes(inputs, import_.options.profiles, graph_.symbols());
    scope_.run(weights_);
    constants_ = result_.weights;
    for (const ValueInfoProto* input : inputs) add_foreign(input->name, {}, shapes);

    std::vector<NodeSummary> summaries = nodes_of(import_.model);
    for (std::size_t i = 0; i < main.nodes.size(); ++i) {
      const NodeProto& node = main.nodes[i];
      SurveyedNode& surveyed = result_.nodes.emplace_back(std::move(summaries[i]), node.operator_name());
      std::erase(surveyed.summary.inputs, "");
      surveyed.refusal = try_to_import(node, surveyed.summary);
      if (surveyed.refusal.empty()) {
        note_results(node, surveyed);
        continue;
      }
      for (const std::string_view name : node.outputs) {
        if (!name.empty()) add_foreign(name, first_tensor(surveyed.summary.inputs), shapes);
      }
    }
    return std::move(result_);
  }

 private:
  // Gives the refusal.
  std::string try_to_import(const NodeProto& node, const NodeSummary& summary) {
    if (import_.model.function_of(node) == nullptr && find_operator(node) == nullptr &&
        custom_operator_of(node).empty())
      return "Ingot has no such operator";
    for (const std::string& name : summary.inputs) {
      if (unusable_.contains(name)) return fmt::format("'{}' is not a tensor of a type that Ingot has", name);
    }
    try {
      if (scope_.opset("") > kNewestOpset)
        return fmt::format("the newest ONNX opset that Ingot knows is {}", kNewestOpset);
      scope_.run(GraphProto{.nodes = {node}});
      return {};
    } catch (const Error& error) {
      if (error.code() == Code::cancelled) throw;
      std::string reason = error.what();
      const std::string prefix = fmt::format("node '{}' ({}): ", summary.label, node.op_type);
      if (reason.starts_with(prefix)) reason.erase(0, prefix.size());
      if (reads_a_guess(summary)) reason += "; the model does not declare the shapes that lead here";
      return reason;
    }
  }

  bool reads_a_guess(const NodeSummary& summary) const {
    return std::ranges::any_of(summary.inputs, [&](const auto& name) { return guessed_.contains(name); });
  }

  void note_results(const NodeProto& node, SurveyedNode& surveyed) {
    const NodeSummary& summary = surveyed.summary;
    const auto is_output = [&](const std::string& name) {
      return std::ranges::find(result_.outputs, name) != result_.outputs.end();
    };
    surveyed.is_constant =
        std::ranges::all_of(summary.inputs, [&](const auto& name) { return constants_.contains(name); }) &&
        std::ranges::none_of(summary.outputs, is_output) && !draws_random_numbers(node);
    const bool is_guess = reads_a_guess(summary);
    for (const std::string& name : summary.outputs) {
      if (surveyed.is_constant) constants_.insert(name);
      if (is_guess) guessed_.insert(name);
      if (const Value tensor = scope_.find(name).tensor) note_tensor(name, tensor.type());
    }
  }

  void note_tensor(const std::string& name, const Type& type) {
    result_.tensors[name] = {type.dtype, guessed_.contains(name) ? std::nullopt : std::optional(type.shape)};
  }

  Value first_tensor(const std::vector<std::string>& names) {
    const auto found =
        std::ranges::find_if(names, [&](const auto& n) { return result_.tensors.contains(n); });
    return found == names.end() ? Value() : scope_.find(*found).tensor;
  }

  // A value that comes from outside. What the model does not say of it is taken from `like`.
  void add_foreign(std::string_view view, Value like, InputShapes& shapes) {
    const std::string name(view);
    const auto found = declared_.find(view);
    const ValueInfoProto* info = found == declared_.end() ? nullptr : found->second;
    if (info != nullptr ? !is_plain_tensor(*info) : !like) {
      unusable_.insert(name);
      return;
    }
    std::optional<Dims> shape = info != nullptr ? shapes.shape_of(*info) : std::nullopt;
    if (!shape) {
      guessed_.insert(name);
      shape = shapes.shape_like(name, Sizes(like ? like.rank() : kGuessedRank, 1));
    }
    const Type type = {info != nullptr ? DType(info->data_type) : like.type().dtype, *shape};
    scope_.define(view, graph_.add_input(name, type));
    note_tensor(name, type);
  }

  static constexpr int kGuessedRank = 4;

  Import import_;
  Graph graph_;
  Scope scope_;
  GraphProto weights_;  // The scope points into it.
  std::map<std::string_view, const ValueInfoProto*> declared_;
  std::set<std::string> constants_;
  std::set<std::string> guessed_;   // Their ranks may be wrong.
  std::set<std::string> unusable_;  // They are not in the scope.
  Survey result_;
};

}  // namespace

Survey survey(const Model& model, const ImportOptions& options) { return Surveyor(model, options).run(); }

}  // namespace ingot::onnx
