// The driver's functions for modules, launches and graphs. A function's handle is its module's.
#include <elf.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "machine.h"

using namespace stand_in;

namespace {

struct LaunchConfig {
  Extents extents;
  Handle stream;
};

struct NodeParameters {
  Handle function;
  Extents extents;
  void** arguments;
};

template <class T>
T read_at(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// The kernel's attributes are records: a format, a name, and two bytes that are the value or its length.
std::size_t parameter_bytes_in(std::string_view attributes) {
  constexpr char kHasLength = 4;
  constexpr char kParameterBytes = 0x19;
  constexpr std::size_t kRecordBytes = 4;
  while (attributes.size() >= kRecordBytes) {
    const auto value = read_at<std::uint16_t>(attributes.data() + 2);
    if (attributes[1] == kParameterBytes) return value;
    attributes.remove_prefix(kRecordBytes + (attributes[0] == kHasLength ? value : 0));
  }
  return 0;
}

std::size_t parameter_bytes_of(Machine& m, const char* cubin) {
  if (std::memcmp(cubin, ELFMAG, SELFMAG) != 0) m.refuse(invalid_image, "it is not a cubin");
  const auto header = read_at<Elf64_Ehdr>(cubin);
  const auto section = [&](int i) {
    return read_at<Elf64_Shdr>(cubin + header.e_shoff + i * sizeof(Elf64_Shdr));
  };
  const char* names = cubin + section(header.e_shstrndx).sh_offset;
  for (int i = 0; i < header.e_shnum; ++i) {
    if (std::string_view(names + section(i).sh_name) == ".nv.info.entry")
      return parameter_bytes_in({cubin + section(i).sh_offset, section(i).sh_size});
  }
  m.refuse(invalid_image, "it has no kernel named entry");
}

// Ingot's kernels have one parameter, a struct.
Launch launch_of(Machine& m, Handle function, const Extents& extents, void** arguments) {
  constexpr unsigned kMostThreads = 1024;
  const unsigned threads = extents.block[0] * extents.block[1] * extents.block[2];
  if (std::ranges::count(extents.grid, 0) != 0 || threads == 0 || threads > kMostThreads)
    m.refuse(invalid_value, "a grid or a block that no GPU launches");
  const Module& module = m.find<Module>(function);
  if (module.program &&
      static_shared_bytes(*module.program) + extents.shared_bytes > m.setting("shared_kibibytes") * 1024UL)
    m.refuse(invalid_value, "more shared memory than a block may have");
  Launch launch = {function, extents,
                   std::vector<Address>((module.parameter_bytes + sizeof(Address) - 1) / sizeof(Address))};
  std::memcpy(launch.words.data(), arguments[0], module.parameter_bytes);
  return launch;
}

// A node's handle is its place in its graph, from 1.
Launch& node_at(Machine& m, Handle graph, Handle node) {
  std::vector<Launch>& nodes = m.find<Graph>(graph).nodes;
  if (node == 0 || node > nodes.size()) m.refuse(invalid_value, "a node that the graph does not have");
  return nodes[node - 1];
}

}  // namespace

STAND_IN_API int cuModuleLoadData(Handle* module, const char* code) {
  constexpr std::string_view kStartOfPtx = "//";
  return call(__func__, [&](Machine& m) {
    m.check_no_capture();
    auto loaded = std::make_unique<Module>();
    if (std::string_view(code).starts_with(kStartOfPtx)) loaded->program = emulator::parse(code);
    loaded->parameter_bytes =
        loaded->program ? parameter_bytes(*loaded->program) : parameter_bytes_of(m, code);
    *module = m.add(std::move(loaded));
  });
}

STAND_IN_API int cuModuleUnload(Handle module) {
  return call(__func__, [&](Machine& m) { m.remove<Module>(module); });
}

STAND_IN_API int cuModuleGetFunction(Handle* function, Handle module, const char* /*name*/) {
  return call(__func__, [&](Machine& m) { m.find<Module>(*function = module); });
}

STAND_IN_API int cuFuncGetAttribute(int* value, int /*attribute*/, Handle function) {
  *value = 0;
  return call(__func__, [&](Machine& m) { m.find<Module>(function); });
}

STAND_IN_API int cuFuncSetAttribute(Handle function, int /*attribute*/, int /*value*/) {
  return call(__func__, [&](Machine& m) { m.find<Module>(function); });
}

STAND_IN_API int cuLaunchKernelEx(const LaunchConfig* config, Handle function, void** arguments) {
  return call(__func__, [&](Machine& m) {
    m.run(launch_of(m, function, config->extents, arguments), m.stream(config->stream));
  });
}

STAND_IN_API int cuGraphCreate(Handle* graph, unsigned /*flags*/) {
  return call(__func__, [&](Machine& m) { *graph = m.add(std::make_unique<Graph>()); });
}

STAND_IN_API int cuGraphDestroy(Handle graph) {
  return call(__func__, [&](Machine& m) { m.remove<Graph>(graph); });
}

STAND_IN_API int cuGraphAddKernelNode_v2(Handle* node, Handle graph, const Handle* after, std::size_t count,
                                         const NodeParameters* parameters) {
  return call(__func__, [&](Machine& m) {
    for (std::size_t i = 0; i < count; ++i) node_at(m, graph, after[i]);
    std::vector<Launch>& nodes = m.find<Graph>(graph).nodes;
    nodes.push_back(launch_of(m, parameters->function, parameters->extents, parameters->arguments));
    *node = nodes.size();
  });
}

STAND_IN_API int cuGraphAddDependencies_v2(Handle graph, const Handle* from, const Handle* to,
                                           const void* /*edges*/, std::size_t count) {
  return call(__func__, [&](Machine& m) {
    for (std::size_t i = 0; i < count; ++i) {
      if (&node_at(m, graph, from[i]) >= &node_at(m, graph, to[i]))
        m.refuse(invalid_value, "an edge backwards");
    }
  });
}

STAND_IN_API int cuGraphInstantiateWithFlags(Handle* executable, Handle graph, std::uint64_t /*flags*/) {
  return call(__func__,
              [&](Machine& m) { *executable = m.add(std::make_unique<Graph>(m.find<Graph>(graph))); });
}

STAND_IN_API int cuGraphExecDestroy(Handle executable) {
  return call(__func__, [&](Machine& m) { m.remove<Graph>(executable); });
}

STAND_IN_API int cuGraphExecKernelNodeSetParams_v2(Handle executable, Handle node,
                                                   const NodeParameters* parameters) {
  return call(__func__, [&](Machine& m) {
    node_at(m, executable, node) =
        launch_of(m, parameters->function, parameters->extents, parameters->arguments);
  });
}

STAND_IN_API int cuGraphLaunch(Handle executable, Handle stream) {
  return call(__func__, [&](Machine& m) {
    for (const Launch& launch : m.find<Graph>(executable).nodes) m.run(launch, m.stream(stream));
  });
}
