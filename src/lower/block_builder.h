#pragma once

#include <map>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "lower/backend.h"

namespace ingot {

// A launch as a back end writes it: plan::Launch, with expressions for slots.
struct LaunchSpec {
  Dim guard = 1;
  std::string kernel;
  std::int32_t code = -1;
  std::vector<plan::Address> addresses;
  Dims sizes;
  plan::Bytes config;
};

// The constants that a plan stores, each once. They stay unevaluated until the engine is written.
class WeightTable {
 public:
  std::uint32_t add(Value constant);
  const Values& values() const { return values_; }

 private:
  Values values_;
  std::unordered_map<Value, std::uint32_t> index_;
};

// Collects the buffers, slots and steps of one block.
class BlockBuilder {
 public:
  BlockBuilder(WeightTable& weights, const Backend& backend);

  // ---- For back ends

  // Of the operand's element (0, 0, ...).
  plan::Address address(const Operand& operand);
  // A constant, stored dense and row-major in its own type.
  plan::Address weight(Value constant);
  // Working space that lasts from the first step that names it to the last. It holds garbage.
  plan::Address scratch(const Dim& bytes);
  // The condition under which a kernel that is optional may have this much of it.
  Dim scratch_fits(const Dim& bytes) const;
  // The context's plan::Status::Fault, for a kernel that checks.
  plan::Address fault();
  // Working space as a dense row-major tensor.
  Operand scratch_tensor(DType dtype, Dims shape);
  // Scratch that later tasks of this block can find again. Nothing until it is set.
  std::optional<plan::Address>& shared_scratch(const std::string& key) { return shared_scratch_[key]; }
  // The first variant whose guard holds runs; the last one's must be 1, unless the step may be skipped.
  // `flops` is for profiles.
  void add_step(std::string name, std::vector<LaunchSpec> variants, const Dim& flops = 0);

  // ---- For lowering

  Slot slot(const Dim& dim);
  std::uint32_t add_buffer(plan::Buffer::Kind kind, const Dim& bytes, std::uint32_t index = 0);
  // The context's plan::Status::seed.
  Operand seed();
  // Says what the following steps stand for, and under which condition they have anything to do.
  void begin_task(std::vector<std::string> origins, const Dim& has_work, const Dim& bytes_moved,
                  std::vector<Operand> results);
  // Of those steps of the task that multiply.
  void set_precision(const std::string& label, bool is_quantized);
  void add_check(plan::Check check);
  // Has a run refuse sizes whose product would wrap, and so leave a kernel with too small a buffer.
  void check_countable(const Dims& shape);
  // Marks a buffer as used by the step or control that comes next.
  void touch(std::uint32_t buffer);
  // The control may be completed through the result, until the next call.
  plan::Control& end_stage(plan::Control control);
  plan::Block finish(std::vector<plan::Port> inputs, std::vector<plan::Port> outputs);

 private:
  Slot slot_for(const ShapeInstruction& instruction);
  std::uint32_t status_buffer(std::size_t offset, std::size_t bytes);

  WeightTable& weights_;
  std::size_t scratch_limit_;
  Dim is_lean_;
  plan::Block block_;
  std::map<std::tuple<ShapeOp, std::int64_t, std::int64_t>, Slot> slots_;
  std::unordered_set<Slot> counted_;
  std::unordered_map<std::uint32_t, std::uint32_t> weight_buffers_;
  std::unordered_map<std::size_t, std::uint32_t> status_buffers_;  // By offset.
  std::vector<std::optional<Dim>> unused_sizes_;                   // By buffer, until it is first used.
  std::map<std::string, std::optional<plan::Address>> shared_scratch_;
  std::uint32_t step_count_ = 0;
  std::vector<std::string> origins_;
  std::size_t task_start_ = 0;  // In the stage's steps.
  Dim has_work_ = 1;
  Dim bytes_moved_;
  std::vector<Operand> results_;
};

}  // namespace ingot
