// Engines and contexts, with TensorRT's ways of naming and binding tensors.
#pragma once

#include <map>
#include <memory>

#include "ingot/tensorrt/types.h"

namespace ingot {
class Context;
class Engine;

namespace trt {

struct SharedHandles;

struct Blob {
  const void* data;
  std::size_t size;
  std::shared_ptr<const void> owner;
};

// INGOT_DEVICE if that is set; else the thread's current GPU; else, where there is none, the CPU.
INGOT_TRT_API Text current_device();

// While the result lives, Ingot takes the current device's memory from these functions.
INGOT_TRT_API std::shared_ptr<void> use_allocator(std::function<void*(std::size_t, std::size_t)> allocate,
                                                  std::function<void(void*)> release);

// An input or an output. Inputs come first.
struct Port {
  Text name;
  Text native_name;
  nvinfer1::DataType type;
  Shape shape;  // Without the batch, where that is implicit.
  bool is_input;
  // A shape tensor, whose address is on the host. These are its min, opt and max values for each profile.
  std::vector<Shape> shape_values;
  nvinfer1::TensorFormat format = nvinfer1::TensorFormat::kLINEAR;
  Text format_text = "Row major linear format";
  int vectorized_axis = -1;
  int vector_size = 1;
};

// They count vectors, where the format has those. -1 stands for one that is not known yet.
INGOT_TRT_API Shape strides_in_format(const Port& port, Shape shape);

class INGOT_TRT_API LoadedEngine {
 public:
  // `kept` lives as long as the engine does.
  LoadedEngine(const Engine& engine, std::vector<std::shared_ptr<void>> kept);
  static std::shared_ptr<LoadedEngine> deserialize(const void* data, std::size_t size, const Log& log,
                                                   std::shared_ptr<void> allocator);

  const std::shared_ptr<Engine>& native() const { return engine_; }
  Blob serialize() const;

  // -1 if there is none.
  int find(const Text& tensor) const;
  const Port& port(const Text& tensor) const;
  // The older generations count the ports again for each profile.
  int binding_count() const { return static_cast<int>(ports.size()) * profile_count; }
  int find_binding(const Text& binding) const;
  const Port& binding(int index) const;
  const Text& binding_name(int index) const;

  Shape profile_shape(const Port& input, int profile, nvinfer1::OptProfileSelector selector) const;
  const Shape& profile_values(const Port& input, int profile, nvinfer1::OptProfileSelector selector) const;
  // Fails if the profile gives the input a range, and the shape or the values lie outside it.
  void check_shape(const Port& input, int profile, const Shape& shape) const;
  void check_values(const Port& input, int profile, const Shape& values) const;
  // The input that an output updates in place, or null.
  const char* aliased_input(const Text& output) const;
  std::int64_t weights_size() const;
  // Activations and scratch, at the largest shapes of any profile.
  std::size_t device_memory_size() const;
  // Zero unless it was built for weight streaming.
  std::int64_t streamable_weights_size() const;
  std::int64_t weight_budget() const;
  // Loads the engine again, under the memory limit that leaves its weights this much. Not while it has
  // contexts.
  void set_weight_budget(std::int64_t bytes);
  int layer_count() const;
  Text describe_layer(int index, nvinfer1::LayerInformationFormat format) const;
  Text describe(nvinfer1::LayerInformationFormat format) const;

  Text name;
  std::vector<Port> ports;
  std::map<Text, Text> debug_tensors;   // Each is a native output, and no port.
  std::map<Text, Text> written_inputs;  // The same, by the input that a run copies it to.
  int profile_count = 1;
  bool has_implicit_batch = false;
  int max_batch_size = 1;
  bool is_refittable = false;
  bool is_detailed = false;  // Whether layers are described by more than their names.

 private:
  struct Details;
  const Details& details() const;

  std::vector<std::shared_ptr<void>> kept_;  // Before the engine, which may use them to its end.
  std::shared_ptr<Engine> engine_;
  std::shared_ptr<Details> details_;
  std::vector<Text> binding_names_;
  std::int64_t weight_budget_ = -1;
};

struct OutputAllocator {
  std::function<void*(void* current, std::size_t bytes, void* stream)> allocate;
  std::function<void(const Shape&)> notify_shape;
};

class INGOT_TRT_API RunContext {
 public:
  explicit RunContext(std::shared_ptr<const LoadedEngine> engine);
  RunContext(const RunContext&) = delete;
  RunContext& operator=(const RunContext&) = delete;
  ~RunContext();

  void set_input_shape(const Port& input, const Shape& shape);
  // -1 stands for a size that is not known yet.
  Shape shape(const Port& port);
  bool has_input_shapes() const;
  // The inputs that lack a shape, or a shape tensor's address. Fails if the shapes do not fit the model.
  std::vector<const Port*> unspecified_inputs();
  // In bytes. A size that depends on data is taken to be at most the largest input's count, and a run that
  // makes more fails.
  std::int64_t max_output_size(const Port& output);

  void set_address(const Port& port, const void* address);
  void* address(const Port& port) const;
  void set_output_allocator(const Port& output, OutputAllocator allocator);
  void set_profile(int profile);
  int profile() const { return profile_; }
  // Memory that is too small for a run, or misaligned, is passed over for Ingot's own.
  void set_device_memory(void* memory, std::size_t bytes);
  std::size_t device_memory_size();

  // Takes the addresses of the active profile's ports. `batch` matters only where that is implicit.
  void set_bindings(void* const* bindings, int batch);
  void enqueue(void* stream, void* inputs_consumed_event = nullptr);
  void execute();

  // Whether an array of bindings has the ports again for each profile, as before generation 10.
  bool bindings_repeat = false;
  // If set, each run waits, and reports its steps' milliseconds.
  std::function<void(const Text& layer, float milliseconds)> profiler;
  // After each run, it gets the debug tensors that are switched on, which at first are all.
  std::function<void(const Text& name, const void* data, nvinfer1::DataType, const Shape&, void* stream)>
      debug_listener;
  bool& debug_state(const Text& tensor);

 private:
  struct Slot;
  Slot& slot(const Port& port) const;
  void resolve_shapes();
  void try_shape_values();
  void check_shape_values() const;
  void report_debug_tensors(void* stream);
  void* place_of(Slot& output, void* stream);
  void reformat_inputs(void* stream);
  void unbind_outputs_on_inputs();
  void write_inputs(void* stream);

  std::shared_ptr<const LoadedEngine> engine_;
  std::shared_ptr<Engine> native_;
  std::unique_ptr<SharedHandles> handles_;
  std::unique_ptr<Context> context_;
  std::unique_ptr<Slot[]> slots_;
  std::map<Text, bool> debug_states_;
  int profile_ = 0;
  int batch_ = 1;
  bool is_resolved_ = false;
  void* memory_ = nullptr;
  std::size_t memory_bytes_ = 0;
};

}  // namespace trt
}  // namespace ingot
