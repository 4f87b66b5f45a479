#include "convert.h"

#include <nanobind/ndarray.h>

#include <array>

namespace ingot::python {
namespace {

using nb::dlpack::dtype_code;

struct DLPackType {
  DType dtype;
  dtype_code code;
};

constexpr std::array<DLPackType, 13> kDLPackTypes = {{
    {DType::f16, dtype_code::Float},
    {DType::f32, dtype_code::Float},
    {DType::f64, dtype_code::Float},
    {DType::bf16, dtype_code::Bfloat},
    {DType::boolean, dtype_code::Bool},
    {DType::i8, dtype_code::Int},
    {DType::i16, dtype_code::Int},
    {DType::i32, dtype_code::Int},
    {DType::i64, dtype_code::Int},
    {DType::u8, dtype_code::UInt},
    {DType::u16, dtype_code::UInt},
    {DType::u32, dtype_code::UInt},
    {DType::u64, dtype_code::UInt},
}};

nb::dlpack::dtype dlpack_form(const DLPackType& type) {
  return {static_cast<std::uint8_t>(type.code), static_cast<std::uint8_t>(8 * size_of(type.dtype)), 1};
}

TensorView view_of(const std::string& name, const nb::ndarray<nb::ro>& array, const std::string& device) {
  const std::string own_device = "cuda:" + std::to_string(array.device_id());
  if (array.device_type() != nb::device::cuda::value || own_device != device) {
    throw Error(Code::bad_argument,
                "'" + name + "' is on another device than the engine's, " + device + "; move it there");
  }
  const Shape shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) {
    if (shape[axis] > 1 && array.size() > 0 && array.stride(axis) != stride) {
      throw Error(Code::bad_argument, "'" + name + "' is not contiguous; make a contiguous copy of it");
    }
  }
  for (const DLPackType& type : kDLPackTypes) {
    if (dlpack_form(type) == array.dtype()) return {array.data(), type.dtype, shape, Location::device};
  }
  throw Error(Code::bad_type,
              "'" + name + "' has a type that cannot pass through DLPack; give a NumPy array");
}

nb::capsule owner_of(const Tensor& tensor) {
  using Owner = std::shared_ptr<const void>;
  return {new Owner(tensor.owner), [](void* owner) noexcept { delete static_cast<Owner*>(owner); }};
}

// A buffer for NumPy, which costs a microsecond less than nanobind's own array.
struct HostBytes {
  void* data;
  std::size_t size;
  std::shared_ptr<const void> owner;
};

int share_bytes(PyObject* self, Py_buffer* view, int flags) {
  const HostBytes& bytes = *nb::inst_ptr<HostBytes>(self);
  return PyBuffer_FillInfo(view, self, bytes.data, static_cast<Py_ssize_t>(bytes.size), 0, flags);
}

nb::tuple to_tuple(const Shape& shape) {
  nb::list list;
  for (const std::int64_t size : shape) list.append(size);
  return nb::tuple(list);
}

Shape to_shape(nb::handle sizes) {
  Shape shape;
  for (const nb::handle size : sizes) shape.push_back(nb::cast<std::int64_t>(size));
  return shape;
}

std::map<std::string, std::string> to_texts(nb::handle dictionary) {
  std::map<std::string, std::string> texts;
  for (const auto [key, value] : nb::cast<nb::dict>(dictionary)) texts[from_str(key)] = from_str(value);
  return texts;
}

using namespace nb::literals;

// A dictionary from keyword arguments.
template <class... Fields>
nb::dict record(Fields&&... fields) {
  return nb::cast<nb::dict>(
      nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(std::forward<Fields>(fields)...));
}

}  // namespace

nb::str to_str(const std::string& text) {
  return nb::steal<nb::str>(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape"));
}

nb::tuple to_tuple(const std::vector<std::string>& texts) {
  nb::list list;
  for (const std::string& text : texts) list.append(to_str(text));
  return nb::tuple(list);
}

std::string from_str(nb::handle text) {
  const auto bytes = nb::steal<nb::bytes>(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
  if (!bytes.is_valid()) throw nb::python_error();
  return {bytes.c_str(), bytes.size()};
}

Views::Views(const nb::list& items, const std::string& device) {
  for (const nb::handle item : items) {
    const std::string name = from_str(item[0]);
    if (item[2].is_none()) {
      const auto array = std::make_shared<nb::ndarray<nb::ro>>(nb::cast<nb::ndarray<nb::ro>>(item[1]));
      by_name[name] = view_of(name, *array, device);
      owners_.push_back(array);
      continue;
    }
    // Asking for no format admits ml_dtypes' types, which the buffer protocol cannot name.
    const std::shared_ptr<Py_buffer> buffer(new Py_buffer{}, [](Py_buffer* held) {
      PyBuffer_Release(held);
      delete held;
    });
    if (PyObject_GetBuffer(item[1].ptr(), buffer.get(), PyBUF_ND) != 0) throw nb::python_error();
    by_name[name] = {buffer->buf, static_cast<DType>(nb::cast<int>(item[2])),
                     Shape(buffer->shape, buffer->shape + buffer->ndim), Location::host};
    owners_.push_back(buffer);
  }
}

nb::tuple to_numpy_parts(const Tensor& tensor) {
  return nb::make_tuple(HostBytes{tensor.data, tensor.bytes(), tensor.owner}, static_cast<int>(tensor.dtype),
                        to_tuple(tensor.shape));
}

void add_host_bytes(nb::module_& module) {
  static std::array<PyType_Slot, 2> slots = {{{Py_bf_getbuffer, reinterpret_cast<void*>(share_bytes)}, {}}};
  const nb::class_<HostBytes> type(module, "HostBytes", nb::type_slots(slots.data()));
}

nb::object to_capsule(const Tensor& tensor, int ordinal) {
  const std::vector<std::size_t> shape(tensor.shape.begin(), tensor.shape.end());
  for (const DLPackType& type : kDLPackTypes) {
    if (type.dtype != tensor.dtype) continue;
    return nb::cast(nb::ndarray<>(tensor.data, shape.size(), shape.data(), owner_of(tensor), nullptr,
                                  dlpack_form(type), nb::device::cuda::value, ordinal));
  }
  throw Error(Code::bad_type, to_string(tensor.dtype) + " cannot pass through DLPack; run on NumPy arrays");
}

namespace {

Calibration to_calibration(nb::handle settings) {
  Calibration calibration{.method = from_str(settings["method"]),
                          .max_error = nb::cast<double>(settings["max_error"])};
  for (const auto [name, given] : nb::cast<nb::dict>(settings["ranges"])) {
    TensorRange& range =
        calibration.ranges[from_str(name)] = {nb::cast<float>(given[0]), nb::cast<float>(given[1])};
    for (const nb::handle scale : given[2]) range.channel_scales.push_back(nb::cast<float>(scale));
    const auto covariance = nb::cast<nb::bytes>(given[3]);
    range.covariance.assign(covariance.c_str(), covariance.c_str() + covariance.size());
  }
  for (const nb::handle layer : settings["float_layers"]) calibration.float_layers.push_back(from_str(layer));
  if (settings["next"].is_none()) return calibration;
  calibration.next = [settings](const std::vector<TensorInfo>& inputs) -> std::optional<Feed> {
    return with_gil([&]() -> std::optional<Feed> {
      const nb::object items = settings["next"](to_dicts(inputs));
      if (items.is_none()) return std::nullopt;
      Feed feed;
      const Views views(nb::cast<nb::list>(items), "the host");
      for (const auto& [name, view] : views.by_name) {
        feed[name] = Tensor::allocate(view.dtype, view.shape);
        std::copy_n(view.as<std::byte>(), view.bytes(), feed[name].as<std::byte>());
      }
      return feed;
    });
  };
  return calibration;
}

}  // namespace

Options to_options(const nb::dict& options) {
  Options result;
  result.calibration = to_calibration(options["calibration"]);
  result.device = from_str(options["device"]);
  result.memory_limit = from_str(options["memory_limit"]);
  result.precision = from_str(options["precision"]);
  result.weight_precision = from_str(options["weight_precision"]);
  for (const nb::handle ranges : options["profiles"]) {
    Profile& profile = result.profiles.emplace_back();
    for (const auto [name, range] : nb::cast<nb::dict>(ranges)) {
      profile[from_str(name)] = {to_shape(range[0]), to_shape(range[1]), to_shape(range[2])};
    }
  }
  result.input_formats = to_texts(options["input_formats"]);
  result.output_formats = to_texts(options["output_formats"]);
  for (const nb::handle node : options["keep_fp32"]) result.keep_fp32.push_back(from_str(node));
  result.weights = from_str(options["weights"]);
  result.effort = nb::cast<int>(options["effort"]);
  result.scratch_limit = nb::cast<std::size_t>(options["scratch_limit"]);
  result.share_weights = nb::cast<bool>(options["share_weights"]);
  result.map_files = nb::cast<bool>(options["map_files"]);
  result.state = to_texts(options["state"]);
  result.metadata = to_texts(options["metadata"]);

  const nb::handle callbacks = options;
  result.progress = [callbacks](std::string_view phase, std::size_t done, std::size_t total) {
    with_gil([&] {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!callbacks["progress"].is_none()) callbacks["progress"](to_str(std::string(phase)), done, total);
    });
  };
  result.log = [callbacks](Verbosity verbosity, std::string_view message) {
    with_gil([&] { callbacks["log"](verbosity == Verbosity::note, to_str(std::string(message))); });
  };
  return result;
}

Bytes to_bytes(const nb::bytes& bytes) {
  Bytes result(bytes.data(), bytes.size());
  result.owner = std::shared_ptr<PyObject>(bytes.inc_ref().ptr(),
                                           [](PyObject* object) { with_gil([&] { Py_DECREF(object); }); });
  return result;
}

nb::dict to_dict(const std::map<std::string, std::string>& texts) {
  nb::dict dictionary;
  for (const auto& [key, value] : texts) dictionary[to_str(key)] = to_str(value);
  return dictionary;
}

nb::dict to_dict(const TensorInfo& tensor) {
  return record("name"_a = to_str(tensor.name), "dtype"_a = static_cast<int>(tensor.dtype),
                "shape"_a = to_tuple(tensor.shape), "axes"_a = to_tuple(tensor.axes),
                "typical_shape"_a = to_tuple(tensor.typical_shape), "is_sequence"_a = tensor.is_sequence,
                "is_optional"_a = tensor.is_optional);
}

nb::dict to_dict(const DimensionInfo& dimension) {
  return record("name"_a = to_str(dimension.name), "min"_a = to_tuple(dimension.min),
                "opt"_a = to_tuple(dimension.opt), "max"_a = to_tuple(dimension.max));
}

nb::dict to_dict(const MemoryNeed& need) {
  return record("weights"_a = need.weights, "code"_a = need.code, "activations"_a = need.activations,
                "scratch"_a = need.scratch, "total"_a = need.total());
}

nb::dict to_dict(const MemoryUsage& usage) {
  return record("weights"_a = usage.weights, "code"_a = usage.code, "arenas"_a = usage.arenas,
                "staging"_a = usage.staging, "tensors"_a = usage.tensors, "total"_a = usage.total(),
                "peak"_a = usage.peak, "limit"_a = usage.limit);
}

nb::dict to_dict(const StepInfo& step) {
  return record("name"_a = to_str(step.name), "kernel"_a = to_str(step.kernel),
                "nodes"_a = to_tuple(step.nodes), "flops"_a = step.flops, "bytes_moved"_a = step.bytes_moved,
                "precision"_a = to_str(step.precision), "reason"_a = to_str(step.reason),
                "seconds"_a = step.seconds, "peak_flops"_a = step.peak_flops,
                "peak_bandwidth"_a = step.peak_bandwidth);
}

nb::dict to_dict(const PlanInfo& plan) {
  return record("target"_a = to_str(plan.target), "is_current"_a = plan.is_current,
                "steps"_a = to_dicts(plan.steps), "typical_memory"_a = to_dict(plan.typical_memory),
                "largest_memory"_a = to_dict(plan.largest_memory));
}

nb::dict to_dict(const EngineInfo& info) {
  const nb::dict ranges;
  for (const auto& [name, range] : info.ranges) {
    nb::list scales;
    for (const float scale : range.channel_scales) scales.append(scale);
    ranges[to_str(name)] = nb::make_tuple(range.low, range.high, nb::tuple(scales),
                                          nb::bytes(range.covariance.data(), range.covariance.size()));
  }
  return record("producer"_a = to_str(info.producer), "precision"_a = to_str(info.precision),
                "file_bytes"_a = info.file_bytes, "metadata"_a = to_dict(info.metadata), "ranges"_a = ranges,
                "inputs"_a = to_dicts(info.inputs), "outputs"_a = to_dicts(info.outputs),
                "dimensions"_a = to_dicts(info.dimensions), "plans"_a = to_dicts(info.plans),
                "state"_a = to_dict(info.state), "weight_precision"_a = to_str(info.weight_precision));
}

nb::dict to_dict(const LoadReport& report) {
  return record("driver"_a = report.driver, "map"_a = report.map, "build"_a = report.build,
                "verify"_a = report.verify, "upload"_a = report.upload, "code"_a = report.code,
                "total"_a = report.total(), "cache_miss"_a = to_str(report.cache_miss));
}

nb::dict to_dict(const CheckReport& report) {
  const nb::dict errors;
  for (const OutputCheck& output : report.outputs) errors[to_str(output.name)] = output.error;
  return record("passed"_a = report.passed, "tolerance"_a = report.tolerance, "errors"_a = errors,
                "node"_a = to_str(report.node), "finding"_a = to_str(report.finding));
}

}  // namespace ingot::python
