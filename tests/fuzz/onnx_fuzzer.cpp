// An ONNX model, from its bytes to a plan for the CPU, and to a run if it is small.
#include "fuzz/fuzzing.h"
#include "fuzz/protobuf_mutator.h"
#include "ingot/build.h"

void ingot::fuzz::try_input(std::string_view input) {
  accepts([&] { run_if_small(build(Bytes(input.data(), input.size()), on_cpu())); });
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  return ingot::fuzz::deliver(ingot::fuzz::mutate_model({data, size}, seed), {data, capacity});
}
