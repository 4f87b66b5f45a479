// JPEG and PNG pictures as a model's input.
#pragma once

#include <optional>
#include <vector>

#include "ingot/info.h"
#include "support/tensors.h"

namespace ingot::cli {

// A value becomes (value * scale - mean) / deviation. The last two have one number, or one for each channel.
struct PictureOptions {
  Shape size;  // Height and width, or one number for both.
  std::optional<double> crop;
  bool letterbox = false;  // Keeps the aspect ratio and the whole picture, between grey bars.
  std::optional<double> scale;
  std::vector<double> mean;
  std::vector<double> deviation;
  bool imagenet = false;  // Supplies the crop, mean and deviation that are not given.

  bool operator==(const PictureOptions&) const = default;
};

bool is_picture(std::string_view bytes);

// Where a picture lies in its tensor: pixel (x, y) is at (left + x * x_scale, top + y * y_scale).
struct Placement {
  double x_scale = 1;
  double y_scale = 1;
  double left = 0;
  double top = 0;
};

struct Picture {
  Tensor tensor;  // A batch of one, upright, in the input's type, size, channels and layout.
  Placement placement;
};

Picture read_picture(std::string_view bytes, const TensorInfo& input, PictureOptions options, bool is_bgr);

}  // namespace ingot::cli
