// Some models have no plan until their inputs are seen: a rank depends on one, say, or one is a sequence.
// Their engine holds only the model, and libingot specialises that into a variant for each kind of input.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "ingot/engine.h"

namespace ingot::api {

using Views = std::map<std::string, TensorView>;

struct Variant {
  Engine engine;
  // The outputs that hold any number of a sequence's elements, along their first axis.
  std::set<std::string> stacked_parts;
};

class Variants {
 public:
  virtual ~Variants() = default;
  // As the model declares them.
  virtual std::vector<TensorInfo> inputs() const = 0;
  virtual std::vector<TensorInfo> outputs() const = 0;
  // Builds it if it is not in the cache. Safe from any thread. The inputs' locations are all specified.
  virtual std::shared_ptr<const Variant> select(const Views& inputs) const = 0;
};

// The context of such an engine: it passes each run to a context of the variant that fits.
class Dispatcher {
 public:
  Dispatcher(Engine engine, int threads) : engine_(std::move(engine)), threads_(threads) {}

  std::map<std::string, Tensor> run(const Views& inputs, const Views& into);
  void bind(std::string_view name, const TensorView& tensor);
  void bind_output(std::string_view name, const TensorView& tensor) { outputs_[std::string(name)] = tensor; }
  void unbind_all();
  void set_activation_memory(void* memory, std::size_t bytes);
  void set_seed(std::uint64_t seed);
  void cancel();

  // The context for the tensors that are bound, with those bound to it.
  Context& bound();
  // That of the last run.
  Context& last();

 private:
  Context& context_for(Views inputs, Location unspecified);

  Engine engine_;
  int threads_;
  Views inputs_;
  Views outputs_;
  void* activation_memory_ = nullptr;
  std::size_t activation_bytes_ = 0;
  std::shared_ptr<const Variant> variant_;
  std::optional<Context> context_;
  std::optional<std::uint64_t> seed_;  // For the next variant's context.
  std::mutex replacing_;               // Against `cancel`, which another thread calls.
};

}  // namespace ingot::api
