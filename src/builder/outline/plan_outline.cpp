// A plan has buffers, and no edges. A node depends on those that wrote the buffers that it reads.
#include "builder/outline/plan_outline.h"

#include <algorithm>
#include <set>

#include "api/describe.h"
#include "base/limits.h"
#include "base/text.h"
#include "cpu/run/launches.h"
#include "runtime/device.h"
#include "runtime/footprint.h"
#include "runtime/placement.h"

namespace ingot::builder {
namespace {

using NodeSet = std::set<std::size_t>;
using BufferKind = plan::Buffer::Kind;

class BlockOutline {
 public:
  BlockOutline(const plan::Plan& plan, std::uint32_t block, runtime::Integers symbols,
               const MeasuredSteps& measured, Outline& outline, int depth = 0)
      : plan_(plan),
        block_(plan.blocks[block]),
        symbols_(symbols),
        slots_(runtime::all_slots(block_, symbols)),
        measured_(measured),
        outline_(outline),
        depth_(depth),
        writers_(block_.buffers.size()) {}

  void add_as_main() {
    for (const plan::Port& port : block_.inputs) writers_[port.address.buffer] = {add_port("input", port)};
    add_stages();
    for (const plan::Port& port : block_.outputs) add_port("output", port);
  }

 private:
  // Gives the nodes that write the block's outputs.
  NodeSet add_as_nested(std::size_t control) {
    for (const plan::Port& port : block_.inputs) writers_[port.address.buffer] = {control};
    add_stages();
    return writers_of(block_.outputs);
  }

  void add_stages() {
    for (const plan::Stage& stage : block_.stages) {
      for (const plan::Step& step : stage.steps) {
        starts_.push_back(outline_.nodes.size());
        add_step(step);
      }
      starts_.push_back(outline_.nodes.size());
      add_control(stage.control);
    }
    starts_.push_back(outline_.nodes.size());
    add_buffers();
  }

  std::size_t add(OutlineNode node, const NodeSet& sources) {
    node.depth = depth_;
    node.sources.assign(sources.begin(), sources.end());
    outline_.nodes.push_back(std::move(node));
    return outline_.nodes.size() - 1;
  }

  std::string type_text(DType dtype, const std::vector<Slot>& shape) const {
    Sizes sizes;
    for (const Slot size : shape) sizes.push_back(slots_[size]);
    return to_string(dtype) + bracketed(sizes);
  }

  NodeSet writers_of(std::span<const plan::Port> ports) const {
    NodeSet nodes;
    for (const plan::Port& port : ports) nodes.merge(NodeSet(writers_[port.address.buffer]));
    return nodes;
  }

  std::size_t add_port(const char* kind, const plan::Port& port) {
    return add({.kind = kind, .step = {port.name}, .result = type_text(port.dtype, port.shape)},
               writers_[port.address.buffer]);
  }

  void add_step(const plan::Step& step) {
    const plan::Launch* launch = Frame{slots_}.choose(step);
    const auto measured = measured_.find(&step);
    if (launch == nullptr && measured == measured_.end()) return;
    if (launch == nullptr) launch = &step.variants.back();  // It had work in an earlier iteration.

    OutlineNode node = {.kind = "step", .result = "scratch"};
    constexpr double kWinogradShortcut = 4;  // 144 multiplications of a tile become 36.
    if (launch->kernel == cpu::WinogradConfig::kKernel) node.shortcut = kWinogradShortcut;
    if (measured == measured_.end()) {
      node.step = api::describe_step(step, *launch, slots_[step.flops], slots_[step.bytes_moved]);
    } else {
      node.step = measured->second.step;
      node.calls = measured->second.calls;
    }

    std::map<std::uint32_t, int> uses;
    for (const plan::Address& address : launch->addresses) ++uses[address.buffer];
    NodeSet sources;
    for (const auto& [index, count] : uses) {
      const plan::Buffer& buffer = block_.buffers[index];
      NodeSet& writers = writers_[index];
      const bool is_result = std::ranges::count(step.result_buffers, index) > 0;
      // A step may read one part of a concatenation while it writes another.
      if (!is_result || count > 1) sources.insert(writers.begin(), writers.end());
      if (is_result || (buffer.scratch && writers.empty())) writers.insert(outline_.nodes.size());
      if (is_result) node.result = type_text(step.result_type, step.result_shape);
      if (buffer.kind == BufferKind::weight) node.weight_bytes += slots_[buffer.bytes];
    }
    add(std::move(node), sources);
  }

  void add_control(const plan::Control& control) {
    if (const auto* read = std::get_if<plan::ReadBack>(&control)) {
      add({.kind = "control", .step = {"read sizes back"}}, writers_[read->values.buffer]);
    } else if (const auto* branch = std::get_if<plan::Branch>(&control)) {
      add_nested("if", branch->arguments, {branch->then_block, branch->else_block}, branch->results);
    } else if (const auto* repeat = std::get_if<plan::Repeat>(&control)) {
      add_nested("loop", repeat->arguments, {repeat->body}, repeat->results);
    }
  }

  void add_nested(const char* name, std::span<const plan::Port> arguments,
                  std::initializer_list<std::uint32_t> blocks, std::span<const plan::Port> results) {
    const std::size_t control = add({.kind = "control", .step = {name}}, writers_of(arguments));
    NodeSet last;
    for (const std::uint32_t block : blocks)
      last.merge(
          BlockOutline(plan_, block, symbols_, measured_, outline_, depth_ + 1).add_as_nested(control));
    const std::size_t end = add({.kind = "control", .step = {fmt::format("end of {}", name)}}, last);
    for (const plan::Port& port : results) writers_[port.address.buffer] = {end};
  }

  // Above those of the blocks within it, as runtime::memory_need counts them.
  void add_buffers() {
    std::int64_t base = 0;
    for (const OutlineBuffer& other : outline_.buffers) base = std::max(base, other.offset + other.bytes);
    std::vector<runtime::Lifetime> lifetimes;
    std::vector<bool> is_scratch;
    for (const plan::Buffer& buffer : block_.buffers) {
      if (buffer.kind != BufferKind::temporary && buffer.kind != BufferKind::result) continue;
      if (slots_[buffer.bytes] <= 0) continue;
      lifetimes.push_back(
          {std::min(slots_[buffer.bytes], limits::kElements), buffer.first_step, buffer.last_step});
      is_scratch.push_back(buffer.scratch);
    }
    const runtime::Placement placement = runtime::place(lifetimes);
    const auto start_of = [&](std::size_t step) { return starts_[std::min(step, starts_.size() - 1)]; };
    for (std::size_t i = 0; i < lifetimes.size(); ++i) {
      const std::size_t first = start_of(lifetimes[i].first_step);
      const std::size_t end = start_of(lifetimes[i].last_step + 1);
      // Otherwise its steps have nothing to do at these sizes.
      if (first < end)
        outline_.buffers.push_back(
            {base + placement.offsets[i], lifetimes[i].bytes, first, end - 1, is_scratch[i]});
    }
  }

  const plan::Plan& plan_;
  const plan::Block& block_;
  runtime::Integers symbols_;
  Sizes slots_;
  const MeasuredSteps& measured_;
  Outline& outline_;
  int depth_;
  std::vector<NodeSet> writers_;     // By buffer.
  std::vector<std::size_t> starts_;  // The first node of each step and control, as buffers count them.
};

}  // namespace

void outline_plan(const plan::Plan& plan, runtime::Integers symbols, const MeasuredSteps& measured,
                  Outline& outline) {
  BlockOutline(plan, 0, symbols, measured, outline).add_as_main();
  outline.memory = runtime::memory_need(plan, symbols);
}

}  // namespace ingot::builder
