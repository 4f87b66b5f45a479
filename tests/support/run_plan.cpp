// Runs compiled graphs through the real runtime, with every fresh byte poisoned.
#include <algorithm>
#include <cstring>

#include "base/math.h"
#include "runtime/execution.h"
#include "support/testing.h"

namespace ingot::testing {
namespace {

// NaN in every float type that has one.
constexpr std::byte kPoison{0xFF};
// Poison on both sides of each input and output, to catch stray reads and writes.
constexpr std::size_t kGuardBytes = plan::kAlignment;

runtime::HostWeights evaluate_weights(const Values& weights) {
  const auto storage = std::make_shared<Arrays>();
  runtime::HostWeights result{.image = {.owner = storage}};
  for (const Value weight : weights) {
    const Array elements = evaluate_constant(weight);
    const auto room = static_cast<std::int64_t>(elements.bytes()) + 2 * plan::kAlignment;
    const Array& memory = storage->emplace_back(Array::zeros(DType::u8, {room}));
    const std::byte* aligned =
        memory.data + -reinterpret_cast<std::uintptr_t>(memory.data) % plan::kAlignment;
    copy_elements(elements, Array::borrow(elements.dtype, elements.shape, aligned, nullptr));
    result.addresses.push_back(aligned);
  }
  return result;
}

class GuardedTensor {
 public:
  // With `elements`, or with poison in their place.
  GuardedTensor(runtime::Resources& resources, StreamHandle stream, const Array& like, bool with_elements)
      : device_(resources.device),
        stream_(stream),
        like_(like),
        image_(like.bytes() + 2 * kGuardBytes, kPoison),
        memory_(resources.ledger.allocate(image_.size(), runtime::Use::tensors)) {
    if (with_elements) copy_elements(like, elements());
    device_.upload(memory_->data(), image_.data(), image_.size(), stream_);
  }

  runtime::Binding binding() const { return {memory_->data() + kGuardBytes, false}; }
  Array elements() const { return Array::borrow(like_.dtype, like_.shape, &image_[kGuardBytes], nullptr); }

  // Fetches the elements, and says whether anything at all changed.
  bool download() {
    const std::vector<std::byte> before = image_;
    device_.download(image_.data(), memory_->data(), image_.size(), stream_);
    return image_ != before;
  }

  bool guards_are_whole() const {
    const auto is_poison = [](std::byte value) { return value == kPoison; };
    return std::all_of(image_.begin(), image_.begin() + kGuardBytes, is_poison) &&
           std::all_of(image_.end() - kGuardBytes, image_.end(), is_poison);
  }

 private:
  Device& device_;
  StreamHandle stream_;
  Array like_;
  std::vector<std::byte> image_;
  std::unique_ptr<runtime::Allocation> memory_;
};

::testing::AssertionResult run_matches(runtime::Execution& execution, runtime::Resources& resources,
                                       const Arrays& feed, const Arrays& expected, double tolerance) {
  const runtime::BorrowedStream stream(resources);
  std::vector<GuardedTensor> inputs;
  std::vector<GuardedTensor> outputs;
  for (std::size_t i = 0; i < feed.size(); ++i) {
    const auto& tensor = inputs.emplace_back(resources, stream.get(), feed[i], true);
    execution.bind_input(i, tensor.binding(), feed[i].dtype, feed[i].shape);
  }
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const auto& tensor = outputs.emplace_back(resources, stream.get(), expected[i], false);
    execution.bind_output(i, tensor.binding(), expected[i].dtype, expected[i].shape);
  }

  const auto poison = [&](std::byte* memory, std::size_t bytes) {
    resources.device.upload(memory, std::vector<std::byte>(bytes, kPoison).data(), bytes, stream.get());
  };
  execution.enqueue({.stream = stream.get(), .on_fresh_memory = poison});
  resources.device.synchronize(stream.get());

  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].download()) return ::testing::AssertionFailure() << "input " << i << " was written to";
  }
  Arrays actual;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (execution.output_shape(i) != expected[i].shape) {
      return ::testing::AssertionFailure()
             << "output " << i << " has shape " << bracketed(execution.output_shape(i)) << ", not "
             << bracketed(expected[i].shape);
    }
    outputs[i].download();
    if (!outputs[i].guards_are_whole()) {
      return ::testing::AssertionFailure() << "a kernel wrote outside output " << i;
    }
    actual.push_back(outputs[i].elements());
  }
  return are_close(actual, expected, tolerance);
}

}  // namespace

::testing::AssertionResult matches_reference(Graph& graph, Backend& backend, Device& device,
                                             const std::vector<Arrays>& feeds, double tolerance,
                                             const CompileOptions& options) {
  std::vector<Arrays> expected;
  expected.reserve(feeds.size());
  for (const Arrays& feed : feeds) expected.push_back(evaluate(graph, feed));

  CompiledPlan compiled = compile(graph, backend, options);
  runtime::Resources& resources = runtime::Resources::of(device);
  runtime::Execution execution(std::make_shared<runtime::LoadedPlan>(resources, std::move(compiled.plan),
                                                                     evaluate_weights(compiled.weights)),
                               resources.pool);
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    auto result = run_matches(execution, resources, feeds[i], expected[i], tolerance);
    if (!result) return result << " (feed " << i << ")\n" << to_string(graph);
  }
  return ::testing::AssertionSuccess();
}

}  // namespace ingot::testing
