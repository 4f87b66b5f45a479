#include "cuda/run/peak.h"
#include "cuda/run/launch_format.h"

namespace ingot::cuda {
namespace {

// Operations of one multiprocessor in one cycle.
struct Rates {
  int capability;
  int plain;
  int tensor;  // Dense f16, with f32 sums. GeForce cards do half of this.
};

constexpr Rates kRates[] = {{50, 256, 0},    {60, 128, 0},     {61, 256, 0},    {70, 128, 1024},
                            {80, 128, 2048}, {86, 256, 1024},  {87, 256, 2048}, {88, 256, 1024},
                            {90, 256, 4096}, {100, 256, 8192}, {120, 256, 1024}};

}  // namespace

Peak peak_of(const Gpu& gpu, const plan::Launch& launch) {
  Rates rates = kRates[0];
  for (const Rates& known : kRates) {
    if (known.capability <= gpu.capability()) rates = known;
  }
  // A tensor core takes as many bytes in a cycle whatever their type.
  const std::uint32_t operand_bytes = header_of(launch).tensor_core_bytes;
  const double operations = operand_bytes == 0 ? rates.plain : 2.0 * rates.tensor / operand_bytes;
  const double cycles =
      1e3 * gpu.attribute(DeviceAttribute::kilohertz) * gpu.attribute(DeviceAttribute::multiprocessors);
  // Memory moves data on both edges of its clock.
  const double bytes = 2e3 * gpu.attribute(DeviceAttribute::memory_kilohertz) *
                       gpu.attribute(DeviceAttribute::memory_bus_bits) / 8;
  return {cycles * operations, bytes};
}

}  // namespace ingot::cuda
