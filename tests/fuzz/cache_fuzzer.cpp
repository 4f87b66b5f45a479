// The caches. The input's first byte chooses one. An entry of Ingot's own is patched with the rest, and must
// then be a miss, or still right. A calibration cache of TensorRT's is the rest itself.
#include <cstdlib>
#include <fstream>

#include "base/file.h"
#include "base/image.h"
#include "cuda/codegen/disk_cache.h"
#include "fuzz/fuzzing.h"
#include "ingot/build.h"
#include "notation/calibration_cache.h"

namespace ingot::fuzz {
namespace {

std::string text_of(const Bytes& bytes) { return {static_cast<const char*>(bytes.data), bytes.size}; }

// Two bytes give a position and one a length, and the rest replaces what is there.
void patch(const std::filesystem::path& path, std::string_view edit) {
  constexpr std::size_t kHeader = 3;
  if (edit.size() < kHeader) return;
  const auto number = [&](int i) -> std::size_t { return static_cast<unsigned char>(edit[i]); };
  const Image image = map_file(path);
  std::string bytes = text_of({image.bytes.data(), image.bytes.size()});
  bytes.replace((number(0) << 8 | number(1)) % bytes.size(), number(2) * number(2), edit.substr(kHeader));
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
}

void try_engine_entry(std::string_view edit) {
  static const std::string right = [] {
    clear_cache();
    return text_of(load(small_model(), on_cpu()).to_bytes());
  }();
  patch(cache_entries().front().path, edit);
  expect(text_of(load(small_model(), on_cpu()).to_bytes()) == right, "a damaged engine came from the cache");
}

// Kernels and timings are kept alike.
void try_kernel_entry(std::string_view edit) {
  const std::string right = "a kernel\nor its timings";
  const cuda::DiskCache cache(cache_folder(), "fuzzed");
  cache.keep("key", right);
  patch(cache_folder() / "fuzzed" / "key", edit);
  expect(cache.find("key").value_or(right) == right, "a damaged kernel came from the cache");
}

void try_calibration_cache(const std::string& text) {
  Options options = on_cpu();
  options.precision = "int8";
  if (!accepts([&] { options.calibration.ranges = notation::parse_calibration_cache(text); })) return;
  notation::parse_calibration_cache(notation::format_calibration_cache(options.calibration.ranges, 1, ""));
  accepts([&] { run_if_small(build(small_model(), options)); });
}

}  // namespace

void try_input(std::string_view input) {
  expect(std::getenv("INGOT_CACHE_DIR") != nullptr, "this fuzzer needs an INGOT_CACHE_DIR of its own");
  if (input.empty()) return;
  switch (input.front()) {
    case 'e': return try_engine_entry(input.substr(1));
    case 'k': return try_kernel_entry(input.substr(1));
    default: return try_calibration_cache(std::string(input.substr(1)));
  }
}

}  // namespace ingot::fuzz
