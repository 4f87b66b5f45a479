#pragma once

#include "lower/block_builder.h"

namespace ingot {

// Which stage of a block knows which symbols.
class Stages {
 public:
  explicit Stages(const Graph& graph);
  // The first stage in which all of them can be evaluated.
  int of(std::span<const Dim> dims) const;

 private:
  std::unordered_map<int, int> bound_in_;
};

using Homes = std::unordered_map<Value, Operand>;

// Decides where every tensor that a kernel writes will lie, and adds the buffers. A tensor that ends up in
// an output or a concatenation is written there at once, where its kernel can.
// The graph's outputs get the buffers `output_buffers`.
Homes place_tensors(const Graph& graph, const Backend& backend, std::span<const std::uint32_t> output_buffers,
                    BlockBuilder& block);

// Whether an output of the graph can have an input's memory: it is that input, or updates it in place, and
// nothing needs the old value afterwards.
bool is_updated_in_place(const Graph& graph, Value input, Value output);

// The input of the graph, if any, whose memory a caller may also give to that output.
std::optional<std::size_t> input_to_share(const Graph& graph, Value output);

// A new temporary with that layout.
Operand add_temporary(BlockBuilder& block, DType dtype, const Layout& layout);

// The dense layout in which the node's kernel certainly takes that input.
Layout natural_input_layout(const Backend& backend, const Node& node, int index);

// Whether lowering gives the node a kernel.
bool needs_kernel(const Node& node);

// The layout that the chain's root must have for its end to have `layout`.
std::optional<Layout> layout_of_root(const ViewChain& chain, Layout layout);

}  // namespace ingot
