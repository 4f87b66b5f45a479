// The part of the CUDA driver API that Ingot uses, declared here so that it builds without a toolkit, and
// opened at run time so that it runs without a GPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace ingot::cuda {

using Status = int;
using ContextHandle = struct CUctx_st*;
using ModuleHandle = struct CUmod_st*;
using FunctionHandle = struct CUfunc_st*;
using EventHandle = struct CUevent_st*;
using GraphHandle = struct CUgraph_st*;
using GraphNodeHandle = struct CUgraphNode_st*;
using GraphExecHandle = struct CUgraphExec_st*;

constexpr Status kOutOfMemory = 2;
constexpr Status kInvalidContext = 201;
constexpr Status kInvalidHandle = 400;
constexpr Status kNotReady = 600;
constexpr Status kContextDestroyed = 709;

enum class DeviceAttribute : int {
  kilohertz = 13,
  multiprocessors = 16,
  memory_kilohertz = 36,
  memory_bus_bits = 37,
  capability_major = 75,
  capability_minor = 76,
  shared_bytes_per_block = 97,
};

enum class FunctionAttribute : int {
  static_shared_bytes = 1,
  max_dynamic_shared_bytes = 8,
  shared_carveout = 9
};

struct LaunchAttribute {
  static constexpr int kProgrammaticSerialization = 6;
  int id = 0;
  alignas(8) int value[16] = {};
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void* stream;
  const LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct KernelNodeParameters {
  FunctionHandle function;
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  void** arguments;
  void** extra = nullptr;
  void* kernel = nullptr;
  ContextHandle context = nullptr;
};

// CUDA_MEMCPY2D, between two places on the device.
struct RowCopy {
  struct Place {
    static constexpr int kOnDevice = 2;
    std::size_t x = 0;
    std::size_t y = 0;
    int memory_type = kOnDevice;
    const void* host = nullptr;
    std::byte* device = nullptr;
    void* array = nullptr;
    std::size_t pitch = 0;
  };
  Place from;
  Place to;
  std::size_t bytes = 0;
  std::size_t count = 0;
};

struct GraphEdge {
  static constexpr unsigned char kProgrammatic = 1;
  unsigned char from_port = 0;
  unsigned char to_port = 0;
  unsigned char type = 0;
  unsigned char reserved[5] = {};
};

// Of a node that runs a graph again and again, for as long as its handle is set.
struct WhileNodeParameters {
  int node_type = 13;
  int reserved[3] = {};
  std::uint64_t handle = 0;
  int conditional_type = 1;
  unsigned body_count = 1;
  GraphHandle* bodies = nullptr;  // The driver sets it.
  ContextHandle context = nullptr;
  std::uint64_t padding[26] = {};
};

[[noreturn]] void throw_driver_error(const char* function, Status status);
[[noreturn]] void throw_missing_function(const char* function);
void* find_driver_function(const char* name);

// Calling it throws on failure; `status` does not.
template <class... Parameters>
class DriverFunction {
 public:
  explicit DriverFunction(const char* name)
      : name_(name), function_(reinterpret_cast<Pointer>(find_driver_function(name))) {}

  bool exists() const { return function_ != nullptr; }
  Status status(Parameters... parameters) const {
    if (function_ == nullptr) throw_missing_function(name_);
    return function_(parameters...);
  }
  void operator()(Parameters... parameters) const {
    if (const Status result = status(parameters...)) throw_driver_error(name_, result);
  }

 private:
  using Pointer = Status (*)(Parameters...);
  const char* name_;
  Pointer function_;
};

// Device addresses are passed as pointers, which the ABI treats as it does the driver's 64-bit integers.
struct Driver {
  template <class... Parameters>
  using Function = DriverFunction<Parameters...>;
  using Counts = const std::uint64_t*;
  using SmallCounts = const std::uint32_t*;

  Function<unsigned> init{"cuInit"};
  Function<int*> version{"cuDriverGetVersion"};
  Function<Status, const char**> error_string{"cuGetErrorString"};
  Function<int*> device_count{"cuDeviceGetCount"};
  Function<int*, int> device_get{"cuDeviceGet"};
  Function<char*, int, int> device_name{"cuDeviceGetName"};
  Function<int*, DeviceAttribute, int> device_attribute{"cuDeviceGetAttribute"};

  Function<ContextHandle*, int> retain_primary_context{"cuDevicePrimaryCtxRetain"};
  Function<int> release_primary_context{"cuDevicePrimaryCtxRelease_v2"};
  Function<int, unsigned*, int*> primary_context_state{"cuDevicePrimaryCtxGetState"};
  Function<ContextHandle*> current_context{"cuCtxGetCurrent"};
  Function<ContextHandle> push_context{"cuCtxPushCurrent_v2"};
  Function<ContextHandle*> pop_context{"cuCtxPopCurrent_v2"};
  Function<int*> context_device{"cuCtxGetDevice"};
  Function<ContextHandle, std::uint64_t*> context_id{"cuCtxGetId"};
  Function<> synchronize_context{"cuCtxSynchronize"};

  Function<std::size_t*, std::size_t*> memory_info{"cuMemGetInfo_v2"};
  Function<std::byte**, std::size_t> allocate{"cuMemAlloc_v2"};
  Function<std::byte**, std::size_t, unsigned> allocate_on_host{"cuMemHostAlloc"};
  Function<std::byte*> free{"cuMemFree_v2"};
  Function<unsigned, const int*, void**, const void*> pointer_attributes{"cuPointerGetAttributes"};
  Function<std::byte*, const std::byte*, std::size_t, void*> upload{"cuMemcpyHtoDAsync_v2"};
  Function<std::byte*, const std::byte*, std::size_t, void*> download{"cuMemcpyDtoHAsync_v2"};
  Function<std::byte*, const std::byte*, std::size_t, void*> copy{"cuMemcpyDtoDAsync_v2"};
  Function<const RowCopy*, void*> copy_rows{"cuMemcpy2DAsync_v2"};
  Function<std::byte*, unsigned char, std::size_t, void*> fill{"cuMemsetD8Async"};
  Function<std::byte*, std::size_t, unsigned char, std::size_t, std::size_t, void*> fill_rows{
      "cuMemsetD2D8Async"};

  Function<void**, unsigned> create_stream{"cuStreamCreate"};
  Function<void*> destroy_stream{"cuStreamDestroy_v2"};
  Function<void*> synchronize_stream{"cuStreamSynchronize"};
  Function<void*, int*> stream_is_capturing{"cuStreamIsCapturing"};
  Function<int*> exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};
  Function<void*, EventHandle, unsigned> stream_wait_event{"cuStreamWaitEvent"};

  Function<EventHandle*, unsigned> create_event{"cuEventCreate"};
  Function<EventHandle> destroy_event{"cuEventDestroy_v2"};
  Function<EventHandle, void*> record_event{"cuEventRecord"};
  Function<EventHandle> query_event{"cuEventQuery"};
  Function<EventHandle> synchronize_event{"cuEventSynchronize"};
  Function<float*, EventHandle, EventHandle> elapsed_milliseconds{"cuEventElapsedTime"};

  Function<ModuleHandle*, const void*> load_module{"cuModuleLoadData"};
  Function<ModuleHandle> unload_module{"cuModuleUnload"};
  Function<FunctionHandle*, ModuleHandle, const char*> module_function{"cuModuleGetFunction"};
  Function<int*, FunctionAttribute, FunctionHandle> function_attribute{"cuFuncGetAttribute"};
  Function<FunctionHandle, FunctionAttribute, int> set_function_attribute{"cuFuncSetAttribute"};
  Function<const LaunchConfig*, FunctionHandle, void**, void**> launch{"cuLaunchKernelEx"};

  Function<GraphHandle*, unsigned> create_graph{"cuGraphCreate"};
  Function<GraphHandle> destroy_graph{"cuGraphDestroy"};
  Function<GraphNodeHandle*, GraphHandle, const GraphNodeHandle*, std::size_t, const KernelNodeParameters*>
      add_kernel_node{"cuGraphAddKernelNode_v2"};
  Function<GraphHandle, const GraphNodeHandle*, const GraphNodeHandle*, const GraphEdge*, std::size_t>
      add_edges{"cuGraphAddDependencies_v2"};
  Function<GraphExecHandle*, GraphHandle, unsigned long long> instantiate_graph{
      "cuGraphInstantiateWithFlags"};
  Function<GraphExecHandle> destroy_graph_exec{"cuGraphExecDestroy"};
  Function<GraphExecHandle, GraphNodeHandle, const KernelNodeParameters*> update_kernel_node{
      "cuGraphExecKernelNodeSetParams_v2"};
  Function<GraphExecHandle, void*> launch_graph{"cuGraphLaunch"};
  Function<std::uint64_t*, GraphHandle, ContextHandle, unsigned, unsigned> create_condition{
      "cuGraphConditionalHandleCreate"};
  Function<GraphNodeHandle*, GraphHandle, const GraphNodeHandle*, const GraphEdge*, std::size_t,
           WhileNodeParameters*>
      add_while_node{"cuGraphAddNode_v2"};
  Function<void*, GraphHandle, const GraphNodeHandle*, const GraphEdge*, std::size_t, int> begin_capture{
      "cuStreamBeginCaptureToGraph"};
  Function<void*, GraphHandle*> end_capture{"cuStreamEndCapture"};
  Function<std::byte*, unsigned, std::size_t, void*> set_words{"cuMemsetD32Async"};

  // map, element type, rank, address, sizes, strides, box, steps, interleave, swizzle, L2 promotion, fill
  Function<void*, int, std::uint32_t, void*, Counts, Counts, SmallCounts, SmallCounts, int, int, int, int>
      encode_tiled{"cuTensorMapEncodeTiled"};
  // The same, with two corners, channels and pixels in place of the box.
  Function<void*, int, std::uint32_t, void*, Counts, Counts, const int*, const int*, std::uint32_t,
           std::uint32_t, SmallCounts, int, int, int, int>
      encode_im2col{"cuTensorMapEncodeIm2col"};
};

// Why the driver cannot be used, or empty if it can.
const std::string& driver_problem();
// The major release of CUDA that it supports, even if it has a problem; 0 without a driver.
int driver_release();
// Fails with Code::no_device if there is a problem.
const Driver& driver();

}  // namespace ingot::cuda
