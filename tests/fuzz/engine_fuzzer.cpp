// An engine file. As it is, damage must be refused. With its checksums made right again, as an attacker would
// make them, it must still be safe to describe it and to build from the model inside it.
#include <algorithm>
#include <cstring>

#include "api/describe.h"
#include "engine/checksum.h"
#include "engine/plan_codec.h"
#include "engine/reader.h"
#include "fuzz/fuzzing.h"
#include "fuzz/protobuf_mutator.h"
#include "ingot/build.h"

namespace ingot::fuzz {
namespace {

using engine::Trailer;

// Empty if it has no table of contents to mend. The input is smaller than a chunk.
std::vector<std::byte> resealed(std::span<const std::byte> file) {
  Trailer trailer;
  if (file.size() < sizeof trailer) return {};
  std::memcpy(&trailer, file.last(sizeof trailer).data(), sizeof trailer);
  const auto [offset, size] = trailer.manifest;
  if (offset > file.size() || size > file.size() - offset) return {};
  const auto stored = file.subspan(offset, size);
  engine::Manifest manifest = engine::decode_manifest(std::vector(stored.begin(), stored.end()));
  manifest.checksums = {engine::checksum(file.first(offset))};
  // So that a corpus outlives the build that made it.
  for (engine::StoredPlan& plan : manifest.plans) plan.compiler = engine::compiler_id();

  const std::vector<std::byte> table = engine::encode_manifest(manifest);
  trailer.manifest.bytes = table.size();
  trailer.checksum = engine::checksum(table);
  std::vector<std::byte> result(offset + table.size() + sizeof trailer);
  const auto end = std::ranges::copy(table, std::ranges::copy(file.first(offset), result.begin()).out).out;
  std::memcpy(&*end, &trailer, sizeof trailer);
  return result;
}

void try_damage(std::string_view input) {
  static const Bytes whole = build(small_model(), on_cpu()).to_bytes();
  const std::string_view original(static_cast<const char*>(whole.data), whole.size);
  std::string damaged(original);
  const std::size_t hash = std::hash<std::string_view>()(input);
  const std::string_view patch = input.substr(hash % (input.size() + 1), hash % 13);
  damaged.replace(hash % damaged.size(), hash % 2 == 0 ? patch.size() : hash % 11, patch);
  const bool loads = accepts([&] { load(Bytes(damaged.data(), damaged.size()), on_cpu()); });
  expect(loads == (damaged == original), "a damaged engine was loaded");
}

}  // namespace

void try_input(std::string_view input) {
  try_damage(input);
  const auto bytes = std::as_bytes(std::span(input));
  accepts([&] { engine::EngineFile(Image{bytes}, "the engine"); });
  std::vector<std::byte> hostile;
  if (!accepts([&] { hostile = resealed(bytes); })) return;
  accepts([&] { api::describe_file({Image{hostile}, "the engine"}); });
  accepts([&] { build(Bytes(hostile), on_cpu()); });
}

}  // namespace ingot::fuzz

// An engine is all offsets, so most mutations must leave every other byte where it is.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  using namespace ingot::fuzz;
  constexpr std::size_t kWindow = 16;
  std::minstd_rand random(seed);
  if (size < kWindow || random() % 32 == 0) return deliver(mutate_bytes({data, size}), {data, capacity});
  const std::span window(data + random() % (size - kWindow + 1), kWindow);
  deliver(mutate_bytes({window.data(), window.size()}), window);
  return size;
}
