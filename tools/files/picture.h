// JPEG and PNG pictures as a model's input.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/array.h"
#include "ingot/info.h"

namespace ingot::cli {

// A value becomes (value * scale - mean) / deviation. The last two have one number, or one for each channel.
struct PictureOptions {
  Shape size;  // Height and width, or one number for both.
  std::optional<double> crop;
  std::optional<double> scale;
  std::vector<double> mean;
  std::vector<double> deviation;
  bool imagenet = false;  // Supplies the crop, mean and deviation that are not given.

  bool operator==(const PictureOptions&) const = default;
};

bool is_picture(std::span<const std::byte> bytes);

// A batch of one, upright, in the input's type, size, channels and layout.
Array read_picture(std::span<const std::byte> bytes, const TensorInfo& input, PictureOptions options);

}  // namespace ingot::cli
