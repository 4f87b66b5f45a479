// Networks built in code, and custom operators written in Python.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "convert.h"

namespace ingot::python {
namespace {

using Names = std::vector<std::string>;

// (name, C-contiguous array, type number), copied.
Tensor copy_of(nb::handle item) {
  nb::list items;
  items.append(item);
  const Views views(items, "the host");
  TensorView view = views.by_name.begin()->second;
  view.location = Location::host;
  Tensor copy = Tensor::allocate(view.dtype, view.shape);
  copy_tensor(view, copy, "cpu");
  return copy;
}

// Each is a nested graph, or (integers, reals, bytes, tensors, is_list).
Attributes to_attributes(nb::handle given) {
  Attributes attributes;
  for (const auto [name, parts] : nb::cast<nb::dict>(given)) {
    Attribute& attribute = attributes[from_str(name)];
    if (nb::try_cast(parts, attribute)) continue;
    attribute.integers = nb::cast<Shape>(parts[0]);
    attribute.reals = nb::cast<std::vector<float>>(parts[1]);
    for (const nb::handle text : parts[2])
      attribute.texts.emplace_back(nb::cast<nb::bytes>(text).c_str(), nb::len(text));
    for (const nb::handle tensor : parts[3]) attribute.tensors.push_back(copy_of(tensor));
    attribute.is_list = nb::cast<bool>(parts[4]);
  }
  return attributes;
}

nb::dict from_attributes(const Attributes& attributes) {
  nb::dict result;
  for (const auto& [name, attribute] : attributes) {
    nb::list texts;
    nb::list tensors;
    for (const std::string& text : attribute.texts) texts.append(nb::bytes(text.data(), text.size()));
    for (const Tensor& tensor : attribute.tensors) tensors.append(to_numpy_parts(tensor));
    result[to_str(name)] =
        nb::make_tuple(attribute.integers, attribute.reals, texts, tensors, attribute.is_list);
  }
  return result;
}

// It calls an ingot.operators._Adapter.
class PythonOperator final : public CustomOperator {
 public:
  explicit PythonOperator(nb::object adapter)
      : adapter_(std::move(adapter)), has_cuda_(nb::cast<bool>(adapter_.attr("has_cuda"))) {}
  ~PythonOperator() override {
    with_gil([&] { adapter_.reset(); });
  }

  std::vector<TensorType> infer(std::vector<TensorType>& inputs) override {
    return with_gil([&] {
      nb::list given;
      for (const TensorType& input : inputs)
        given.append(nb::make_tuple(static_cast<int>(input.dtype), input.shape));
      const nb::object answer = adapter_.attr("infer")(given);
      inputs = to_types(answer[0]);
      return to_types(answer[1]);
    });
  }

  std::optional<Attributes> save() const override {
    return with_gil([&] {
      const nb::object saved = adapter_.attr("save")();
      return saved.is_none() ? std::nullopt : std::optional(to_attributes(saved));
    });
  }

  void run_cpu(const OperatorCall& call) override { run("run_cpu", call); }
  void run_cuda(const OperatorCall& call) override { run("run_cuda", call); }
  bool has_cuda() const override { return has_cuda_; }

 private:
  static std::vector<TensorType> to_types(const nb::object& given) {
    std::vector<TensorType> types;
    for (const nb::handle type : given)
      types.push_back(
          {static_cast<DType>(nb::cast<int>(type[0])), nb::cast<std::vector<SymbolicSize>>(type[1])});
    return types;
  }

  static nb::list to_places(const std::vector<TensorView>& views) {
    nb::list places;
    for (const TensorView& view : views)
      places.append(nb::make_tuple(reinterpret_cast<std::uintptr_t>(view.data), static_cast<int>(view.dtype),
                                   view.shape));
    return places;
  }

  void run(const char* method, const OperatorCall& call) const {
    with_gil([&] {
      adapter_.attr(method)(to_places(call.inputs), to_places(call.outputs),
                            reinterpret_cast<std::uintptr_t>(call.stream));
    });
  }

  nb::object adapter_;
  bool has_cuda_;
};

void add_operators(nb::module_& module) {
  nb::class_<SymbolicSize>(module, "SymbolicSize")
      .def(nb::init<std::int64_t>())
      .def("value", &SymbolicSize::value)
      .def("hint",
           [](const SymbolicSize& size) { return Shape{size.hint().min, size.hint().opt, size.hint().max}; })
      .def("read_from",
           [](const SymbolicSize& bound, int output) { return SymbolicSize::read_from(output, bound); })
      .def("apply", [](const SymbolicSize& a, int operation, const SymbolicSize& b) {
        return SymbolicSize::apply(static_cast<SymbolicSize::Operation>(operation), a, b);
      });
  // The package keeps the factory alive.
  module.def("register_operator", [](const std::string& name, nb::handle factory) {
    register_operator(name, [factory](const Attributes& attributes) {
      return with_gil([&] { return std::make_unique<PythonOperator>(factory(from_attributes(attributes))); });
    });
  });
  module.def("unregister_operator", [](const std::string& name) { register_operator(name, nullptr); });
  module.def("load_operators", [](nb::handle path) { load_operators(from_str(path)); });
}

}  // namespace

void add_network(nb::module_& module) {
  add_operators(module);
  const nb::class_<Attribute> nested_graph(module, "NestedGraph");
  nb::class_<Network>(module, "Network")
      .def(nb::init<>())
      .def("__init__", [](Network* self, const nb::bytes& model) { new (self) Network(to_bytes(model)); })
      .def("__init__", [](Network* self,
                          const nb::str& path) { new (self) Network(std::filesystem::path(from_str(path))); })
      .def("add_input",
           [](Network& self, const std::string& name, int dtype, const Shape& shape, const Names& axes) {
             return self.add_input(name, static_cast<DType>(dtype), shape, axes);
           })
      .def("add_constant", [](Network& self, nb::handle item,
                              const std::string& name) { return self.add_constant(copy_of(item), name); })
      .def("add_node",
           [](Network& self, const std::string& op, const Names& inputs, const Names& outputs,
              nb::handle attributes, const std::string& name) {
             return self.add_node({op, inputs, outputs, to_attributes(attributes), name});
           })
      .def("nest",
           [](Network& self, const nb::list& types, nb::handle body) {
             std::vector<TensorInfo> inputs;
             for (const nb::handle type : types)
               inputs.push_back({"", static_cast<DType>(nb::cast<int>(type[0])), nb::cast<Shape>(type[1]),
                                 nb::cast<Names>(type[2])});
             return self.nest(inputs, [&](const Names& names) { return nb::cast<Names>(body(names)); });
           })
      .def("add_output", &Network::add_output)
      .def("remove_output", &Network::remove_output)
      .def("redeclare_input", &Network::redeclare_input)
      .def("inputs", &Network::inputs)
      .def("outputs", &Network::outputs)
      .def("info", [](const Network& self, const std::string& tensor) { return to_dict(self.info(tensor)); })
      .def("to_onnx", [](const Network& self) {
        const Bytes model = self.to_onnx();
        return nb::bytes(model.data, model.size);
      });
}

}  // namespace ingot::python
