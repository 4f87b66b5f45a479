#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "convert.h"

namespace ingot::python {
namespace {

class PythonPartition {
 public:
  PythonPartition(nb::handle model, const nb::dict& options, std::size_t min_nodes, const nb::list& excluded)
      : options_(options), partition_(cut(model, options, min_nodes, excluded)) {}

  nb::list nodes() const {
    nb::list list;
    for (const NodeInfo& node : partition_.nodes()) {
      list.append(nb::make_tuple(to_str(node.name), to_str(node.operator_name), to_tuple(node.outputs),
                                 to_str(node.refusal)));
    }
    return list;
  }

  nb::list parts() const {
    nb::list list;
    for (const PartInfo& part : partition_.parts())
      list.append(nb::make_tuple(part.is_taken, part.nodes, to_tuple(part.inputs), to_tuple(part.outputs)));
    return list;
  }

  Engine load(std::size_t part) const { return partition_.load(part); }

  nb::bytes model(std::size_t part) const {
    const Bytes bytes = partition_.model(part);
    return nb::bytes(bytes.data, bytes.size);
  }

 private:
  static Partition cut(nb::handle model, const nb::dict& options, std::size_t min_nodes,
                       const nb::list& excluded) {
    PartitionRules rules = {.min_nodes = min_nodes};
    for (const nb::handle name : excluded) rules.excluded.push_back(from_str(name));
    if (nb::isinstance<nb::bytes>(model))
      return Partition(to_bytes(nb::borrow<nb::bytes>(model)), to_options(options), rules);
    return Partition(std::filesystem::path(from_str(model)), to_options(options), rules);
  }

  nb::dict options_;  // The partition's callbacks borrow it.
  Partition partition_;
};

using NodePairs = std::vector<std::pair<bool, std::vector<std::size_t>>>;

}  // namespace

void add_partition(nb::module_& module) {
  nb::class_<PythonPartition>(module, "Partition")
      .def(nb::init<nb::handle, const nb::dict&, std::size_t, const nb::list&>())
      .def("nodes", &PythonPartition::nodes)
      .def("parts", &PythonPartition::parts)
      .def("load", &PythonPartition::load, nb::call_guard<GilReleased>())
      .def("model", &PythonPartition::model);

  module.def("group_nodes", [](const NodePairs& pairs) {
    std::vector<GraphNode> nodes;
    for (const auto& [is_taken, reads] : pairs) nodes.push_back({is_taken, reads});
    return group_nodes(nodes);
  });
}

}  // namespace ingot::python
