// A device that behaves as a GPU does towards the runtime, and a way to write small plans by hand.
#pragma once

#include <cstdlib>
#include <cstring>
#include <map>

#include "base/error.h"
#include "runtime/execution.h"

namespace ingot::runtime {

// Its tensors are of i64, and a launch's one size is a count of elements.
//   add: addresses[2] = addresses[0] + addresses[1].
//   count: addresses[1] = the number of non-zero elements.  keep: addresses[1] = those elements.
class FakeExecutable final : public Executable {
 public:
  explicit FakeExecutable(const plan::Plan& plan) : plan_(plan) {}

  void launch(std::uint32_t block, std::uint32_t stage, const Frame& frame) override {
    for (const plan::Step& step : plan_.blocks[block].stages[stage].steps) {
      const plan::Launch& launch = *frame.choose(step);
      const auto tensor = [&](int i) {
        return reinterpret_cast<std::int64_t*>(frame.address(launch.addresses[i]));
      };
      std::int64_t kept = 0;
      for (std::int64_t i = 0; i < frame.slots[launch.sizes[0]]; ++i) {
        const std::int64_t x = tensor(0)[i];
        if (launch.kernel == "add") tensor(2)[i] = x + tensor(1)[i];
        if (launch.kernel == "keep" && x != 0) tensor(1)[kept] = x;
        kept += x != 0 ? 1 : 0;
      }
      if (launch.kernel == "count") *tensor(1) = kept;
    }
  }
  void profile(std::uint32_t block, std::uint32_t stage, const Frame& frame, std::span<double>) override {
    launch(block, stage, frame);
  }

 private:
  const plan::Plan& plan_;
};

class FakeDevice final : public Device {
 public:
  bool busy = false;  // No event is reached until it is waited for.
  bool capturing = false;
  std::atomic<int> allocations = 0;
  std::atomic<int> holds = 0;
  std::atomic<int> streams = 0;

  std::string name() const override { return "fake"; }
  std::string description() const override { return "fake"; }
  std::string target() const override { return "fake"; }
  bool can_run(const std::string&) const override { return true; }
  bool is_host() const override { return false; }

  std::byte* allocate(std::size_t bytes) override {
    ++allocations;
    return static_cast<std::byte*>(::operator new(bytes, std::align_val_t{plan::kAlignment}));
  }
  void release(std::byte* memory, std::size_t) noexcept override {
    ::operator delete(memory, std::align_val_t{plan::kAlignment});
  }
  std::size_t total_memory() const override { return 1 << 30; }
  std::size_t free_memory() const override { return 1 << 30; }

  void upload(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle) override {
    std::memcpy(to, from, bytes);
  }
  void download(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle) override {
    std::memcpy(to, from, bytes);
  }
  void copy(std::byte* to, const std::byte* from, std::size_t bytes, StreamHandle) override {
    std::memcpy(to, from, bytes);
  }

  StreamHandle create_stream() override {
    ++streams;
    return this;
  }
  void synchronize(StreamHandle) override {}
  bool is_capturing(StreamHandle) override { return capturing; }
  std::unique_ptr<Event> create_event(bool) override { return std::make_unique<FakeEvent>(*this); }
  std::unique_ptr<Executable> load(const plan::Plan& plan) override {
    return std::make_unique<FakeExecutable>(plan);
  }

 private:
  struct FakeEvent final : Event {
    explicit FakeEvent(FakeDevice& device) : device(device) {}
    void record(StreamHandle) override {}
    void hold(StreamHandle) override { ++device.holds; }
    bool reached() override { return !device.busy; }
    void wait() override {}
    double seconds_since(const Event&) override { return 0; }
    FakeDevice& device;
  };
};

// A block whose tensors are vectors of i64.
class BlockWriter {
 public:
  using Kind = plan::Buffer::Kind;
  struct Vector {
    plan::Address address;
    Slot size;
  };

  BlockWriter() {
    block_.stages.emplace_back();
    slot(ShapeOp::constant, 0);
  }

  Slot slot(ShapeOp op, std::int64_t a, std::int64_t b = 0) {
    block_.shape_program.push_back({op, a, b});
    return block_.stages.back().slots_end++;
  }
  Slot constant(std::int64_t value) { return slot(ShapeOp::constant, value); }
  Slot symbol(int id) { return slot(ShapeOp::symbol, id); }

  Vector input(const std::string& name, Slot size, int binds = -1) {
    const Vector vector = buffer(Kind::input, size, block_.inputs.size());
    block_.inputs.push_back(port(vector, binds, name));
    return vector;
  }
  Vector output(Slot size) {
    const Vector vector = buffer(Kind::output, size, block_.outputs.size());
    block_.outputs.push_back(port(vector, -1, "y"));
    return vector;
  }
  Vector buffer(Kind kind, Slot size, std::uint32_t index = 0) {
    const auto stage = static_cast<std::uint32_t>(block_.stages.size() - 1);
    block_.buffers.push_back({kind, index, slot(ShapeOp::mul, size, constant(8)), stage, steps_, steps_});
    return {{static_cast<std::uint32_t>(block_.buffers.size() - 1), 0}, size};
  }
  plan::Port port(Vector vector, int binds = -1, const std::string& name = {}) {
    block_.buffers[vector.address.buffer].last_step = steps_;
    return {name, DType::i64, {vector.size}, {binds}, {"n"}, vector.address};
  }

  void step(const std::string& kernel, const std::vector<Vector>& operands) {
    plan::Launch launch{.guard = constant(1), .kernel = kernel, .sizes = {operands[0].size}};
    for (const Vector& operand : operands) launch.addresses.push_back(port(operand).address);
    block_.stages.back().steps.push_back({.name = kernel, .variants = {launch}});
    ++steps_;
  }
  void check(plan::Check check) { block_.stages.back().checks.push_back(std::move(check)); }
  void control(plan::Control control) {
    block_.stages.back().control = std::move(control);
    block_.stages.push_back({.slots_end = block_.stages.back().slots_end});
    ++steps_;
  }

  plan::Block finish() { return std::move(block_); }

 private:
  plan::Block block_;
  std::uint32_t steps_ = 0;
};

}  // namespace ingot::runtime
