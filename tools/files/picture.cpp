#include "files/picture.h"

#include <stb/stb_image.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "files/exif.h"
#include "support/tensors.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

// What a model wants of a picture. A size is -1 where it is dynamic.
struct Form {
  bool channels_first = true;
  std::int64_t channels = 3;
  std::int64_t height = -1;
  std::int64_t width = -1;
};

Form form_of(const TensorInfo& input) {
  const auto is_channels = [](std::int64_t size) { return size == 1 || size == 3 || size == 4; };
  if (input.shape.size() == 3 || input.shape.size() == 4) {
    const auto sizes = std::span(input.shape).last(3);
    if (is_channels(sizes[0])) return {true, sizes[0], sizes[1], sizes[2]};
    if (is_channels(sizes[2])) return {false, sizes[2], sizes[0], sizes[1]};
    if (input.shape.size() == 4 && sizes[0] < 0) return {true, 3, sizes[1], sizes[2]};
  }
  fail(Code::bad_shape, "input '{}' has shape {}, which is not that of a picture; give it a .npy", input.name,
       bracketed(input.axes));
}

// A camera stores the sensor's rows, and notes how it was held.
Tensor upright(const Tensor& stored, int orientation) {
  const Tensor picture = orientation > 4 ? transposed(stored, {1, 0, 2}) : stored;
  const bool mirrors_columns = orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7;
  const bool mirrors_rows = orientation == 3 || orientation == 4 || orientation == 7 || orientation == 8;
  if (!mirrors_columns && !mirrors_rows) return picture;
  const std::int64_t height = picture.shape[0], width = picture.shape[1], channels = picture.shape[2];
  Tensor mirrored = Tensor::allocate(DType::f32, picture.shape);
  for (std::int64_t y = 0; y < height; ++y) {
    for (std::int64_t x = 0; x < width; ++x) {
      const std::int64_t source =
          (mirrors_rows ? height - 1 - y : y) * width + (mirrors_columns ? width - 1 - x : x);
      std::copy_n(picture.as<float>() + source * channels, channels,
                  mirrored.as<float>() + (y * width + x) * channels);
    }
  }
  return mirrored;
}

Tensor filled(const Shape& shape, float value) {
  Tensor tensor = Tensor::allocate(DType::f32, shape);
  std::ranges::fill(elements_of<float>(tensor), value);
  return tensor;
}

// As [height, width, channels], in f32 from 0 to 255. Only an input of u16 gets 16-bit values as they are.
Tensor decode(std::string_view bytes, std::int64_t channels, DType wanted) {
  int width = 0;
  int height = 0;
  const auto size = static_cast<int>(std::min<std::size_t>(bytes.size(), std::numeric_limits<int>::max()));
  const auto* data = reinterpret_cast<const stbi_uc*>(bytes.data());
  const bool is_deep = stbi_is_16_bit_from_memory(data, size) != 0;
  const auto load_with = [&](auto load) -> void* {
    return load(data, size, &width, &height, nullptr, static_cast<int>(channels));
  };
  void* pixels = is_deep ? load_with(stbi_load_16_from_memory) : load_with(stbi_load_from_memory);
  if (pixels == nullptr) {
    const char* reason = stbi_failure_reason();
    fail(Code::io, "the picture cannot be decoded ({}); save it again",
         reason != nullptr ? reason : "damaged");
  }
  const std::shared_ptr<void> owner(pixels, stbi_image_free);
  if (width == 0 || height == 0) fail(Code::io, "the picture has no pixels");
  const TensorView stored(pixels, is_deep ? DType::u16 : DType::u8, {height, width, channels});
  Tensor picture = upright(converted(stored, DType::f32), exif_orientation(bytes));
  if (is_deep && wanted != DType::u16) {
    for (float& value : std::span(picture.as<float>(), picture.count())) value /= 65535.0F / 255;
  }
  return picture;
}

// Resamples the middle `extent` rows to `count` rows, and swaps rows with columns. The filter is a triangle
// that widens when shrinking, so nothing aliases.
Tensor resample_and_turn(const Tensor& picture, double extent, std::int64_t count) {
  const std::int64_t rows = picture.shape[0];
  const std::int64_t row_length = picture.shape[1] * picture.shape[2];
  const double step = extent / static_cast<double>(count);
  const double radius = std::max(step, 1.0);
  const Tensor result = filled({count, picture.shape[1], picture.shape[2]}, 0);
  for (std::int64_t row = 0; row < count; ++row) {
    const double centre =
        (static_cast<double>(rows) - extent) / 2 + (static_cast<double>(row) + 0.5) * step - 0.5;
    float* to = result.as<float>() + row * row_length;
    float total = 0;
    const auto last = std::min(static_cast<std::int64_t>(centre + radius), rows - 1);
    for (auto source = std::max<std::int64_t>(std::llround(std::ceil(centre - radius)), 0); source <= last;
         ++source) {
      const auto weight = static_cast<float>(1 - std::abs(static_cast<double>(source) - centre) / radius);
      const float* from = picture.as<float>() + source * row_length;
      for (std::int64_t i = 0; i < row_length; ++i) to[i] += weight * from[i];
      total += weight;
    }
    for (std::int64_t i = 0; i < row_length; ++i) to[i] /= total;
  }
  return transposed(result, {1, 0, 2});
}

Picture letterboxed(const Tensor& picture, const Form& form) {
  constexpr float kGrey = 114;  // What the YOLO family is trained with.
  const auto height = static_cast<double>(picture.shape[0]);
  const auto width = static_cast<double>(picture.shape[1]);
  const double scale =
      std::min(static_cast<double>(form.height) / height, static_cast<double>(form.width) / width);
  const std::int64_t rows = std::max<std::int64_t>(std::llround(height * scale), 1);
  const std::int64_t columns = std::max<std::int64_t>(std::llround(width * scale), 1);
  const std::int64_t top = (form.height - rows) / 2;
  const std::int64_t left = (form.width - columns) / 2;
  const Tensor inner = resample_and_turn(resample_and_turn(picture, height, rows), width, columns);
  const Tensor whole = filled({form.height, form.width, form.channels}, kGrey);
  for (std::int64_t row = 0; row < rows; ++row) {
    std::copy_n(inner.as<float>() + row * columns * form.channels, columns * form.channels,
                whole.as<float>() + ((top + row) * form.width + left) * form.channels);
  }
  return {whole,
          {static_cast<double>(columns) / width, static_cast<double>(rows) / height,
           static_cast<double>(left), static_cast<double>(top)}};
}

Picture resized(const Tensor& picture, Form form, const PictureOptions& options) {
  if (options.size.size() > 2 || std::count(options.size.begin(), options.size.end(), 0) > 0) {
    fail(Code::bad_argument, "--resize takes a height and a width, as in 224x224");
  }
  if (!options.size.empty())
    std::tie(form.height, form.width) = std::pair(options.size.front(), options.size.back());
  auto height = static_cast<double>(picture.shape[0]);
  auto width = static_cast<double>(picture.shape[1]);
  // A side that the model leaves open keeps the aspect ratio.
  const auto scaled = [](double side, double factor) {
    return std::max<std::int64_t>(std::llround(side * factor), 1);
  };
  if (form.height < 0)
    form.height = scaled(height, form.width < 0 ? 1 : static_cast<double>(form.width) / width);
  if (form.width < 0) form.width = scaled(width, static_cast<double>(form.height) / height);
  TensorView(nullptr, DType::f32, {form.height, form.width, form.channels}).bytes();  // Refuses absurd sizes.
  if (options.letterbox) return letterboxed(picture, form);

  if (options.crop) {
    if (*options.crop <= 0 || *options.crop > 1)
      fail(Code::bad_argument, "--crop must be above 0 and at most 1");
    const double aspect = static_cast<double>(form.width) / static_cast<double>(form.height);
    height = std::min(height, width / aspect) * *options.crop;
    width = height * aspect;
  }
  const double x_scale = static_cast<double>(form.width) / width;
  const double y_scale = static_cast<double>(form.height) / height;
  return {resample_and_turn(resample_and_turn(picture, height, form.height), width, form.width),
          {x_scale, y_scale, (width - static_cast<double>(picture.shape[1])) / 2 * x_scale,
           (height - static_cast<double>(picture.shape[0])) / 2 * y_scale}};
}

double for_channel(const std::vector<double>& values, std::int64_t channel, double otherwise) {
  return values.empty() ? otherwise : values[values.size() == 1 ? 0 : channel];
}

// Whole numbers, in a type that must be able to hold them all.
Tensor as_integers(const Tensor& picture, DType dtype) {
  Tensor integers = converted(picture, dtype);
  const Tensor back = converted(integers, DType::f32);
  const std::span<float> values = elements_of<float>(picture);
  const auto lost = std::ranges::mismatch(values, elements_of<float>(back)).in1;
  if (lost != values.end()) {
    fail(Code::bad_argument,
         "--scale, --mean and --std turn a pixel into {:g}, which an input of {} cannot hold", *lost,
         to_string(dtype));
  }
  return integers;
}

void normalize(const Tensor& picture, DType dtype, const PictureOptions& options) {
  const std::int64_t channels = picture.shape[2];
  for (const auto* values : {&options.mean, &options.deviation}) {
    if (values->size() > 1 && values->size() != channels) {
      fail(Code::bad_argument,
           "the mean and the deviation need one number, or one for each of the {} channels", channels);
    }
  }
  const double scale = options.scale.value_or(is_floating(dtype) ? 1.0 / 255 : 1.0);
  for (std::int64_t i = 0; i < picture.count(); ++i) {
    float& value = picture.as<float>()[i];
    const double exact = (value * scale - for_channel(options.mean, i % channels, 0)) /
                         for_channel(options.deviation, i % channels, 1);
    value = static_cast<float>(is_floating(dtype) ? exact : std::round(exact));
  }
}

}  // namespace

bool is_picture(std::string_view bytes) {
  return bytes.starts_with("\x89PNG") || bytes.starts_with("\xFF\xD8\xFF");
}

Picture read_picture(std::string_view bytes, const TensorInfo& input, PictureOptions options, bool is_bgr) {
  if (options.imagenet) {
    if (!is_floating(input.dtype)) {
      fail(Code::bad_argument,
           "--imagenet gives fractions, but input '{}' is {}; for its crop alone, give --crop 0.875",
           input.name, to_string(input.dtype));
    }
    if (!options.crop && !options.letterbox) options.crop = 0.875;
    if (options.mean.empty()) options.mean = {0.485, 0.456, 0.406};
    if (options.deviation.empty()) options.deviation = {0.229, 0.224, 0.225};
  }
  const Form form = form_of(input);
  auto [picture, placement] = resized(decode(bytes, form.channels, input.dtype), form, options);
  normalize(picture, input.dtype, options);
  for (std::int64_t at = 0; is_bgr && at < picture.count(); at += form.channels)
    std::reverse(picture.as<float>() + at, picture.as<float>() + at + form.channels);
  if (form.channels_first) picture = transposed(picture, {2, 0, 1});
  if (input.shape.size() == 4) picture.shape.insert(picture.shape.begin(), 1);
  return {is_floating(input.dtype) ? converted(picture, input.dtype) : as_integers(picture, input.dtype),
          placement};
}

}  // namespace ingot::cli
