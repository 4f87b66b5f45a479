#include "cuda/run/graph.h"

#include <algorithm>

#include "cuda/run/kernel_call.h"

namespace ingot::cuda {

std::vector<Access> accesses_of(const plan::Launch& launch, const plan::Block& block, const Frame& frame) {
  const LaunchHeader header = header_of(launch);
  std::vector<Access> accesses;
  for (std::size_t i = 0; i < launch.addresses.size(); ++i) {
    const std::uint32_t buffer = launch.addresses[i].buffer;
    if (block.buffers[buffer].kind == plan::Buffer::Kind::weight) continue;
    const auto begin = reinterpret_cast<std::uintptr_t>(frame.buffers[buffer]);
    accesses.push_back({buffer, begin, begin + frame.slots[block.buffers[buffer].bytes],
                        (header.reads >> i & 1) != 0, (header.writes >> i & 1) != 0});
  }
  return accesses;
}

KernelGraph::KernelGraph(Gpu& gpu) : gpu_(gpu) { driver().create_graph(&graph_, 0); }

KernelGraph::~KernelGraph() {
  release_quietly(gpu_, [&] {
    if (executable_ != nullptr) driver().destroy_graph_exec(executable_);
    driver().destroy_graph(graph_);
  });
}

void KernelGraph::add(const LoadedLaunch& kernel, const Frame& frame, std::span<const int> after) {
  std::vector<GraphNodeHandle> earlier;
  for (const int index : after) earlier.push_back(nodes_[index]);
  const bool overlaps = header_of(*kernel.launch).overlaps != 0 && driver().add_edges.exists();

  KernelCall call(kernel.function, *kernel.launch, frame);
  const KernelNodeParameters parameters = call.node_parameters();
  GraphNodeHandle& node = nodes_.emplace_back();
  driver().add_kernel_node(&node, graph_, earlier.data(), overlaps ? 0 : earlier.size(), &parameters);
  if (!overlaps) return;
  const GraphEdge edge{.from_port = GraphEdge::kProgrammatic, .type = GraphEdge::kProgrammatic};
  for (const GraphNodeHandle& from : earlier) driver().add_edges(graph_, &from, &node, &edge, 1);
}

void KernelGraph::update(int index, const LoadedLaunch& kernel, const Frame& frame) {
  KernelCall call(kernel.function, *kernel.launch, frame);
  const KernelNodeParameters parameters = call.node_parameters();
  driver().update_kernel_node(executable_, nodes_[index], &parameters);
}

void KernelGraph::launch(StreamHandle stream) {
  if (executable_ == nullptr) driver().instantiate_graph(&executable_, graph_, 0);
  driver().launch_graph(executable_, stream);
}

double time_graph(KernelGraph& graph, int kernels, int runs, Device& device, StreamHandle stream) {
  // The launches are queued back to back, so the host's latency falls in the first alone.
  std::vector<std::unique_ptr<Event>> marks;
  for (int run = 0; run <= runs; ++run) marks.push_back(device.create_event(true));
  for (const std::unique_ptr<Event>& mark : marks) {
    graph.launch(stream);
    mark->record(stream);
  }
  marks.back()->wait();
  std::vector<double> seconds;
  for (int run = 0; run < runs; ++run) seconds.push_back(marks[run + 1]->seconds_since(*marks[run]));
  std::sort(seconds.begin(), seconds.end());
  return seconds[(runs - 1) / 2] / kernels;
}

}  // namespace ingot::cuda
