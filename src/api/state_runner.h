#pragma once

#include <optional>

#include "api/caches.h"
#include "api/runner.h"
#include "api/states.h"
#include "runtime/resources.h"

namespace ingot::api {

// The context of an engine with state. It feeds each state back to `inner`, which knows of none.
// ingot/context.h says what each call does.
//
// A run appends to the caches, and writes the other states anew. So a run that fails leaves the state as it
// was. The exception is a state that the model changes in parts, such as a static cache, which stays in
// place.
class StateRunner final : public Runner {
 public:
  StateRunner(Engine engine, int threads, std::unique_ptr<Runner> inner);
  StateRunner(const StateRunner&) = delete;
  StateRunner& operator=(const StateRunner&) = delete;
  ~StateRunner() override;

  std::map<std::string, Tensor> run(const Views& inputs, const Views& into, const Names& kept) override;
  void bind(std::string_view name, const TensorView& tensor) override;
  void bind_output(std::string_view name, const TensorView& tensor) override;
  void unbind_all() override;
  Shape output_shape(std::string_view name) override { return bound().output_shape(name); }
  void enqueue(Stream stream) override;
  Tensor take_output(std::string_view name) override { return inner_->take_output(name); }
  void synchronize(Stream stream) override { inner_->synchronize(stream); }
  std::vector<StepInfo> profile(Stream stream) override;
  std::size_t activation_bytes() override { return bound().activation_bytes(); }
  void set_activation_memory(void* memory, std::size_t bytes) override {
    inner_->set_activation_memory(memory, bytes);
  }
  void set_seed(std::uint64_t seed) override { inner_->set_seed(seed); }
  void cancel() override { inner_->cancel(); }

  void reset();
  std::map<std::string, Tensor> get(const std::vector<std::string>& names);
  void set(const Views& values);
  void truncate(std::int64_t length);
  void select_rows(const std::vector<std::int64_t>& rows);
  std::unique_ptr<Runner> fork();

 private:
  struct Value {
    Tensor tensor;
    // Where its memory came from. The pool hands it out there again, at once.
    Stream stream = nullptr;
    std::thread::id thread = std::this_thread::get_id();
  };

  std::size_t index_of(const std::string& name) const;
  void refuse_state(std::string_view name) const;
  Value allocate(DType dtype, Shape shape, Stream stream) const;
  Value zeros(const StateLayout& layout, const Views& inputs, Stream stream) const;
  Value cut(const Value& whole, int axis, std::int64_t length, Stream stream) const;
  // The values that the next run on these inputs reads.
  std::vector<Value> current(const Views& inputs);
  // Binds the inputs and the states to `inner_`. Work that this needs goes on the stream.
  Runner& bound(Stream stream);
  Runner& bound();
  void bind_caches(const Caches::Feed& feed);
  // Whether the run may change the value where it lies.
  bool stays_in_place(std::size_t index) const;
  // Orders the stream after the run that wrote the values.
  void follow_last_run(Stream stream);
  void wait_for_last_run();

  Engine engine_;
  int threads_;
  std::vector<StateLayout> layouts_;  // Of those that are not caches.
  Names outputs_;
  std::shared_ptr<runtime::Resources> resources_;
  std::unique_ptr<Runner> inner_;
  Caches caches_;
  Caches::Feed feed_;                         // What `inner_` has of them.
  Views inputs_;                              // That are bound.
  Views places_;                              // The outputs that are.
  std::vector<std::optional<Value>> values_;  // Nothing stands for zeros of a shape that is not known yet.
  std::vector<Value> bound_;                  // To `inner_`, until they are replaced.
  std::unique_ptr<Event> written_;
  bool is_in_flight_ = false;
};

// For a benchmark or a check, whose every run is a first one: the same engine with its states as plain inputs
// and outputs, and the inputs with zeros for them, on the host.
Engine without_state(const Engine& engine);
std::map<std::string, Tensor> with_first_state(const Engine& engine, const Views& inputs);
// Those, with the caches as the engine's plan takes them.
std::map<std::string, Tensor> as_inputs_of_plan(const Engine& engine, std::map<std::string, Tensor> inputs);

}  // namespace ingot::api
