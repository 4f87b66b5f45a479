// Between Python objects and the public API's types.
#pragma once

#include <nanobind/nanobind.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gil.h"
#include "ingot/ingot.h"

namespace ingot::python {

namespace nb = nanobind;

// The arguments of one call, as views. It must be destroyed with the GIL held.
class Views {
 public:
  // Each item is (name, C-contiguous array, type number) or (name, DLPack capsule, None).
  Views(const nb::list& items, const std::string& device);

  std::map<std::string, TensorView> by_name;

 private:
  std::vector<std::shared_ptr<const void>> owners_;
};

// (bytes as a buffer, type number, shape)
nb::tuple to_numpy_parts(const Tensor& tensor);
void add_host_bytes(nb::module_& module);
nb::object to_capsule(const Tensor& tensor, int ordinal);

// The callbacks take the GIL, so the result may be used without it while `options` lives.
Options to_options(const nb::dict& options);
Bytes to_bytes(const nb::bytes& bytes);

nb::dict to_dict(const TensorInfo& tensor);
nb::dict to_dict(const DimensionInfo& dimension);
nb::dict to_dict(const MemoryNeed& need);
nb::dict to_dict(const MemoryUsage& usage);
nb::dict to_dict(const StepInfo& step);
nb::dict to_dict(const PlanInfo& plan);
nb::dict to_dict(const EngineInfo& info);
nb::dict to_dict(const LoadReport& report);
nb::dict to_dict(const CheckReport& report);

template <class T>
nb::list to_dicts(const std::vector<T>& items) {
  nb::list list;
  for (const T& item : items) list.append(to_dict(item));
  return list;
}

// Model files may hold names that are not UTF-8. They survive the round trip.
nb::str to_str(const std::string& text);
std::string from_str(nb::handle text);
nb::tuple to_tuple(const std::vector<std::string>& texts);
nb::dict to_dict(const std::map<std::string, std::string>& texts);

void add_address_call(nb::module_& module);
void add_generator(nb::module_& module);
void add_network(nb::module_& module);
void add_partition(nb::module_& module);

}  // namespace ingot::python
