// Memory on the host or on a GPU, as Triton describes it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ingot/engine.h"
#include "server.h"

namespace ingot::triton {

// CUDA's stream of the calling thread. Triton gives each instance a thread, so instances overlap on a GPU.
inline void* const kThreadStream = reinterpret_cast<void*>(0x2);

struct Place {
  TRITONSERVER_MemoryType type = TRITONSERVER_MEMORY_CPU;
  std::int64_t id = 0;

  bool is_gpu() const { return type == TRITONSERVER_MEMORY_GPU; }
  // Whether an engine here takes a tensor that is there.
  bool reaches(const Place& other) const { return !other.is_gpu() || (is_gpu() && id == other.id); }
};

std::string name_of_gpu(std::int64_t id);
Place place_of(const Engine& engine);

struct Buffer {
  std::byte* data = nullptr;
  std::size_t bytes = 0;
  Place place;
  std::shared_ptr<const void> owner;  // Null for the memory of a request or a response.

  Buffer part(std::size_t offset, std::size_t length) const { return {data + offset, length, place, owner}; }
  bool overlaps(const Buffer& other) const {
    return data < other.data + other.bytes && other.data < data + bytes;
  }
  TensorView view(DType dtype, Shape shape) const;
};

// Copies and allocates for one instance.
class Mover {
 public:
  Mover(TRITONBACKEND_MemoryManager* manager, Place home) : manager_(manager), home_(home) {}

  Place home() const { return home_; }
  // Where the host's data are best gathered: in pinned memory for a GPU.
  Place staging() const {
    return {home_.is_gpu() ? TRITONSERVER_MEMORY_CPU_PINNED : TRITONSERVER_MEMORY_CPU};
  }

  // From the server's pools, or in plain host memory when those are full.
  Buffer allocate(std::size_t bytes, Place wanted) const;
  // The pieces one after another, where `reader` reaches them. A single piece that it reaches is not copied.
  Buffer joined(const std::vector<Buffer>& pieces, Place reader) const;
  // A copy to the host has ended on return. One to the instance's own GPU is ordered on kThreadStream.
  void copy(const Buffer& from, const Buffer& to) const;

 private:
  TRITONBACKEND_MemoryManager* manager_;
  Place home_;
};

}  // namespace ingot::triton
