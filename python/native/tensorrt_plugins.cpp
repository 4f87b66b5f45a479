// ingot._tensorrt's plugins: those written in C++ as Python sees them, and the other way round.
#include <nanobind/stl/array.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "NvInferRuntimeCommon.h"
#include "gil.h"
#include "tensorrt.h"

namespace ingot::trt {
namespace {

using python::with_gil;

// Each is (name, type, length, bytes).
Fields to_fields(nb::handle given) {
  Fields fields;
  for (const nb::handle field : given) {
    const auto bytes = nb::cast<nb::bytes>(field[3]);
    fields.push_back({nb::cast<Text>(field[0]),
                      static_cast<nvinfer1::PluginFieldType>(nb::cast<int>(field[1])),
                      nb::cast<std::int32_t>(field[2]), Text(bytes.c_str(), bytes.size())});
  }
  return fields;
}

nb::list from_fields(const Fields& fields) {
  nb::list list;
  for (const auto& [name, type, length, bytes] : fields)
    list.append(nb::make_tuple(name, static_cast<int>(type), length, nb::bytes(bytes.data(), bytes.size())));
  return list;
}

// Each is (type, sizes).
PluginTensors to_tensors(const nb::object& given) {
  PluginTensors tensors;
  for (const nb::handle tensor : given)
    tensors.push_back({static_cast<nvinfer1::DataType>(nb::cast<int>(tensor[0])),
                       nb::cast<std::vector<SymbolicSize>>(tensor[1])});
  return tensors;
}

nb::list from_tensors(const PluginTensors& tensors) {
  nb::list list;
  for (const PluginTensor& tensor : tensors)
    list.append(nb::make_tuple(static_cast<int>(tensor.type), tensor.shape));
  return list;
}

PluginName to_name(const nb::object& parts) {
  const auto [type, version, space] = nb::cast<std::array<Text, 3>>(parts);
  return {type, version, space};
}

// It calls an adapter of ingot.tensorrt.plugin_adapters.
class PythonPlugin final : public Plugin {
 public:
  explicit PythonPlugin(nb::object adapter)
      : adapter_(std::move(adapter)),
        name_(to_name(adapter_.attr("name"))),
        outputs_(nb::cast<int>(adapter_.attr("output_count"))) {}
  ~PythonPlugin() override {
    with_gil([&] { adapter_.reset(); });
  }

  PluginName name() const override { return name_; }
  int output_count() const override { return outputs_; }

  std::shared_ptr<Plugin> clone() const override {
    return with_gil([&] { return std::make_shared<PythonPlugin>(adapter_.attr("clone")()); });
  }

  PluginTensors configure(PluginTensors& inputs, const PluginTensors& shape_inputs) override {
    return with_gil([&] {
      const nb::object answer = adapter_.attr("configure")(from_tensors(inputs), from_tensors(shape_inputs));
      inputs = to_tensors(answer[0]);
      return to_tensors(answer[1]);
    });
  }

  int aliased_input(int output) const override {
    return with_gil([&] { return nb::cast<int>(adapter_.attr("aliased_input")(output)); });
  }

  Fields save() const override {
    return with_gil([&] { return to_fields(adapter_.attr("save")()); });
  }

  std::size_t prepare(const PluginTensors& inputs, const PluginTensors& outputs) override {
    return with_gil([&] {
      counts_ = {inputs.size(), outputs.size()};
      return nb::cast<std::size_t>(adapter_.attr("prepare")(from_tensors(inputs), from_tensors(outputs)));
    });
  }

  void enqueue(const void* const* inputs, void** outputs, void* workspace, void* stream) override {
    with_gil([&] {
      std::vector<Address> addresses;
      for (std::size_t i = 0; i < counts_.first; ++i) addresses.push_back(address_of(inputs[i]));
      for (std::size_t i = 0; i < counts_.second; ++i) addresses.push_back(address_of(outputs[i]));
      adapter_.attr("enqueue")(addresses, address_of(workspace), address_of(stream));
    });
  }

 private:
  nb::object adapter_;
  PluginName name_;
  int outputs_;
  std::pair<std::size_t, std::size_t> counts_;
};

// The package keeps the adapter alive.
class PythonCreator final : public Creator {
 public:
  explicit PythonCreator(nb::handle adapter) : adapter_(adapter) { name = to_name(adapter.attr("name")); }

  Fields field_names() const override {
    return with_gil([&] { return to_fields(adapter_.attr("field_names")()); });
  }
  std::shared_ptr<Plugin> create(const Fields& fields) const override { return make("create", fields); }
  std::shared_ptr<Plugin> restore(const Fields& saved) const override { return make("restore", saved); }

 private:
  std::shared_ptr<Plugin> make(const char* method, const Fields& fields) const {
    return with_gil(
        [&] { return std::make_shared<PythonPlugin>(adapter_.attr(method)(from_fields(fields))); });
  }

  nb::handle adapter_;
};

}  // namespace

void add_plugins(nb::module_& module) {
  nb::class_<Plugin>(module, "Plugin").def("output_count", &Plugin::output_count);
  nb::class_<Creator>(module, "Creator")
      .def("name",
           [](const Creator& creator) {
             return std::array{creator.name.type, creator.name.version, creator.name.space};
           })
      .def("field_names", [](const Creator& creator) { return from_fields(creator.field_names()); })
      .def("create",
           [](const Creator& creator, nb::handle fields) { return creator.create(to_fields(fields)); });
  module.def("all_creators", &all_creators);
  module.def("register_creator",
             [](nb::handle adapter) { return register_creator(std::make_shared<PythonCreator>(adapter)); });
  module.def("deregister_creator", [](const Creator& creator) { return deregister_creator(creator); });
  module.def("deregister_library",
             [](Address library) { nvinfer1::getPluginRegistry()->deregisterLibrary(pointer(library)); });
  module.def("python_plugin", [](const nb::object& adapter) -> std::shared_ptr<Plugin> {
    return std::make_shared<PythonPlugin>(adapter);
  });
  module.def("load_plugin_library", [](const Text& path, int generation) {
    void* const library = open_plugin_library(path);
    // Creators that a library only lists are taken to be of the generation that this file is compiled for.
    return address_of(
        generation == NV_TENSORRT_MAJOR ? nvinfer1::getPluginRegistry()->loadLibrary(path.c_str()) : library);
  });
}

}  // namespace ingot::trt
