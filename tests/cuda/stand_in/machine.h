// A stand-in for NVIDIA's driver, built as libcuda.so.1, so that the GPU's runtime is tested without a GPU.
//
// It keeps the driver's rules on contexts, handles, streams, events, captures and graphs, and notes each
// breach. Copies are real. A cubin's launch is only checked and recorded, while PTX runs in the emulator. The
// host cannot read a device address. STAND_IN_CUDA sets up the machine, as in
// "gpus=2,capability=86,version=12040,init=803"; controls.cpp has the functions that a test calls.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "../emulator/emulator.h"

#define STAND_IN_API extern "C" __attribute__((visibility("default")))

namespace stand_in {

// Thrown with the driver's number, and returned by `call`.
enum Status : int {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  not_initialized = 3,
  invalid_device = 101,
  invalid_image = 200,
  invalid_context = 201,
  invalid_handle = 400,
  not_ready = 600,
  illegal_address = 700,
  context_destroyed = 709,
  launch_failed = 719,
  capture_unsupported = 900,
};

using Handle = std::uintptr_t;
using Address = std::uintptr_t;

// Handles and addresses belong to one life of a context, which its id names.
struct Object {
  virtual ~Object() = default;
  std::uint64_t context = 0;
};

struct Context {
  int gpu = 0;
  std::uint64_t id = 0;  // Zero once it is destroyed or reset.
  bool is_primary = false;
};

struct Allocation {
  std::uint64_t context = 0;
  std::uint64_t id = 0;
  std::vector<std::byte> bytes;
};

struct Module : Object {
  std::size_t parameter_bytes = 0;
  std::shared_ptr<const emulator::Program> program;  // If it was given as PTX.
};

// It goes with its context, and the host then faults on it.
struct PinnedMemory : Object {
  explicit PinnedMemory(std::size_t bytes);
  PinnedMemory(const PinnedMemory&) = delete;
  PinnedMemory& operator=(const PinnedMemory&) = delete;
  ~PinnedMemory() override;

  std::span<std::byte> memory;
};

struct Extents {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
};

struct Launch {
  Handle function = 0;
  Extents extents = {};
  std::vector<Address> words;  // Its parameters, in which some are addresses.
};

struct Graph : Object {
  std::vector<Launch> nodes;
};

// Work ends as it is submitted, unless a test holds the stream up.
struct Progress {
  bool is_held = false;
  std::uint64_t releases = 0;
  void release() {
    releases += is_held ? 1 : 0;
    is_held = false;
  }
};

struct Stream : Object {
  std::shared_ptr<Progress> progress = std::make_shared<Progress>();
  std::unique_ptr<Graph> capture;
};

struct Event : Object {
  std::shared_ptr<Progress> behind;  // If it was recorded on a held stream.
  std::uint64_t release = 0;         // The one that it waits for.
  bool is_reached() const { return !behind || behind->releases > release; }
};

struct Machine {
  Machine();
  long setting(const std::string& name) const { return settings.at(name); }
  [[noreturn]] void refuse(Status status, const std::string& breach);

  // Of the calling thread.
  static std::vector<Handle>& context_stack();
  static int& capture_mode();
  Context& context_at(Handle handle);
  Context& current();
  Handle add_context(int gpu, bool is_primary);
  void destroy(Context& context);

  Handle add(std::unique_ptr<Object> object);
  // Refuses a handle of another kind, of another context than the current one, or that is no more.
  template <class Kind>
  Kind& find(Handle handle) {
    const std::uint64_t context = current().id;
    const auto found = objects.find(handle);
    auto* object = found == objects.end() ? nullptr : dynamic_cast<Kind*>(found->second.get());
    if (object == nullptr) refuse(invalid_handle, "a dead handle");
    if (object->context != context) refuse(invalid_handle, "a handle of another context");
    return *object;
  }
  template <class Kind>
  void remove(Handle handle) {
    find<Kind>(handle);
    objects.erase(handle);
  }
  Stream& stream(Handle handle);
  void finish_all_work();
  // Allocating and waiting spoil any thread's capture, unless this thread has relaxed its mode.
  void check_no_capture();

  static constexpr Address kFirstAddress = 0x7d5a'0000'0000'0000;  // No process can map it.
  static constexpr Address kAddressSpace = Address{1} << 40;
  // The end, if there is none round that address.
  std::map<Address, Allocation>::iterator allocation_round(Address address);
  std::byte* memory(Address address, std::size_t bytes);
  // What a kernel can reach there.
  emulator::Region region_round(Address address);
  void run(const Launch& launch, Stream& stream);

  std::mutex mutex;
  std::map<std::string, long> settings;
  const char* function = "";  // That is being called.
  std::map<std::string, long> counts;
  std::map<std::string, Status> failures;  // For the next call of each function.
  std::string breaches;
  std::string last_fault;  // Of an emulated kernel.
  std::set<Address> launched_words;

  Handle next_handle = 0x1000;
  std::uint64_t next_id = 1;
  std::map<Handle, Context> contexts;
  std::map<int, Handle> primaries;
  std::map<std::uint64_t, Handle> default_streams;  // By the context's id.
  std::map<Handle, std::unique_ptr<Object>> objects;
  std::map<Address, Allocation> allocations;
};

Machine& machine();

// The frame of every function of the driver.
template <class Body>
int call(const char* function, const Body& body) {
  Machine& state = machine();
  const std::scoped_lock lock(state.mutex);
  state.function = function;
  ++state.counts[function];
  if (const auto failure = state.failures.extract(function)) return failure.mapped();
  try {
    body(state);
    return success;
  } catch (const Status status) {
    return status;
  } catch (const emulator::Fault& fault) {
    state.last_fault = fault.what();
    return launch_failed;
  }
}

}  // namespace stand_in
