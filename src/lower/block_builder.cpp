#include "lower/block_builder.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "ir/ops/stored.h"
#include "ir/ops/views.h"
#include "shape/extent.h"

namespace ingot {

std::uint32_t WeightTable::add(Value constant) {
  // So a table that is also a layer's weights is stored once, whatever shape each reads it in.
  while (producer<Reshape>(constant) != nullptr || producer<Stored>(constant) != nullptr)
    constant = constant.node->inputs[0];
  INGOT_ASSERT(constant.is_constant());
  const auto [found, is_new] = index_.emplace(constant, static_cast<std::uint32_t>(values_.size()));
  if (is_new) values_.push_back(constant);
  return found->second;
}

BlockBuilder::BlockBuilder(WeightTable& weights, const Backend& backend)
    : weights_(weights), scratch_limit_(backend.scratch_limit), is_lean_(backend.is_lean) {
  block_.stages.emplace_back();
  slot(0);  // So that a Slot left at its default means zero.
}

Slot BlockBuilder::slot_for(const ShapeInstruction& instruction) {
  const auto next = static_cast<Slot>(block_.shape_program.size());
  const auto [found, is_new] = slots_.emplace(std::tuple(instruction.op, instruction.a, instruction.b), next);
  if (is_new) block_.shape_program.push_back(instruction);
  return found->second;
}

Slot BlockBuilder::slot(const Dim& dim) {
  return compile_dim(dim, [&](const ShapeInstruction& instruction) { return slot_for(instruction); });
}

std::uint32_t BlockBuilder::add_buffer(plan::Buffer::Kind kind, const Dim& bytes, std::uint32_t index) {
  block_.buffers.push_back({.kind = kind, .index = index});
  unused_sizes_.emplace_back(bytes);
  return static_cast<std::uint32_t>(block_.buffers.size() - 1);
}

void BlockBuilder::touch(std::uint32_t index) {
  plan::Buffer& buffer = block_.buffers[index];
  if (std::optional<Dim>& bytes = unused_sizes_[index]) {
    buffer.bytes = slot(*bytes);
    buffer.stage = static_cast<std::uint32_t>(block_.stages.size() - 1);
    buffer.first_step = step_count_;
    bytes.reset();
  }
  buffer.last_step = step_count_;
}

plan::Address BlockBuilder::address(const Operand& operand) {
  INGOT_ASSERT(!operand.is_iota);
  const std::uint32_t buffer = operand.stored ? weight(operand.stored).buffer : operand.buffer;
  return {buffer, slot(operand.layout.offset * static_cast<std::int64_t>(size_of(operand.dtype)))};
}

plan::Address BlockBuilder::weight(Value constant) {
  const std::uint32_t index = weights_.add(constant);
  if (!weight_buffers_.contains(index)) {
    const Dim bytes = product(constant.shape()) * static_cast<std::int64_t>(size_of(constant.dtype()));
    weight_buffers_[index] = add_buffer(plan::Buffer::Kind::weight, bytes, index);
  }
  return {weight_buffers_[index], slot(0)};
}

plan::Address BlockBuilder::scratch(const Dim& bytes) {
  const std::uint32_t buffer = add_buffer(plan::Buffer::Kind::temporary, bytes);
  block_.buffers[buffer].scratch = true;
  return {buffer, slot(0)};
}

std::uint32_t BlockBuilder::status_buffer(std::size_t offset, std::size_t bytes) {
  if (!status_buffers_.contains(offset))
    status_buffers_[offset] =
        add_buffer(plan::Buffer::Kind::status, static_cast<std::int64_t>(bytes), offset);
  return status_buffers_[offset];
}

plan::Address BlockBuilder::fault() {
  return {status_buffer(offsetof(plan::Status, fault), sizeof(plan::Status::fault)), slot(0)};
}

Operand BlockBuilder::seed() {
  return {.dtype = DType::u32,
          .layout = Layout::dense({2}),
          .buffer = status_buffer(offsetof(plan::Status, seed), sizeof(plan::Status::seed))};
}

Dim BlockBuilder::scratch_fits(const Dim& bytes) const {
  constexpr std::size_t kBeyondAnyDevice = std::size_t{1} << 48;
  if (scratch_limit_ == 0 || scratch_limit_ >= kBeyondAnyDevice) return 1 - is_lean_;
  return (1 - is_lean_) * is_at_most(bytes, static_cast<std::int64_t>(scratch_limit_));
}

Operand BlockBuilder::scratch_tensor(DType dtype, Dims shape) {
  const plan::Address start = scratch(product(shape) * static_cast<std::int64_t>(size_of(dtype)));
  return {.dtype = dtype, .layout = Layout::dense(std::move(shape)), .buffer = start.buffer};
}

void BlockBuilder::begin_task(std::vector<std::string> origins, const Dim& has_work, const Dim& bytes_moved,
                              std::vector<Operand> results) {
  origins_ = std::move(origins);
  task_start_ = block_.stages.back().steps.size();
  has_work_ = has_work;
  bytes_moved_ = bytes_moved;
  results_ = std::move(results);
}

void BlockBuilder::add_step(std::string name, std::vector<LaunchSpec> variants, const Dim& flops) {
  plan::Step step{std::move(name), origins_, slot(flops), slot(bytes_moved_)};
  for (const Operand& result : results_) step.result_buffers.push_back(result.buffer);
  if (!results_.empty()) {
    step.result_type = results_.front().dtype;
    for (const Dim& size : results_.front().layout.shape) step.result_shape.push_back(slot(size));
  }
  for (LaunchSpec& spec : variants) {
    plan::Launch launch{slot(spec.guard * has_work_), std::move(spec.kernel), spec.code,
                        std::move(spec.addresses)};
    for (const Dim& size : spec.sizes) launch.sizes.push_back(slot(size));
    for (const plan::Address& address : launch.addresses) touch(address.buffer);
    launch.config = std::move(spec.config);
    step.variants.push_back(std::move(launch));
  }
  block_.stages.back().steps.push_back(std::move(step));
  ++step_count_;
}

void BlockBuilder::set_precision(const std::string& label, bool is_quantized) {
  for (plan::Step& step : std::span(block_.stages.back().steps).subspan(task_start_)) {
    if (step.flops == slot(0)) continue;
    step.precision = label;
    step.is_quantized = is_quantized;
  }
}

void BlockBuilder::add_check(plan::Check check) { block_.stages.back().checks.push_back(std::move(check)); }

// In instructions, since a Dim would be simplified as if nothing wrapped.
void BlockBuilder::check_countable(const Dims& shape) {
  const std::int64_t fixed_room = room_left_by(shape, limits::kElements);
  if (fixed_room == 0) fail(Code::bad_shape, "no tensor can have the shape {}", bracketed(shape));
  if (all_constant(shape)) return;
  Slot room = slot(fixed_room);
  for (const Dim& size : shape) {
    if (size.is_constant()) continue;
    room = slot_for({ShapeOp::floor_div, room, slot_for({ShapeOp::max, slot(size), slot(1)})});
  }
  if (!counted_.insert(room).second) return;
  plan::Check check{room, "these inputs give a tensor inside the model the impossible shape " +
                              bracketed(std::vector<std::string>(shape.size(), "{}"))};
  for (const Dim& size : shape) check.values.push_back(slot(size));
  add_check(std::move(check));
}

plan::Control& BlockBuilder::end_stage(plan::Control control) {
  block_.stages.back().control = std::move(control);
  block_.stages.back().slots_end = static_cast<Slot>(block_.shape_program.size());
  block_.stages.emplace_back();
  ++step_count_;
  return block_.stages[block_.stages.size() - 2].control;
}

plan::Block BlockBuilder::finish(std::vector<plan::Port> inputs, std::vector<plan::Port> outputs) {
  // An empty output is never written, but must exist. A temporary that nothing names needs no room.
  for (std::uint32_t index = 0; index < block_.buffers.size(); ++index) {
    if (!unused_sizes_[index]) continue;
    if (block_.buffers[index].kind == plan::Buffer::Kind::temporary) unused_sizes_[index] = 0;
    touch(index);
  }
  block_.inputs = std::move(inputs);
  block_.outputs = std::move(outputs);
  block_.stages.back().slots_end = static_cast<Slot>(block_.shape_program.size());
  return std::move(block_);
}

}  // namespace ingot
