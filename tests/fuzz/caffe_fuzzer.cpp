// A prototxt, a zero byte, and a caffemodel: through to a plan. The second part is also read as a
// binaryproto.
#include "frontend/caffe/caffemodel.h"
#include "fuzz/fuzzing.h"
#include "fuzz/protobuf_mutator.h"
#include "ingot/build.h"
#include "ingot/caffe.h"

namespace ingot::fuzz {
namespace {

std::pair<std::string_view, std::string_view> halves_of(std::string_view input) {
  const std::string_view text = input.substr(0, input.find('\0'));
  return {text, input.substr(std::min(text.size() + 1, input.size()))};
}

}  // namespace

void try_input(std::string_view input) {
  const auto [text, weights] = halves_of(input);
  accepts([&] { caffe::parse_binaryproto(weights); });
  accepts([&] {
    const Bytes blobs(weights.empty() ? nullptr : weights.data(), weights.size());
    build(caffe_to_onnx(Bytes(text.data(), text.size()), blobs), on_cpu());
  });
}

}  // namespace ingot::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  using namespace ingot::fuzz;
  std::minstd_rand random(seed);
  const auto [text, weights] = halves_of({data, size});
  const bool keeps_text = random() % 4 == 0;
  return deliver((keeps_text ? std::string(text) : mutate_bytes(text)) + '\0' +
                     (keeps_text ? mutate_message(weights, {}, random) : std::string(weights)),
                 {data, capacity});
}
