#include "buffers.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>

#include "ingot/memory.h"

namespace ingot::triton {
namespace {

constexpr std::string_view kGpuPrefix = "cuda:";

TensorView as_bytes(const Buffer& buffer) {
  return buffer.view(DType::u8, {static_cast<std::int64_t>(buffer.bytes)});
}

void copy_on_gpu(const Buffer& from, const Buffer& to) {
  copy_tensor(as_bytes(from), as_bytes(to), name_of_gpu((to.place.is_gpu() ? to : from).place.id),
              kThreadStream);
}

}  // namespace

std::string name_of_gpu(std::int64_t id) { return fmt::format("{}{}", kGpuPrefix, id); }

Place place_of(const Engine& engine) {
  const std::string device = engine.device();
  if (!device.starts_with(kGpuPrefix)) return {};
  return {TRITONSERVER_MEMORY_GPU, std::stoi(device.substr(kGpuPrefix.size()))};
}

TensorView Buffer::view(DType dtype, Shape shape) const {
  return {data, dtype, std::move(shape), place.is_gpu() ? Location::device : Location::host};
}

Buffer Mover::allocate(std::size_t bytes, Place wanted) const {
  void* pooled = nullptr;
  if (wanted.type != TRITONSERVER_MEMORY_CPU && bytes > 0 &&
      succeeded(TRITONBACKEND_MemoryManagerAllocate(manager_, &pooled, wanted.type, wanted.id, bytes))) {
    const auto give_back = [manager = manager_, wanted](void* memory) {
      log_if_failed(TRITONBACKEND_MemoryManagerFree(manager, memory, wanted.type, wanted.id));
    };
    return {static_cast<std::byte*>(pooled), bytes, wanted, std::shared_ptr<void>(pooled, give_back)};
  }
  const Tensor plain = Tensor::allocate(DType::u8, {static_cast<std::int64_t>(bytes)});
  return {plain.as<std::byte>(), bytes, {}, plain.owner};
}

Buffer Mover::joined(const std::vector<Buffer>& pieces, Place reader) const {
  if (pieces.size() == 1 && reader.reaches(pieces[0].place)) return pieces[0];
  std::size_t bytes = 0;
  for (const Buffer& piece : pieces) bytes += piece.bytes;
  const bool is_from_gpu = std::ranges::any_of(pieces, &Place::is_gpu, &Buffer::place);
  Buffer whole = allocate(bytes, reader.is_gpu() && is_from_gpu ? reader : staging());
  std::size_t offset = 0;
  for (const Buffer& piece : pieces) {
    copy(piece, whole.part(offset, piece.bytes));
    offset += piece.bytes;
  }
  return whole;
}

void Mover::copy(const Buffer& from, const Buffer& to) const {
  if (from.bytes == 0) return;
  if (!from.place.is_gpu() && !to.place.is_gpu()) {
    std::memcpy(to.data, from.data, from.bytes);
  } else if (!to.place.is_gpu() || (home_.reaches(from.place) && home_.reaches(to.place))) {
    copy_on_gpu(from, to);
  } else if (from.place.is_gpu()) {
    // Two GPUs need not reach each other.
    const Buffer between = allocate(from.bytes, {TRITONSERVER_MEMORY_CPU_PINNED});
    copy(from, between);
    copy(between, to);
  } else {
    // Nothing else waits for another GPU's stream, and reading a byte back does.
    copy_on_gpu(from, to);
    std::byte last{};
    copy_on_gpu(to.part(0, 1), {&last, 1});
  }
}

}  // namespace ingot::triton
