// Calls by address, for a framework that keeps its tensors alive and orders its streams itself.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "convert.h"

namespace ingot::python {
namespace {

// It binds only what has changed since its last run, since most of a few hundred inputs are weights.
class AddressCall {
 public:
  // `inputs` and `outputs` name all of the engine's, in the order in which `run` takes them.
  AddressCall(const Engine& engine, int threads, const std::vector<std::string>& inputs,
              const std::vector<std::string>& outputs)
      : context_(engine.create_context(threads)) {
    add_ports(inputs, engine.inputs(), false);
    add_ports(outputs, engine.outputs(), true);
  }

  void run(const nb::list& addresses, const nb::tuple& shapes, std::uintptr_t stream) {
    if (addresses.size() != ports_.size() || shapes.size() != ports_.size())
      throw Error(Code::bad_argument, "a call needs an address and a shape for each input and output");
    for (std::size_t i = 0; i < ports_.size(); ++i) bind(ports_[i], addresses[i], shapes[i]);
    without_gil([&] { context_.enqueue(reinterpret_cast<Stream>(stream)); });
  }

 private:
  struct Port {
    std::string name;
    bool is_output = false;
    TensorView view;
    nb::object shape;  // That `view` has. Null while it is not bound.
  };

  void add_ports(const std::vector<std::string>& names, const std::vector<TensorInfo>& known,
                 bool is_output) {
    std::map<std::string, DType> types;
    for (const TensorInfo& tensor : known) types[tensor.name] = tensor.dtype;
    for (const std::string& name : names) ports_.push_back({name, is_output, {nullptr, types.at(name), {}}});
  }

  void bind(Port& port, nb::handle address, nb::handle shape) {
    void* const data = reinterpret_cast<void*>(nb::cast<std::uintptr_t>(address));
    const bool has_same_shape = port.shape.is(shape);
    if (has_same_shape && data == port.view.data) return;
    port.shape.reset();
    port.view.data = data;
    if (!has_same_shape) port.view.shape = nb::cast<Shape>(shape);
    port.is_output ? context_.bind_output(port.name, port.view) : context_.bind(port.name, port.view);
    port.shape = nb::borrow(shape);
  }

  Context context_;
  std::vector<Port> ports_;
};

}  // namespace

void add_address_call(nb::module_& module) {
  using Names = const std::vector<std::string>&;
  nb::class_<AddressCall>(module, "AddressCall")
      .def(nb::init<const Engine&, int, Names, Names>())
      .def("run", &AddressCall::run);
}

}  // namespace ingot::python
