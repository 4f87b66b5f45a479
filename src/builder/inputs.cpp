#include "ingot/inputs.h"

#include "api/devices.h"
#include "builder/calibration/batches.h"
#include "builder/formats.h"
#include "builder/precision.h"
#include "runtime/byte_size.h"

namespace ingot {

void check_options(const Options& options) {
  constexpr std::size_t kAnyDevicesMemory = std::size_t{1} << 40;
  api::check_device_names(options.device);
  builder::parse_precision(options.precision);
  builder::check_formats(options.input_formats);
  builder::check_formats(options.output_formats);
  runtime::parse_byte_size(options.memory_limit, kAnyDevicesMemory);
}

void check_calibration_feed(const Feed& feed, const std::vector<TensorInfo>& inputs) {
  builder::check_feed(feed, inputs);
}

InputSteps steps_of_input(const TensorInfo& input, const builder::Formats& input_formats) {
  return builder::input_steps(input, input_formats);
}

}  // namespace ingot
