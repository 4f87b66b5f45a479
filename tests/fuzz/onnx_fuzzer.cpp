// An ONNX model, from its bytes to a plan for the CPU, and to a run if it is small.
#include "frontend/onnx/operators.h"
#include "fuzz/fuzzing.h"
#include "fuzz/protobuf_mutator.h"
#include "ingot/build.h"

namespace ingot::fuzz {
namespace {

std::vector<std::string_view> operator_names() {
  std::vector<std::string_view> names;
  for (const auto& entry : onnx::all_operators())
    names.push_back(entry.first.substr(entry.first.rfind('.') + 1));
  return names;
}

}  // namespace

void try_input(std::string_view input) {
  accepts([&] { run_if_small(build(Bytes(input.data(), input.size()), on_cpu())); });
}

}  // namespace ingot::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  using namespace ingot::fuzz;
  static const std::vector<std::string_view> names = operator_names();
  std::minstd_rand random(seed);
  const std::string_view model(data, size);
  return deliver(random() % 10 == 0 ? mutate_bytes(model) : mutate_message(model, names, random),
                 {data, capacity});
}
