#include "ir/text/parse.h"

#include <map>

#include "base/dtype.h"
#include "ir/ops/sources.h"
#include "ir/text/parse_operation.h"

namespace ingot {
namespace {

class GraphReader {
 public:
  GraphReader(std::string_view text, Graph& graph, const WeightSource& weights)
      : text_(text, graph.symbols()), graph_(graph), weights_(weights) {}

  void read() {
    while (!text_.takes("return")) read_node();
    while (!text_.at_end()) graph_.add_output(fmt::format("output{}", graph_.outputs.size()), read_value());
  }

 private:
  void read_node() {
    std::vector<std::string_view> names;
    std::vector<Type> types;
    for (; !text_.takes("="); text_.takes(",")) {
      text_.expect("%");
      names.push_back(text_.word());
      text_.expect(":");
      types.push_back(text_.type());
    }
    if (types.empty()) text_.fail_to_find("a result");

    const Values results = read_definition(types.front());
    if (results.size() != types.size()) text_.fail_to_find(fmt::format("{} results", results.size()));
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].type() != types[i]) text_.fail_to_find(fmt::format("the type {}", results[i].type()));
      values_[names[i]] = results[i];
    }
  }

  Values read_definition(const Type& type) {
    const std::string_view name = text_.word();
    if (name == "input") return {graph_.add_input(fmt::format("input{}", graph_.inputs.size()), type)};
    if (name == "constant") return {read_constant(type)};

    Values operands;
    if (text_.takes("(")) {
      for (; !text_.takes(")"); text_.takes(",")) operands.push_back(read_value());
    }
    return graph_.add(read_operation(text_, name, static_cast<int>(operands.size())), operands);
  }

  Value read_constant(const Type& type) {
    const std::string initializer(text_.takes("'") ? text_.until('\'') : "");
    const Sizes shape = values_of(type.shape);
    if (!text_.sees("[")) return graph_.emit(Constant(weights_(type.dtype, shape), initializer), {});
    const Array elements = is_float(type.dtype)
                               ? Array::from_reals(type.dtype, shape, text_.list(&TextReader::real))
                               : Array::from_integers(type.dtype, shape, text_.sizes());
    return graph_.emit(Constant(elements, initializer), {});
  }

  Value read_value() {
    text_.expect("%");
    const auto found = values_.find(text_.word());
    if (found == values_.end()) text_.fail_to_find("a value that is defined");
    return found->second;
  }

  TextReader text_;
  Graph& graph_;
  const WeightSource& weights_;
  std::map<std::string_view, Value> values_;
};

}  // namespace

void parse_graph(std::string_view text, Graph& graph, const WeightSource& weights) {
  GraphReader(text, graph, weights).read();
}

}  // namespace ingot
