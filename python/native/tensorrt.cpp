// ingot._tensorrt: the library behind TensorRT's interface, with plain arguments. ingot.tensorrt gives it
// TensorRT's names. Enums pass as numbers, and addresses as integers.
#include "tensorrt.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "gil.h"
#include "ingot/tensorrt/build.h"
#include "ingot/tensorrt/refit.h"

namespace ingot::trt {
namespace {

using nvinfer1::DataType;
using nvinfer1::LayerType;
using Buffer = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;
using python::GilReleased;
using WithoutGil = nb::call_guard<GilReleased>;
constexpr auto kPart = nb::rv_policy::reference_internal;

std::vector<void*> pointers(const std::vector<Address>& addresses) {
  std::vector<void*> result;
  for (const Address address : addresses) result.push_back(pointer(address));
  return result;
}

// (type, address, count)
nvinfer1::Weights to_weights(const nb::tuple& parts) {
  return {static_cast<DataType>(nb::cast<int>(parts[0])), pointer(nb::cast<Address>(parts[1])),
          nb::cast<std::int64_t>(parts[2])};
}

struct AllocatorLease {
  std::shared_ptr<void> lease;
};

void add_definition(nb::module_& module) {
  nb::class_<NetworkTensor>(module, "Tensor")
      .def_rw("name", &NetworkTensor::name)
      .def_ro("is_input", &NetworkTensor::is_input)
      .def_rw("is_on_host", &NetworkTensor::is_on_host)
      .def_rw("is_debugged", &NetworkTensor::is_debugged)
      .def_rw("axis_names", &NetworkTensor::axis_names)
      .def_rw("range", &NetworkTensor::range)
      .def_rw("allowed_formats", &NetworkTensor::allowed_formats)
      .def("changed", [](NetworkTensor& tensor) { tensor.definition->changed(tensor); })
      .def("shape", [](NetworkTensor& tensor) { return tensor.definition->shape_of(tensor); })
      .def("type", [](NetworkTensor& tensor) { return static_cast<int>(tensor.definition->type_of(tensor)); })
      .def("set_type", [](NetworkTensor& tensor, int type) {
        tensor.type = static_cast<DataType>(type);
        tensor.has_type = true;
      });

  nb::class_<Layer>(module, "Layer")
      .def_ro("parsed_name", &Layer::parsed_name)
      .def_rw("name", &Layer::name)
      .def("type", [](const Layer& layer) { return static_cast<int>(layer.type); })
      .def(
          "inputs", [](const Layer& layer) { return layer.inputs; }, nb::rv_policy::reference)
      .def(
          "outputs", [](const Layer& layer) { return layer.outputs; }, nb::rv_policy::reference)
      .def("get", &Layer::get)
      .def("set", &Layer::set)
      .def("set_weights", [](Layer& layer, const Text& role,
                             const nb::tuple& weights) { layer.set_weights(role, to_weights(weights)); })
      .def("weights",
           [](const Layer& layer, const Text& role) {
             const nvinfer1::Weights weights = layer.get_weights(role);
             return nb::make_tuple(static_cast<int>(weights.type),
                                   nb::bytes(weights.values, weights.count * element_size(weights.type)));
           })
      .def("set_input", &Layer::set_input, nb::arg(), nb::arg().none())
      .def("set_output_type", [](Layer& layer, int index,
                                 int type) { layer.set_output_type(index, static_cast<DataType>(type)); })
      .def("reset_output_type", [](Layer& layer, int index) {
        layer.output_types.erase(index);
        layer.definition->changed(layer);
      });

  using Tensors = std::vector<NetworkTensor*>;
  nb::class_<Definition>(module, "Definition")
      .def(nb::init<int, std::uint32_t>())
      .def_rw("name", &Definition::name)
      .def_ro("has_implicit_batch", &Definition::has_implicit_batch)
      .def(
          "inputs", [](const Definition& self) { return self.inputs; }, nb::rv_policy::reference)
      .def(
          "outputs", [](const Definition& self) { return self.outputs; }, nb::rv_policy::reference)
      .def("layer_count", [](const Definition& self) { return self.layers.size(); })
      .def(
          "layer", [](Definition& self, std::size_t index) { return &self.layers.at(index); }, kPart)
      .def(
          "add_input",
          [](Definition& self, const Text& name, int type, const Shape& shape) {
            return &self.add_input(name, static_cast<DataType>(type), shape);
          },
          kPart)
      .def(
          "add_layer",
          [](Definition& self, int type, const Tensors& inputs, const std::map<Text, Numbers>& settings) {
            return &self.add_layer(static_cast<LayerType>(type), inputs, settings);
          },
          kPart)
      .def(
          "add_plugin",
          [](Definition& self, int type, const Tensors& inputs, const Plugin& plugin,
             const Tensors& shape_inputs) {
            return &self.add_plugin(static_cast<LayerType>(type), inputs, plugin.clone(), shape_inputs);
          },
          kPart)
      .def("add_region", &Definition::add_region)
      .def("mark_output", &Definition::mark_output)
      .def("unmark_output", &Definition::unmark_output)
      .def("remove_tensor", &Definition::remove_tensor)
      .def("set_input_shape", &Definition::set_input_shape)
      .def("note_refused_edit", &Definition::note_refused_edit)
      .def("replace_initializer",
           [](Definition& self, const Text& name, Address data, std::size_t bytes) {
             self.replace_initializer(name, pointer(data), bytes);
           })
      .def("name_weights", [](Definition& self, Address values,
                              const Text& name) { self.weight_names[pointer(values)] = name; })
      .def("parse_file", [](Definition& self, const Text& path) { self.parse(nullptr, 0, path); })
      .def("parse", [](Definition& self, const Buffer& model, const Text& path) {
        self.parse(model.data(), model.nbytes(), path);
      });

  module.def("gate_role", [](int index, int gate, bool is_for_input, bool is_bias) {
    return gate_role(index, static_cast<nvinfer1::RNNGateType>(gate), is_for_input, is_bias);
  });
  module.def("supports_operator", &supports_operator);
  module.def("find_subgraphs", [](const Buffer& model, const Text& path) {
    nb::list all;
    for (const Subgraph& part : find_subgraphs(model.data(), model.nbytes(), path))
      all.append(nb::make_tuple(part.nodes, part.is_supported));
    return all;
  });
  module.def("node_of_error", [](const Text& message) {
    const NodeOfError node = node_of_error(message);
    return nb::make_tuple(node.name, node.op);
  });
}

std::shared_ptr<Calibrator> to_calibrator(const nb::tuple& parts) {
  const auto next = nb::cast<std::function<std::vector<Address>(const std::vector<Text>&)>>(parts[2]);
  return std::make_shared<Calibrator>(
      Calibrator{static_cast<nvinfer1::CalibrationAlgoType>(nb::cast<int>(parts[0])), nb::cast<int>(parts[1]),
                 [next](const std::vector<Text>& names) { return pointers(next(names)); },
                 nb::cast<decltype(Calibrator::read_cache)>(parts[3]),
                 nb::cast<decltype(Calibrator::write_cache)>(parts[4])});
}

void add_building(nb::module_& module) {
  nb::class_<ProfileSettings>(module, "ProfileSettings")
      .def(nb::init<decltype(ProfileSettings::shapes), decltype(ProfileSettings::values)>());
  nb::class_<BuildSettings>(module, "BuildSettings")
      .def(nb::init<>())
      .def_rw("flags", &BuildSettings::flags)
      .def_rw("workspace", &BuildSettings::workspace)
      .def_rw("optimization_level", &BuildSettings::optimization_level)
      .def_rw("max_batch_size", &BuildSettings::max_batch_size)
      .def_rw("wants_dla", &BuildSettings::wants_dla)
      .def_rw("is_detailed", &BuildSettings::is_detailed)
      .def_rw("has_algorithm_selector", &BuildSettings::has_algorithm_selector)
      .def_rw("plugin_libraries", &BuildSettings::plugin_libraries)
      .def("set_target",
           [](BuildSettings& self, int capability, int platform) {
             self.capability = static_cast<nvinfer1::EngineCapability>(capability);
             self.platform = static_cast<nvinfer1::RuntimePlatform>(platform);
           })
      .def_rw("profiles", &BuildSettings::profiles)
      .def_rw("calibration_profile", &BuildSettings::calibration_profile)
      .def("set_allocator",
           [](BuildSettings& self, const AllocatorLease& allocator) { self.allocator = allocator.lease; })
      .def("set_calibrator",
           [](BuildSettings& self, const nb::tuple& parts) { self.calibrator = to_calibrator(parts); })
      .def("set_monitor", [](BuildSettings& self, decltype(ProgressMonitor::start) start,
                             decltype(ProgressMonitor::step) step, decltype(ProgressMonitor::finish) finish) {
        self.monitor = std::make_shared<ProgressMonitor>(
            ProgressMonitor{std::move(start), std::move(step), std::move(finish)});
      });
  module.def("build_engine", &build_engine, WithoutGil());
  module.attr("TIMING_CACHE_NOTE") = nb::bytes(kTimingCacheNote);

  nb::class_<AllocatorLease>(module, "AllocatorLease").def(nb::init<>());
  module.def("current_device", &current_device);
  module.def("use_allocator", [](const std::function<Address(std::size_t, std::size_t)>& allocate,
                                 const std::function<void(Address)>& release) {
    return AllocatorLease{use_allocator(
        [allocate](std::size_t bytes, std::size_t alignment) { return pointer(allocate(bytes, alignment)); },
        [release](void* memory) { release(address_of(memory)); })};
  });
}

void add_engine(nb::module_& module) {
  using nvinfer1::LayerInformationFormat;
  using nvinfer1::OptProfileSelector;
  nb::class_<Port>(module, "Port")
      .def_ro("name", &Port::name)
      .def_ro("shape", &Port::shape)
      .def_ro("is_input", &Port::is_input)
      .def_ro("shape_values", &Port::shape_values)
      .def_ro("format_text", &Port::format_text)
      .def_ro("vectorized_axis", &Port::vectorized_axis)
      .def_ro("vector_size", &Port::vector_size)
      .def("format", [](const Port& port) { return static_cast<int>(port.format); })
      .def("strides", &strides_in_format)
      .def("type", [](const Port& port) { return static_cast<int>(port.type); });

  nb::class_<LoadedEngine>(module, "Engine")
      .def_ro("name", &LoadedEngine::name)
      .def_ro("profile_count", &LoadedEngine::profile_count)
      .def_ro("has_implicit_batch", &LoadedEngine::has_implicit_batch)
      .def_ro("max_batch_size", &LoadedEngine::max_batch_size)
      .def_ro("is_refittable", &LoadedEngine::is_refittable)
      .def_ro("is_detailed", &LoadedEngine::is_detailed)
      .def("serialize",
           [](const LoadedEngine& self) {
             const Blob blob = self.serialize();
             return nb::bytes(blob.data, blob.size);
           })
      .def_ro("debug_tensors", &LoadedEngine::debug_tensors)
      .def("aliased_input", &LoadedEngine::aliased_input)
      .def("weights_size", &LoadedEngine::weights_size)
      .def("port", &LoadedEngine::port, kPart)
      .def("binding", &LoadedEngine::binding, kPart)
      .def("binding_count", &LoadedEngine::binding_count)
      .def("binding_name", &LoadedEngine::binding_name)
      .def("find_binding", &LoadedEngine::find_binding)
      .def("profile_shape",
           [](const LoadedEngine& self, const Port& port, int profile, int selector) {
             return self.profile_shape(port, profile, static_cast<OptProfileSelector>(selector));
           })
      .def("device_memory_size", &LoadedEngine::device_memory_size)
      .def("streamable_weights_size", &LoadedEngine::streamable_weights_size)
      .def("weight_budget", &LoadedEngine::weight_budget)
      .def("set_weight_budget", &LoadedEngine::set_weight_budget)
      .def("layer_count", &LoadedEngine::layer_count)
      .def("describe_layer",
           [](const LoadedEngine& self, int index, int format) {
             return self.describe_layer(index, static_cast<LayerInformationFormat>(format));
           })
      .def("describe", [](const LoadedEngine& self, int format) {
        return self.describe(static_cast<LayerInformationFormat>(format));
      });
  module.def("deserialize", [](const Buffer& bytes, const Log& log, const AllocatorLease& allocator) {
    const GilReleased released;
    return LoadedEngine::deserialize(bytes.data(), bytes.nbytes(), log, allocator.lease);
  });

  nb::class_<Refitter>(module, "Refitter")
      .def(nb::init<std::shared_ptr<LoadedEngine>>())
      .def_ro("names", &Refitter::names)
      .def("layer_weights",
           [](const Refitter& self) {
             nb::list all;
             for (const auto& [layer, role, name] : self.layer_weights)
               all.append(nb::make_tuple(layer, static_cast<int>(role), name));
             return all;
           })
      .def("prototype",
           [](const Refitter& self, const Text& name) {
             return nb::make_tuple(static_cast<int>(self.prototype(name).type), self.prototype(name).count);
           })
      .def("set", [](Refitter& self, const Text& name, const nb::tuple& weights,
                     bool is_on_device) { self.set(name, to_weights(weights), is_on_device); })
      .def("set_bytes", [](Refitter& self, const Text& name, Address data,
                           std::size_t bytes) { self.set_bytes(name, pointer(data), bytes); })
      .def("is_on_device", &Refitter::is_on_device)
      .def("unset", &Refitter::unset)
      .def("set_from_file", [](Refitter& self, const Text& path) { self.set_from_model(nullptr, 0, path); })
      .def("set_from_model",
           [](Refitter& self, const Buffer& model, const Text& path) {
             self.set_from_model(model.data(), model.nbytes(), path);
           })
      .def("refit", &Refitter::refit, WithoutGil());
}

void add_context(nb::module_& module) {
  nb::class_<RunContext>(module, "Context")
      .def(nb::init<std::shared_ptr<LoadedEngine>>())
      .def_rw("bindings_repeat", &RunContext::bindings_repeat)
      .def_rw("profiler", &RunContext::profiler, nb::arg().none())
      .def("set_input_shape", &RunContext::set_input_shape)
      .def("shape", &RunContext::shape)
      .def("has_input_shapes", &RunContext::has_input_shapes)
      .def("unspecified_inputs", &RunContext::unspecified_inputs, nb::rv_policy::reference)
      .def("max_output_size", &RunContext::max_output_size)
      .def("set_address", [](RunContext& self, const Port& port,
                             Address address) { self.set_address(port, pointer(address)); })
      .def("address", [](const RunContext& self, const Port& port) { return address_of(self.address(port)); })
      .def("clear_output_allocator",
           [](RunContext& self, const Port& port) { self.set_output_allocator(port, {}); })
      .def("set_output_allocator",
           [](RunContext& self, const Port& port,
              const std::function<Address(Address, std::size_t, Address)>& allocate,
              const std::function<void(const Shape&)>& notify) {
             const auto adapted = [allocate](void* current, std::size_t bytes, void* stream) {
               return pointer(allocate(address_of(current), bytes, address_of(stream)));
             };
             self.set_output_allocator(port, {adapted, notify});
           })
      .def(
          "set_debug_listener",
          [](RunContext& self,
             const std::function<void(const Text&, Address, int, const Shape&, Address)>& listener) {
            self.debug_listener = nullptr;
            if (!listener) return;
            self.debug_listener = [listener](const Text& name, const void* data, DataType type,
                                             const Shape& shape, void* stream) {
              listener(name, address_of(data), static_cast<int>(type), shape, address_of(stream));
            };
          },
          nb::arg().none())
      .def("debug_state", [](RunContext& self, const Text& name) { return self.debug_state(name); })
      .def("set_debug_state",
           [](RunContext& self, const Text& name, bool state) { self.debug_state(name) = state; })
      .def("set_profile", &RunContext::set_profile)
      .def("profile", &RunContext::profile)
      .def("set_device_memory", [](RunContext& self, Address memory,
                                   std::size_t bytes) { self.set_device_memory(pointer(memory), bytes); })
      .def("device_memory_size", &RunContext::device_memory_size)
      .def("set_bindings", [](RunContext& self, const std::vector<Address>& bindings,
                              int batch) { self.set_bindings(pointers(bindings).data(), batch); })
      .def(
          "enqueue",
          [](RunContext& self, Address stream, Address event) {
            self.enqueue(pointer(stream), pointer(event));
          },
          WithoutGil())
      .def("execute", &RunContext::execute, WithoutGil());
}

}  // namespace
}  // namespace ingot::trt

NB_MODULE(_tensorrt, module) {
  ingot::python::prepare_for_exit();
  ingot::trt::add_plugins(module);
  ingot::trt::add_definition(module);
  ingot::trt::add_building(module);
  ingot::trt::add_engine(module);
  ingot::trt::add_context(module);
}
