#include "ir/text/parse.h"

#include <map>
#include <memory>

#include "base/dtype.h"
#include "ir/ops/control.h"
#include "ir/ops/sources.h"
#include "ir/text/parse_operation.h"

namespace ingot {
namespace {

class GraphReader {
 public:
  GraphReader(TextReader& text, Graph& graph, const WeightSource& weights)
      : text_(text), graph_(graph), weights_(weights) {}

  void read() {
    while (!text_.takes("return")) read_node();
    while (text_.sees("%")) graph_.add_output(fmt::format("output{}", graph_.outputs.size()), read_value());
  }

 private:
  void read_node() {
    if (text_.takes("read_dims")) return read_sizes();
    std::vector<std::string_view> names;
    std::vector<Type> types;
    for (; !text_.takes("="); text_.takes(",")) {
      text_.expect("%");
      names.push_back(text_.word());
      text_.expect(":");
      types.push_back(text_.type());
    }
    if (types.empty()) text_.fail_to_find("a result");

    const Values results = read_definition(types);
    if (results.size() != types.size()) text_.fail_to_find(fmt::format("{} results", results.size()));
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i].type() != types[i]) text_.fail_to_find(fmt::format("the type {}", results[i].type()));
      values_[names[i]] = results[i];
    }
  }

  Values read_definition(const std::vector<Type>& types) {
    const Type& type = types.front();
    const std::string_view name = text_.word();
    if (name == "input") return {graph_.add_input(fmt::format("input{}", graph_.inputs.size()), type)};
    if (name == "constant") return {read_constant(type)};

    const Values operands = read_operands();
    if (name == "if") return graph_.add(read_branch(types), operands);
    if (name == "loop") return graph_.add(read_loop(types), operands);
    return graph_.add(read_operation(text_, name, static_cast<int>(operands.size())), operands);
  }

  Values read_operands() {
    Values operands;
    if (text_.takes("(")) {
      for (; !text_.takes(")"); text_.takes(",")) operands.push_back(read_value());
    }
    return operands;
  }

  void read_sizes() {
    const Values operands = read_operands();
    graph_.add(std::make_shared<ReadDims>(text_.dims()), operands);
  }

  Dims read_symbols(std::string_view field) { return text_.takes(field) ? text_.dims() : Dims(); }

  std::shared_ptr<Graph> read_body() {
    std::shared_ptr<Graph> body = graph_.nested();
    text_.expect("{");
    GraphReader(text_, *body, weights_).read();
    text_.expect("}");
    return body;
  }

  std::shared_ptr<If> read_branch(const std::vector<Type>& types) {
    auto branch = std::make_shared<If>();
    branch->results = types;
    branch->condition = text_.dim();
    branch->binds = read_symbols("binds=");
    branch->then_graph = read_body();
    text_.expect("else");
    branch->else_graph = read_body();
    return branch;
  }

  std::shared_ptr<Loop> read_loop(const std::vector<Type>& types) {
    auto loop = std::make_shared<Loop>();
    loop->results = types;
    loop->iteration = text_.dim();
    text_.expect("<");
    loop->limit = text_.dim();
    loop->carried = text_.field("carried").small_integer();
    loop->has_condition = text_.takes("while");
    loop->binds = read_symbols("binds=");
    loop->carried_sizes = read_symbols("carried_sizes=");
    loop->body = read_body();
    return loop;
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

  TextReader& text_;
  Graph& graph_;
  const WeightSource& weights_;
  std::map<std::string_view, Value> values_;
};

}  // namespace

void parse_graph(std::string_view text, Graph& graph, const WeightSource& weights) {
  TextReader reader(text, graph.symbols());
  GraphReader(reader, graph, weights).read();
  if (!reader.at_end()) reader.fail_to_find("the end");
}

}  // namespace ingot
