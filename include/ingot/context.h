#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ingot/info.h"
#include "ingot/tensor.h"

namespace ingot {

namespace api {
class Runner;
}

// A cudaStream_t or CUstream. The CPU ignores it, and does all its work before a call returns.
using Stream = void*;

// Makes the random operators of the process reproducible: each context without a seed of its own takes one
// that follows from `seed`, in the order of their next runs. INGOT_SEED gives the first value. With nothing,
// they are unpredictable again.
INGOT_API void set_seed(std::optional<std::uint64_t> seed);

// The shapes and addresses of one user of an engine. It owns little else, keeps its engine alive, and is for
// one thread at a time.
class INGOT_API Context {
 public:
  Context(Context&&) noexcept;
  Context& operator=(Context&&) noexcept;
  ~Context();

  // ---- The simple way

  // Waits for the results, which are on the host. Those named in `into` are written there. It replaces
  // whatever was bound.
  std::map<std::string, Tensor> run(const std::map<std::string, TensorView>& inputs,
                                    const std::map<std::string, TensorView>& into = {});

  // ---- With the caller's memory and stream

  // An input or an output. It stays bound, and its memory must last until the runs that use it end.
  void bind(std::string_view name, const TensorView& tensor);
  // For an output that has the name of an input, which `bind` would take.
  void bind_output(std::string_view name, const TensorView& tensor);
  // Forgets every address. An output that is not bound is allocated by each run.
  void unbind_all();
  // For the inputs that are bound. Where it depends on their values, that of the last run.
  Shape output_shape(std::string_view name);
  // Once warm it neither waits nor allocates, unless the model reads sizes from its data or a tensor is on
  // the host. It may be captured in a CUDA graph.
  void enqueue(Stream stream = nullptr);
  // Holds the owner of a run's tensors, of that many bytes, until the stream's work so far has ended. A later
  // call lets go of it, and waits once a gibibyte is held. During a capture it does nothing.
  void keep_alive(std::shared_ptr<const void> owner, std::size_t bytes, Stream stream = nullptr);
  // Hands over an unbound output of the last run. It is on the device, and ordered on that run's stream.
  Tensor take_output(std::string_view name);
  // For such an output that another stream will use too: its memory is then not reused while the GPU is busy.
  void share_between_streams(const Tensor& output);
  // Waits, and fails if a run met an index out of range. Without this call, a later run fails with that
  // error.
  void synchronize(Stream stream = nullptr);

  // The random operators of the following runs draw numbers that depend on `seed` alone.
  void set_seed(std::uint64_t seed);

  // ---- For an engine with state; see Options::state. A state has the name of its input. These wait for the
  // context's last run.

  // Each starts again as zeros, or empty if it grows. The next run's inputs give the batch.
  void reset_state();
  // Copies on the host, of those named or else of all. One that no run has given a shape is left out.
  std::map<std::string, Tensor> get_state(const std::vector<std::string>& names = {});
  // It copies those that are named. They are on the host, unless they say otherwise.
  void set_state(const std::map<std::string, TensorView>& values);
  // Keeps the first `length` positions of each. It fails if one does not grow.
  void truncate_state(std::int64_t length);
  // Needs Engine::has_state_rows. From now on the state has numbered rows, each with a length of its own, and
  // these are the batch of the next runs and of the three calls above. The others wait. A new row is empty.
  // Reading gives the longest row's length, with zeros. It lasts until `reset_state`.
  void select_state_rows(const std::vector<std::int64_t>& rows);
  // A new context that goes on from this one's state, with nothing bound. They share its memory until they
  // run.
  Context fork();

  // ---- The rest

  // Runs one step at a time, and waits for each.
  std::vector<StepInfo> profile(Stream stream = nullptr);

  // What the bound inputs need for activations and scratch.
  std::size_t activation_bytes();
  // Device memory, aligned to 256 bytes, to use in place of the shared arena. Null goes back to that.
  void set_activation_memory(void* memory, std::size_t bytes);

  // Makes a loop of the run in progress fail with Code::cancelled. Safe from any thread.
  void cancel();

 private:
  friend class Engine;
  explicit Context(std::unique_ptr<api::Runner> runner);
  std::unique_ptr<api::Runner> runner_;
};

}  // namespace ingot
