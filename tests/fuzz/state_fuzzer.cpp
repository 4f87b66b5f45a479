// An ONNX model with state: as an engine that keeps it, and as a generator's decoder.
#include <cstdlib>
#include <fstream>

#include "fuzz/fuzzing.h"
#include "fuzz/protobuf_mutator.h"
#include "ingot/build.h"
#include "ingot/generator.h"

namespace ingot::fuzz {
namespace {

void try_steps(std::string_view model) {
  Options options = on_cpu();
  options.state = {{"", "auto"}};
  run_if_small(build(Bytes(model.data(), model.size()), options));
}

void try_generation(std::string_view model) {
  expect(std::getenv("INGOT_CACHE_DIR") != nullptr, "this fuzzer needs an INGOT_CACHE_DIR of its own");
  std::filesystem::create_directories(cache_folder());
  const GeneratorModel files{
      .decoder = cache_folder() / "decoder.onnx", .max_batch = 2, .prompt_chunk = 2, .threads = 1};
  std::ofstream(files.decoder, std::ios::binary) << model;
  Options options = on_cpu();
  options.memory_limit = "10MiB";
  Generator(files, options).generate({{0, 1, 0}, {1}}, {.max_tokens = 2});
}

}  // namespace

void try_input(std::string_view input) {
  accepts([&] { try_steps(input); });
  const bool may_be_endless = input.find("Loop") != std::string_view::npos;
  if (!may_be_endless) accepts([&] { try_generation(input); });
}

}  // namespace ingot::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  return ingot::fuzz::deliver(ingot::fuzz::mutate_model({data, size}, seed), {data, capacity});
}
