#pragma once

#include <type_traits>

#include "cpu/run/config.h"
#include "lower/block_builder.h"

namespace ingot::cpu {

// Collects one launch, and hands out the references that its config holds (cpu/run/config.h).
class LaunchWriter {
 public:
  explicit LaunchWriter(BlockBuilder& block) : block_(block) {}

  BlockBuilder& block() const { return block_; }

  SizeRef size(const Dim& value);
  SizeList sizes(std::span<const Dim> values);
  AddressRef address(const plan::Address& address);
  AddressRef address(const Operand& operand) { return address(block_.address(operand)); }
  // With the strides of its first `rank` axes.
  TensorRef tensor(const Operand& operand, int rank);
  TensorRef tensor(const Operand& operand) { return tensor(operand, operand.layout.rank()); }

  template <class T>
  List<T> list(const std::vector<T>& items) {
    return {append(std::span<const T>(items)), static_cast<std::int32_t>(items.size())};
  }

  template <class Config>
  LaunchSpec finish(const Config& config, const Dim& guard = 1) {
    append(std::span(&config, 1));
    launch_.kernel = Config::kKernel;
    launch_.guard = guard;
    return std::move(launch_);
  }

  // Finishes the launch as the one variant of a step.
  template <class Config>
  void add_step(std::string name, const Config& config, const Dim& flops = 0) {
    block_.add_step(std::move(name), {finish(config)}, flops);
  }

 private:
  template <class T>
  std::int32_t append(std::span<const T> items) {
    static_assert(std::has_unique_object_representations_v<T>, "padding would make engines differ");
    return append_bytes(std::as_bytes(items));
  }
  std::int32_t append_bytes(std::span<const std::byte> bytes);

  BlockBuilder& block_;
  LaunchSpec launch_;
};

}  // namespace ingot::cpu
