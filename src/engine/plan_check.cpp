#include "engine/plan_check.h"

#include <algorithm>

#include "base/dtype.h"

namespace ingot::engine {
namespace {

bool is_index(std::int64_t index, std::size_t size) { return static_cast<std::uint64_t>(index) < size; }

// Each `fits` takes one kind of table.
class BlockCheck {
 public:
  BlockCheck(const plan::Plan& plan, std::size_t index)
      : plan_(plan), index_(index), block_(plan.blocks[index]) {}

  bool passes() const {
    for (std::size_t slot = 0; slot < block_.shape_program.size(); ++slot) {
      if (!fits(block_.shape_program[slot], slot)) return false;
    }
    return !block_.stages.empty() && std::ranges::is_sorted(block_.stages, {}, &plan::Stage::slots_end) &&
           fits(block_.inputs) && fits(block_.outputs) && fits(block_.buffers) && fits(block_.stages);
  }

 private:
  bool is_symbol(std::int64_t symbol) const { return is_index(symbol, plan_.symbols.size()); }
  // It comes later, so that none runs itself.
  bool is_inner_block(std::uint32_t block) const { return block > index_ && block < plan_.blocks.size(); }

  template <class T>
  bool fits(const std::vector<T>& items) const {
    return std::ranges::all_of(items, [this](const T& item) { return this->fits(item); });
  }

  bool fits(const ShapeInstruction& instruction, std::size_t slot) const {
    if (instruction.op == ShapeOp::constant) return true;
    if (instruction.op == ShapeOp::symbol) return is_symbol(instruction.a);
    return instruction.op <= kLastShapeOp && is_index(instruction.a, slot) && is_index(instruction.b, slot);
  }

  bool fits(Slot slot) const { return slot < block_.shape_program.size(); }
  bool fits(const plan::Address& address) const {
    return address.buffer < block_.buffers.size() && fits(address.byte_offset);
  }

  bool fits(const plan::Buffer& buffer) const {
    using Kind = plan::Buffer::Kind;
    if (buffer.kind == Kind::input && buffer.index >= block_.inputs.size()) return false;
    if (buffer.kind == Kind::output && buffer.index >= block_.outputs.size()) return false;
    if (buffer.kind == Kind::weight && buffer.index >= plan_.weight_bytes.size()) return false;
    if (buffer.kind == Kind::status && buffer.index >= sizeof(plan::Status)) return false;
    return buffer.kind <= Kind::status && fits(buffer.bytes) && buffer.stage < block_.stages.size() &&
           buffer.first_step <= buffer.last_step && buffer.last_step <= steps_;
  }

  bool fits(const plan::Port& port) const {
    const auto is_symbol_or_none = [this](std::int32_t symbol) { return symbol == -1 || is_symbol(symbol); };
    return is_valid(port.dtype) && fits(port.shape) && fits(port.address) &&
           port.binds.size() == port.shape.size() && port.shape_text.size() == port.shape.size() &&
           std::ranges::all_of(port.binds, is_symbol_or_none) &&
           (port.updated_input == -1 ||
            (is_index(port.updated_input, block_.inputs.size()) && is_symbol(port.shares_symbol)));
  }

  bool fits(const plan::Launch& launch) const {
    return fits(launch.guard) && fits(launch.addresses) && fits(launch.sizes) &&
           (launch.code == -1 || is_index(launch.code, plan_.code.size()));
  }
  bool fits(const plan::Step& step) const {
    const auto is_buffer = [this](std::uint32_t buffer) { return buffer < block_.buffers.size(); };
    return std::ranges::all_of(step.result_buffers, is_buffer) && fits(step.flops) &&
           fits(step.bytes_moved) && fits(step.variants) && is_valid(step.result_type) &&
           fits(step.result_shape);
  }
  bool fits(const plan::Check& check) const { return fits(check.holds) && fits(check.values); }

  bool fits(const plan::Control& control) const {
    if (const auto* read = std::get_if<plan::ReadBack>(&control)) {
      return fits(read->values) &&
             std::ranges::all_of(read->symbols, [this](std::int32_t symbol) { return is_symbol(symbol); });
    }
    if (const auto* branch = std::get_if<plan::Branch>(&control)) {
      return fits(branch->condition) && is_inner_block(branch->then_block) &&
             is_inner_block(branch->else_block) && fits(branch->arguments) && fits(branch->results);
    }
    const auto* repeat = std::get_if<plan::Repeat>(&control);
    return repeat == nullptr ||
           (fits(repeat->limit) && is_symbol(repeat->iteration_symbol) && is_inner_block(repeat->body) &&
            fits(repeat->arguments) && fits(repeat->results));
  }

  bool fits(const plan::Stage& stage) const {
    return stage.slots_end <= block_.shape_program.size() && fits(stage.checks) && fits(stage.steps) &&
           fits(stage.control);
  }

  std::size_t count_steps() const {
    std::size_t steps = 0;
    for (const plan::Stage& stage : block_.stages) steps += stage.steps.size() + 1;
    return steps;
  }

  const plan::Plan& plan_;
  std::size_t index_;
  const plan::Block& block_;
  std::size_t steps_ = count_steps();
};

bool is_among_inputs(const plan::Cache& cache, const std::vector<plan::Port>& inputs) {
  const auto has_axis = [&](const std::string& name, std::int64_t axis) {
    const auto port = std::ranges::find(inputs, name, &plan::Port::name);
    return port != inputs.end() && is_index(axis, port->shape.size());
  };
  return is_valid(cache.model_type) && cache.axis > 0 && has_axis(cache.input, cache.axis) &&
         has_axis(cache.lengths, 0) && has_axis(cache.bound, 1) &&
         (cache.grows_with.empty() ? cache.growth >= 0 : has_axis(cache.grows_with, cache.growth));
}

}  // namespace

bool is_well_formed(const plan::Plan& plan) {
  for (std::size_t block = 0; block < plan.blocks.size(); ++block) {
    if (!BlockCheck(plan, block).passes()) return false;
  }
  const auto has_whole_hints = [](const plan::SymbolInfo& symbol) {
    return symbol.min.size() == symbol.opt.size() && symbol.max.size() == symbol.opt.size();
  };
  const auto is_symbol_or_none = [&](std::int32_t symbol) {
    return symbol == -1 || is_index(symbol, plan.symbols.size());
  };
  return !plan.blocks.empty() && std::ranges::all_of(plan.symbols, has_whole_hints) &&
         is_symbol_or_none(plan.row_symbol) && is_symbol_or_none(plan.lean_symbol) &&
         std::ranges::all_of(plan.caches, [&](const plan::Cache& cache) {
           return is_among_inputs(cache, plan.blocks.front().inputs);
         });
}

}  // namespace ingot::engine
