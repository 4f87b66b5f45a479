#include "cpu/kernels/byte_pool.h"

#include "cpu/run/geometry.h"
#include "cpu/run/kernels.h"
#include "cpu/run/scratch.h"

namespace ingot::cpu {

using std::int64_t;

void run_byte_pool(const Call& call) {
  const auto& config = call.config<BytePoolConfig>();
  const GeometryOf<std::uint8_t> geometry(call, config.window);
  const WindowAxis x = geometry.x;
  const int64_t channels = call[config.channels];
  const int64_t pixel_stride = call[config.output_pixel_stride];
  const int64_t work = geometry.output_pixels() * geometry.taps() * (2 + channels / 64);

  call.team().run(geometry.output_rows(), work, [&](Tasks& tasks) {
    Scratch scratch;
    auto* lines = scratch.take<const std::uint8_t*>(geometry.z.size * geometry.y.size);
    auto* pixels = scratch.take<const std::uint8_t*>(geometry.taps());
    while (const auto row = tasks.next()) {
      int64_t line_count = 0;
      geometry.for_each_line(*row, [&](const std::uint8_t* input, int64_t /*line*/) {
        if (input != nullptr) lines[line_count++] = input;
      });
      std::uint8_t* output = call.pointer<std::uint8_t>(config.output) + *row * x.output_size * pixel_stride;
      for (int64_t column = 0; column < x.output_size; ++column, output += pixel_stride) {
        std::size_t count = 0;
        for (int64_t tap = 0; tap < x.size; ++tap) {
          const int64_t position = x.source(column, tap);
          if (!x.holds(position)) continue;
          for (int64_t i = 0; i < line_count; ++i) pixels[count++] = lines[i] + position * x.input_stride;
        }
        pool_max_bytes({pixels, count}, channels, config.is_signed != 0, output);
      }
    }
  });
}

}  // namespace ingot::cpu
