#include "cuda/run/kernel_call.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/error.h"

namespace ingot::cuda {
namespace {

constexpr std::size_t kTensorMapBytes = 128;

class SizeReader {
 public:
  SizeReader(const plan::Launch& launch, const Frame& frame) : launch_(launch), frame_(frame) {}

  bool done() const { return position_ == launch_.sizes.size(); }
  std::int64_t next() { return frame_.slots[launch_.sizes[position_++]]; }
  int next_int() {
    const std::int64_t value = next();
    if (value > std::numeric_limits<int>::max()) {
      fail(Code::unsupported, "a size of {} is more than the GPU's {} kernel can take; use smaller batches",
           value, launch_.kernel);
    }
    return static_cast<int>(value);
  }

 private:
  const plan::Launch& launch_;
  const Frame& frame_;
  std::size_t position_ = 0;
};

// Drivers up to CUDA 13.1 may set a bit that is valid only for tensors of 128 KiB or more.
void mend_small_map(std::byte* map, std::uint64_t extent) {
  static const bool is_affected = [] {
    int version = 0;
    driver().version(&version);
    return version <= 13010;
  }();
  if (is_affected && extent < 128 * 1024) map[10] &= ~std::byte{0x20};
}

void encode(std::byte* map, const TensorMapHeader& header, std::byte* base, SizeReader& reader) {
  const auto element = static_cast<int>(header.element);
  constexpr int kPromoteTo128Bytes = 2;
  std::uint64_t sizes[TensorMapHeader::kMostAxes] = {};
  std::uint64_t strides[TensorMapHeader::kMostAxes] = {};
  // An axis of one element has no stride of its own, but the driver wants a valid one.
  for (std::uint32_t axis = 0; axis < header.rank; ++axis) sizes[axis] = std::max(reader.next_int(), 1);
  for (std::uint32_t axis = 0; axis + 1 < header.rank; ++axis)
    strides[axis] = std::max<std::int64_t>(reader.next(), 16);
  const int swizzle =
      std::countr_zero(header.box[0] * header.element_bytes()) - 4;  // 1, 2 and 3 mean 32, 64 and 128 bytes.
  if (header.im2col == 0) {
    driver().encode_tiled(map, element, header.rank, base, sizes, strides, header.box, header.steps, 0,
                          swizzle, kPromoteTo128Bytes, 0);
  } else {
    int lower[TensorMapHeader::kMostAxes] = {};
    int upper[TensorMapHeader::kMostAxes] = {};
    for (std::uint32_t axis = 0; axis + 2 < header.rank; ++axis) lower[axis] = reader.next_int();
    for (std::uint32_t axis = 0; axis + 2 < header.rank; ++axis) upper[axis] = reader.next_int();
    driver().encode_im2col(map, element, header.rank, base, sizes, strides, lower, upper, header.box[0],
                           header.box[1], header.steps, 0, swizzle, kPromoteTo128Bytes, 0);
  }
  std::uint64_t extent = header.element_bytes() * sizes[0];
  for (std::uint32_t axis = 1; axis < header.rank; ++axis) extent += (sizes[axis] - 1) * strides[axis - 1];
  mend_small_map(map, extent);
}

}  // namespace

KernelCall::KernelCall(FunctionHandle function, const plan::Launch& launch, const Frame& frame)
    : function_(function), header_(header_of(launch)) {
  INGOT_ASSERT(header_.maps * kTensorMapBytes + 8 * (launch.addresses.size() + launch.sizes.size()) <=
               kMostArgumentBytes);
  SizeReader reader(launch, frame);
  grid_ = std::max(reader.next_int(), 1);

  std::byte* next = arguments_;
  for (std::uint32_t i = 0; i < header_.maps; ++i, next += kTensorMapBytes) {
    TensorMapHeader map;
    std::memcpy(&map, launch.config.data() + sizeof header_ + i * sizeof map, sizeof map);
    encode(next, map, frame.address(launch.addresses[i]), reader);
  }
  const auto append = [&](auto value) {
    std::memcpy(next, &value, sizeof value);
    next += sizeof value;
  };
  for (std::size_t i = header_.maps; i < launch.addresses.size(); ++i)
    append(frame.address(launch.addresses[i]));
  for (std::uint32_t i = 0; !reader.done(); ++i)
    append(i < header_.narrow_sizes ? std::int64_t{reader.next_int()} : reader.next());
}

void KernelCall::launch(StreamHandle stream) {
  const LaunchAttribute overlap{LaunchAttribute::kProgrammaticSerialization, {1}};
  const LaunchConfig config{{grid_, 1, 1}, {header_.threads, 1, 1}, header_.shared_bytes, stream,
                            &overlap,      header_.overlaps};
  driver().launch(&config, function_, argument_list_, nullptr);
}

KernelNodeParameters KernelCall::node_parameters() {
  return {function_, {grid_, 1, 1}, {header_.threads, 1, 1}, header_.shared_bytes, argument_list_};
}

}  // namespace ingot::cuda
