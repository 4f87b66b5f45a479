// How much memory Ingot holds, how to bound it, and how to supply it.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "ingot/context.h"

namespace ingot {

// A source of device memory, in place of the driver's. It is called from any thread.
class Allocator {
 public:
  virtual ~Allocator() = default;
  // Null if there is no room.
  virtual void* allocate(std::size_t bytes, std::size_t alignment) = 0;
  // No work of Ingot's uses the memory any longer.
  virtual void release(void* memory, std::size_t bytes) noexcept = 0;
};

// Bytes that all the engines and contexts of this process hold on one device.
struct MemoryUsage {
  std::size_t weights = 0;
  std::size_t code = 0;
  std::size_t arenas = 0;   // Activations and scratch, shared by the contexts that run in turn.
  std::size_t staging = 0;  // The device's copies of inputs and outputs.
  std::size_t tensors = 0;  // Outputs that Ingot allocated, and the values of branches and loops.
  std::size_t peak = 0;     // The highest total so far.
  std::size_t limit = 0;    // Zero is none.

  std::size_t total() const { return weights + code + arenas + staging + tensors; }
};

// `device` is "auto", "cpu" or "cuda[:N]".
INGOT_API MemoryUsage memory_usage(const std::string& device = "auto");

// Bounds the total: "512MiB", "2G", "25%" of the device, or "" for no bound. The environment variable
// INGOT_MEMORY_LIMIT gives the first value.
INGOT_API void set_memory_limit(const std::string& limit, const std::string& device = "auto");

// Gives back the memory that is only kept for later runs.
INGOT_API void trim_memory(const std::string& device = "auto");

// Takes later allocations from `allocator`, or from the driver again if it is null.
INGOT_API void set_allocator(std::shared_ptr<Allocator> allocator, const std::string& device = "auto");

// Copies between two tensors of one size, each on the host or else on `device`. It is ordered on the stream,
// and waits only if `to` is on the host.
INGOT_API void copy_tensor(const TensorView& from, const TensorView& to, const std::string& device = "auto",
                           Stream stream = nullptr);

}  // namespace ingot
