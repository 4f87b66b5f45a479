#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "api/in_flight.h"
#include "ingot/engine.h"

namespace ingot::api {

using Views = std::map<std::string, TensorView>;
using Names = std::set<std::string>;

// What a Context passes its calls to; ingot/context.h says what each does.
class Runner {
 public:
  explicit Runner(Device& device) : device(device), in_flight(device) {}
  virtual ~Runner() = default;

  // The outputs in `kept` stay on the device, where its limit counts them.
  virtual std::map<std::string, Tensor> run(const Views& inputs, const Views& into, const Names& kept) = 0;
  virtual void bind(std::string_view name, const TensorView& tensor) = 0;
  virtual void bind_output(std::string_view name, const TensorView& tensor) = 0;
  virtual void unbind_all() = 0;
  virtual Shape output_shape(std::string_view name) = 0;
  virtual void enqueue(Stream stream) = 0;
  virtual Tensor take_output(std::string_view name) = 0;
  virtual void synchronize(Stream stream) = 0;
  virtual std::vector<StepInfo> profile(Stream stream) = 0;
  virtual std::size_t activation_bytes() = 0;
  virtual void set_activation_memory(void* memory, std::size_t bytes) = 0;
  virtual void set_seed(std::uint64_t seed) = 0;
  virtual void cancel() = 0;

  Device& device;
  InFlight in_flight;
};

std::unique_ptr<Runner> make_runner(const Engine& engine, int threads);

}  // namespace ingot::api
