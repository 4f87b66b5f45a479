// The driver's functions for tensor maps, with the limits that its documentation states.
#include <algorithm>
#include <cstring>

#include "../emulator/tensor_map.h"
#include "machine.h"

using namespace stand_in;
using emulator::TensorMap;

namespace {

constexpr std::size_t kMapBytes = 128;
constexpr unsigned kMapGranule = 16;
constexpr unsigned kWidestBox = 256;

struct Tensor {
  int type;
  unsigned rank;
  Address address;
  const std::uint64_t* sizes;
  const std::uint64_t* strides;
  const std::uint32_t* steps;
  int swizzle;
};

TensorMap describe(Machine& m, const Tensor& tensor) {
  constexpr int kTwoBytes = 1;
  constexpr int kTf32 = 11;
  constexpr unsigned kLongestStep = 8;
  TensorMap map{.address = tensor.address,
                .strides = {tensor.type == kTwoBytes ? 2U : 4U},
                .rank = static_cast<std::uint8_t>(tensor.rank),
                .swizzle_bytes = static_cast<std::uint8_t>(kMapGranule << tensor.swizzle),
                .rounds_to_tf32 = tensor.type == kTf32};
  if (tensor.address % kMapGranule != 0) m.refuse(invalid_value, "an address that is not aligned");
  for (unsigned axis = 0; axis < tensor.rank; ++axis) {
    map.sizes[axis] = tensor.sizes[axis];
    map.steps[axis] = tensor.steps[axis];
    if (tensor.sizes[axis] == 0 || tensor.steps[axis] > kLongestStep)
      m.refuse(invalid_value, "a size or a step out of range");
    if (axis == 0) continue;
    map.strides[axis] = tensor.strides[axis - 1];
    if (map.strides[axis] % kMapGranule != 0) m.refuse(invalid_value, "a stride that is not aligned");
  }
  return map;
}

// A map holds its address in a word of its own, so that a launch checks it.
void write_map(Machine& m, void* to, const TensorMap& map) {
  if (map.box[0] * map.strides[0] != map.swizzle_bytes)
    m.refuse(invalid_value, "rows of another width than the swizzle");
  std::memset(to, 0, kMapBytes);
  std::memcpy(to, &map, sizeof map);
}

}  // namespace

STAND_IN_API int cuTensorMapEncodeTiled(void* to, int type, unsigned rank, Address address,
                                        const std::uint64_t* sizes, const std::uint64_t* strides,
                                        const std::uint32_t* box, const std::uint32_t* steps,
                                        int /*interleave*/, int swizzle) {
  return call(__func__, [&](Machine& m) {
    TensorMap map = describe(m, {type, rank, address, sizes, strides, steps, swizzle});
    if (std::any_of(box, box + rank, [](unsigned size) { return size == 0 || size > kWidestBox; }))
      m.refuse(invalid_value, "a box out of range");
    std::copy_n(box, rank, map.box);
    write_map(m, to, map);
  });
}

STAND_IN_API int cuTensorMapEncodeIm2col(void* to, int type, unsigned rank, Address address,
                                         const std::uint64_t* sizes, const std::uint64_t* strides,
                                         const int* lower, const int* upper, std::uint32_t channels,
                                         std::uint32_t pixels, const std::uint32_t* steps, int /*interleave*/,
                                         int swizzle) {
  constexpr int kBitsOfCorners = 16;  // They are divided among the spatial axes.
  return call(__func__, [&](Machine& m) {
    TensorMap map = describe(m, {type, rank, address, sizes, strides, steps, swizzle});
    map.is_im2col = true;
    map.box[0] = channels;
    map.box[1] = pixels;
    const int reach = 1 << (kBitsOfCorners / (rank - 2) - 1);
    for (unsigned axis = 0; axis + 2 < rank; ++axis) {
      const auto [least, most] = std::minmax(lower[axis], upper[axis]);
      if (least < -reach || most >= reach || static_cast<long>(sizes[axis + 1]) + upper[axis] <= lower[axis])
        m.refuse(invalid_value, "corners out of range");
      map.lower_corner[axis] = static_cast<std::int16_t>(lower[axis]);
      map.upper_corner[axis] = static_cast<std::int16_t>(upper[axis]);
    }
    write_map(m, to, map);
  });
}
