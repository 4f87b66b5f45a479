// ingot._native: the public C++ API with plain arguments. The package's own modules make it Pythonic.
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "convert.h"

namespace ingot::python {
namespace {

// The source is a path or bytes.
template <class Open>
Engine open_engine(nb::handle source, const nb::dict& settings, const Open& open) {
  const Options options = to_options(settings);
  if (nb::isinstance<nb::bytes>(source)) {
    const Bytes bytes = to_bytes(nb::borrow<nb::bytes>(source));
    return without_gil([&] { return open(bytes, options); });
  }
  const std::filesystem::path path = from_str(source);
  return without_gil([&] { return open(path, options); });
}

// From a list of arrays, as Views takes them, or from a model's path or bytes.
void refit_engine(Engine& engine, nb::handle source) {
  const auto refit_from = [&](const auto& weights) { without_gil([&] { refit(engine, weights); }); };
  if (nb::isinstance<nb::list>(source))
    return refit_from(Views(nb::borrow<nb::list>(source), "the host").by_name);
  if (nb::isinstance<nb::bytes>(source)) return refit_from(to_bytes(nb::borrow<nb::bytes>(source)));
  refit_from(std::filesystem::path(from_str(source)));
}

class PythonContext {
 public:
  PythonContext(const Engine& engine, int threads) : PythonContext(engine, engine.create_context(threads)) {}
  PythonContext(const Engine& engine, Context context)
      : engine_(engine), device_(engine.device()), context_(std::move(context)) {}

  // The outputs that are not in `into`, on the host and by name.
  nb::dict run(const nb::list& inputs, const nb::list& into) {
    const Views given(inputs, device_);
    const Views places(into, device_);
    const auto outputs = without_gil([&] { return context_.run(given.by_name, places.by_name); });
    nb::dict results;
    for (const auto& [name, tensor] : outputs) {
      if (!places.by_name.contains(name)) results[to_str(name)] = to_numpy_parts(tensor);
    }
    return results;
  }

  // The same on the device, in the model's order. The caller may drop its tensors before the work is done.
  nb::list enqueue(const nb::list& inputs, const nb::list& into, std::uintptr_t stream) {
    const std::shared_ptr<Arguments> arguments(new Arguments{{inputs, device_}, {into, device_}},
                                               [](Arguments* held) { with_gil([&] { delete held; }); });
    std::size_t bytes = 0;
    context_.unbind_all();
    for (const auto& [name, view] : arguments->inputs.by_name) {
      context_.bind(name, view);
      bytes += view.bytes();
    }
    for (const auto& [name, view] : arguments->outputs.by_name) {
      context_.bind_output(name, view);
      bytes += view.bytes();
    }
    without_gil([&] { launch(arguments, bytes, to_stream(stream)); });
    nb::list results;
    for (const TensorInfo& output : engine_.outputs()) {
      if (!arguments->outputs.by_name.contains(output.name))
        results.append(context_.take_output(output.name));
    }
    return results;
  }

  void share_between_streams(const Tensor& output) { context_.share_between_streams(output); }
  void synchronize(std::uintptr_t stream) {
    without_gil([&] { context_.synchronize(to_stream(stream)); });
  }
  void set_seed(std::uint64_t seed) {
    without_gil([&] { context_.set_seed(seed); });
  }
  void reset_state() {
    without_gil([&] { context_.reset_state(); });
  }
  nb::dict get_state() {
    nb::dict values;
    for (const auto& [name, tensor] : without_gil([&] { return context_.get_state(); }))
      values[to_str(name)] = to_numpy_parts(tensor);
    return values;
  }
  void set_state(const nb::list& values) {
    const Views given(values, "the host");
    without_gil([&] { context_.set_state(given.by_name); });
  }
  void truncate_state(std::int64_t length) {
    without_gil([&] { context_.truncate_state(length); });
  }
  void select_state_rows(const std::vector<std::int64_t>& rows) {
    without_gil([&] { context_.select_state_rows(rows); });
  }
  PythonContext fork() {
    return {engine_, without_gil([&] { return context_.fork(); })};
  }

  void cancel() { context_.cancel(); }

 private:
  struct Arguments {
    Views inputs;
    Views outputs;
  };

  void launch(const std::shared_ptr<Arguments>& arguments, std::size_t bytes, Stream stream) {
    try {
      context_.enqueue(stream);
    } catch (const std::exception&) {
      context_.keep_alive(arguments, bytes, stream);  // Some of the work may be on its way.
      throw;
    }
    context_.keep_alive(arguments, bytes, stream);
  }

  static Stream to_stream(std::uintptr_t handle) { return reinterpret_cast<Stream>(handle); }

  Engine engine_;
  std::string device_;
  Context context_;
};

void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  constexpr std::array kCodes = {"bad_argument", "bad_model",     "bad_engine", "bad_shape",
                                 "bad_type",     "unsupported",   "io",         "no_device",
                                 "device",       "out_of_memory", "cancelled",  "internal"};
  static_assert(kCodes.size() == static_cast<std::size_t>(Code::internal) + 1);
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::module_::import_("ingot.error").attr("Error");
    PyErr_SetObject(type.ptr(), type(to_str(error.what()), kCodes[static_cast<int>(error.code())]).ptr());
  }
}

void add_engine(nb::module_& module) {
  nb::class_<Engine>(module, "Engine")
      .def("inputs", [](const Engine& engine) { return to_dicts(engine.inputs()); })
      .def("outputs", [](const Engine& engine) { return to_dicts(engine.outputs()); })
      .def("metadata", [](const Engine& engine) { return to_dict(engine.metadata()); })
      .def("state", [](const Engine& engine) { return to_dict(engine.state()); })
      .def("has_independent_rows", &Engine::has_independent_rows)
      .def("has_state_rows", &Engine::has_state_rows)
      .def("device", &Engine::device)
      .def("memory",
           [](const Engine& engine, const std::map<std::string, Shape>& shapes) {
             return to_dict(engine.memory(shapes));
           })
      .def("load_report", [](const Engine& engine) { return to_dict(engine.load_report()); })
      .def("info", [](const Engine& engine) { return to_dict(engine.info()); })
      .def("weights", [](const Engine& engine) { return to_dicts(weights_of(engine)); })
      .def("refit", &refit_engine)
      .def("save",
           [](const Engine& engine, nb::handle text) {
             const std::string path = from_str(text);
             without_gil([&] { engine.save(path); });
           })
      .def("to_bytes", [](const Engine& engine) {
        const Bytes bytes = without_gil([&] { return engine.to_bytes(); });
        return nb::bytes(bytes.data, bytes.size);
      });

  module.def("build", [](nb::handle model, const nb::dict& options) {
    return open_engine(model, options, [](const auto&... arguments) { return build(arguments...); });
  });
  module.def("load", [](nb::handle source, const nb::dict& options) {
    return open_engine(source, options, [](const auto&... arguments) { return load(arguments...); });
  });
}

void add_running(nb::module_& module) {
  nb::class_<Tensor>(module, "Tensor")
      .def("dtype", [](const Tensor& tensor) { return static_cast<int>(tensor.dtype); })
      .def("shape", [](const Tensor& tensor) { return tensor.shape; })
      .def("capsule", &to_capsule);

  nb::class_<PythonContext>(module, "Context")
      .def(nb::init<const Engine&, int>())
      .def("run", &PythonContext::run)
      .def("enqueue", &PythonContext::enqueue)
      .def("share_between_streams", &PythonContext::share_between_streams)
      .def("synchronize", &PythonContext::synchronize)
      .def("set_seed", &PythonContext::set_seed)
      .def("reset_state", &PythonContext::reset_state)
      .def("get_state", &PythonContext::get_state)
      .def("set_state", &PythonContext::set_state)
      .def("truncate_state", &PythonContext::truncate_state)
      .def("select_state_rows", &PythonContext::select_state_rows)
      .def("fork", &PythonContext::fork)
      .def("cancel", &PythonContext::cancel);

  module.def("check", [](const Engine& engine, const nb::list& inputs, double tolerance) {
    const Views given(inputs, "the host");
    return to_dict(without_gil([&] { return check(engine, given.by_name, tolerance); }));
  });

  nb::class_<Benchmark>(module, "Benchmark")
      .def("__init__",
           [](Benchmark* self, const Engine& engine, const nb::list& inputs, int threads) {
             const Views given(inputs, "the host");
             without_gil([&] { new (self) Benchmark(engine, given.by_name, threads); });
           })
      .def("time", [](Benchmark& benchmark) { return without_gil([&] { return benchmark.time(); }); })
      .def("profile", [](Benchmark& benchmark, int runs) {
        return to_dicts(without_gil([&] { return benchmark.profile(runs); }));
      });
}

}  // namespace
}  // namespace ingot::python

NB_MODULE(_native, module) {
  using namespace ingot;
  nanobind::register_exception_translator(python::translate_error);
  // Programs keep arrays and engines in globals, and callbacks tie those together until the end.
  nanobind::set_leak_warnings(false);
  python::prepare_for_exit();
  python::add_host_bytes(module);
  python::add_engine(module);
  python::add_running(module);
  python::add_address_call(module);
  python::add_generator(module);
  python::add_network(module);
  python::add_partition(module);
  module.def("version", &version);
  module.def("gpu_count", [] { return gpu_count(); });
  module.def("memory_usage", [](const std::string& device) { return python::to_dict(memory_usage(device)); });
  module.def("set_memory_limit", &set_memory_limit);
  module.def("trim_memory", &trim_memory);
  module.def("set_seed", [](std::uint64_t seed) { set_seed(seed); });
  module.def("clear_seed", [] { set_seed(std::nullopt); });
}
