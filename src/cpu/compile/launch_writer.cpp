#include "cpu/compile/launch_writer.h"

#include "base/math.h"

namespace ingot::cpu {

SizeRef LaunchWriter::size(const Dim& value) { return sizes({&value, 1})[0]; }

SizeList LaunchWriter::sizes(std::span<const Dim> values) {
  const auto first = static_cast<std::int32_t>(launch_.sizes.size());
  launch_.sizes.insert(launch_.sizes.end(), values.begin(), values.end());
  return {first, static_cast<std::int32_t>(values.size())};
}

AddressRef LaunchWriter::address(const plan::Address& address) {
  launch_.addresses.push_back(address);
  return {static_cast<std::int32_t>(launch_.addresses.size()) - 1};
}

TensorRef LaunchWriter::tensor(const Operand& operand, int rank) {
  TensorRef tensor;
  if (operand.is_iota) {
    tensor.iota_start = size(operand.layout.offset);
  } else {
    tensor.address = address(operand);
  }
  tensor.strides = sizes(std::span(operand.layout.strides).first(rank));
  return tensor;
}

std::int32_t LaunchWriter::append_bytes(std::span<const std::byte> bytes) {
  plan::Bytes& config = launch_.config;
  const auto offset = static_cast<std::int32_t>(config.size());
  config.insert(config.end(), bytes.begin(), bytes.end());
  config.resize(ingot::round_up(static_cast<std::int64_t>(config.size()), std::int64_t{kConfigAlignment}));
  return offset;
}

}  // namespace ingot::cpu
