#include "api/plan_runner.h"

#include <atomic>

#include "api/describe.h"
#include "api/devices.h"
#include "base/error.h"
#include "runtime/custom_steps.h"
#include "runtime/execution.h"

namespace ingot::api {
namespace {

runtime::Binding binding_of(const TensorView& tensor, Location unspecified) {
  const Location location = tensor.location == Location::unspecified ? unspecified : tensor.location;
  return {static_cast<std::byte*>(tensor.data), location == Location::host};
}

class PlanRunner final : public Runner {
 public:
  PlanRunner(std::shared_ptr<LivePlan> live, int threads)
      : Runner(live->latest.get()->device()),
        live_(std::move(live)),
        execution_(std::make_unique<runtime::Execution>(live_->latest.get(), host_outputs())),
        threads_(threads) {}

  std::map<std::string, Tensor> run(const Views& inputs, const Views& into, const Names& kept) override {
    catch_up(std::nullopt);
    // The views may dangle once this call returns, however it ends.
    const std::unique_ptr<runtime::Execution, void (*)(runtime::Execution*)> unbind(
        execution_.get(), [](runtime::Execution* bound) { bound->unbind_all(); });
    execution_->unbind_all();
    for (const auto& [name, tensor] : inputs) bind_input_at(name, tensor, Location::host);
    for (std::size_t i = 0; i < main().outputs.size(); ++i)
      execution_->unbind_output(i, !kept.contains(main().outputs[i].name));
    for (const auto& [name, tensor] : into) bind_output_at(name, tensor, Location::host);

    const runtime::BorrowedStream stream(plan().resources());
    launch(stream.get());
    device.synchronize(stream.get());
    execution_->status().end_runs();

    std::map<std::string, Tensor> outputs;
    for (std::size_t i = 0; i < main().outputs.size(); ++i) {
      const std::string& name = main().outputs[i].name;
      if (const auto given = into.find(name); given != into.end()) {
        outputs[name] = {given->second, nullptr};
        outputs[name].shape = execution_->output_shape(i);
      } else {
        outputs[name] = take(i, kept.contains(name) ? on_device() : Location::host);
      }
    }
    return outputs;
  }

  void bind(std::string_view name, const TensorView& tensor) override {
    if (find_port(main().inputs, name) < 0 && find_port(main().outputs, name) >= 0)
      return bind_output(name, tensor);
    bind_input_at(name, tensor, Location::device);
  }
  void bind_output(std::string_view name, const TensorView& tensor) override {
    bind_output_at(name, tensor, Location::device);
  }
  void unbind_all() override { execution_->unbind_all(); }
  Shape output_shape(std::string_view name) override { return execution_->output_shape(output_index(name)); }

  void enqueue(Stream stream) override {
    catch_up(stream);
    launch(stream);
  }
  Tensor take_output(std::string_view name) override { return take(output_index(name), on_device()); }
  void synchronize(Stream stream) override {
    device.synchronize(stream);
    execution_->status().raise_fault();
  }

  std::vector<StepInfo> profile(Stream stream) override {
    std::vector<runtime::StepTime> times;
    catch_up(stream);
    launch(stream, &times);
    std::vector<StepInfo> steps;
    steps.reserve(times.size());
    for (const runtime::StepTime& time : times) steps.push_back(describe_step(time, device));
    return steps;
  }

  std::size_t activation_bytes() override { return execution_->arena_bytes(); }
  void set_activation_memory(void* memory, std::size_t bytes) override {
    execution_->set_arena(static_cast<std::byte*>(memory), bytes);
  }
  void set_seed(std::uint64_t seed) override { execution_->status().set_seed(seed); }
  void cancel() override { cancelled_ = true; }

 private:
  const runtime::LoadedPlan& plan() const { return execution_->plan(); }
  const plan::Block& main() const { return plan().main(); }
  Location on_device() const { return device.is_host() ? Location::host : Location::device; }
  std::size_t output_index(std::string_view name) const { return port_index(main().outputs, name, "output"); }

  void bind_input_at(std::string_view name, const TensorView& tensor, Location unspecified) {
    execution_->bind_input(port_index(main().inputs, name, "input"), binding_of(tensor, unspecified),
                           tensor.dtype, tensor.shape);
  }
  void bind_output_at(std::string_view name, const TensorView& tensor, Location unspecified) {
    execution_->bind_output(output_index(name), binding_of(tensor, unspecified), tensor.dtype, tensor.shape);
  }

  // Moves to the plan of a refit, if there has been one.
  void catch_up(std::optional<Stream> stream) {
    if (live_->latest.is(&plan())) return;
    auto next = std::make_unique<runtime::Execution>(live_->latest.get(), host_outputs());
    next->bind_like(*execution_);
    // Freeing a plan waits for the device, which would break a capture.
    if (execution_->was_captured() || (stream && device.is_capturing(*stream)))
      retired_.emplace_back(std::move(execution_), std::move(operators_));
    operators_ = {};
    execution_ = std::move(next);
  }

  void launch(Stream stream, std::vector<runtime::StepTime>* profile = nullptr) {
    cancelled_ = false;
    const auto unchanging = plan().keep_weights();
    const bool was_captured = execution_->was_captured();
    execution_->enqueue({.stream = stream,
                         .threads = threads_,
                         .profile = profile,
                         .cancelled = &cancelled_,
                         .operators = &operators_});
    if (!was_captured && execution_->was_captured())
      captures_.push_back(live_->captured.add(execution_->shared_plan()));
  }

  Tensor take(std::size_t index, Location location) {
    runtime::OwnedOutput output = execution_->take_output(index);
    const plan::Port& port = main().outputs[index];
    if (!output.owner) {
      fail(Code::bad_argument,
           "there is no output '{}' to take: it is bound, was taken, or no run has made it", port.name);
    }
    return {{output.data, port.dtype, execution_->output_shape(index), location}, std::move(output.owner)};
  }

  std::shared_ptr<LivePlan> live_;
  std::unique_ptr<runtime::Execution> execution_;
  runtime::OperatorInstances operators_;
  // The caller's captured graphs use their memory.
  std::vector<std::pair<std::unique_ptr<runtime::Execution>, runtime::OperatorInstances>> retired_;
  std::vector<std::shared_ptr<const void>> captures_;
  int threads_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace

std::unique_ptr<Runner> make_plan_runner(std::shared_ptr<LivePlan> live, int threads) {
  return std::make_unique<PlanRunner>(std::move(live), threads);
}

}  // namespace ingot::api
