#include "builder/cache.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/error.h"
#include "base/folder.h"
#include "base/parallel.h"
#include "engine/checksum.h"
#include "engine/plan_codec.h"
#include "ingot/build.h"
#include "runtime/byte_size.h"

namespace ingot {

namespace fs = std::filesystem;

namespace {

constexpr std::size_t kDefaultLimit = std::size_t{8} << 30;
// Only these two are Ingot's, so nothing else is ever removed from a folder that the user names.
constexpr const char* kEngines = "engines";
constexpr const char* kKernels = "kernels";

fs::path from_environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

std::string digest(std::string_view text) {
  return fmt::format("{:016x}", engine::checksum(std::as_bytes(std::span(text))));
}

// An entry's name is these four, so that its neighbours tell why it was missed.
using Key = std::array<std::string, 4>;
constexpr std::array kKeyParts = {"model", "set of options", "device", "build of Ingot"};

Key key_of(std::uint64_t content, const std::vector<api::Target>& targets, const Options& options) {
  std::string devices;
  for (const api::Target& target : targets) {
    const bool is_tuned = target.device != nullptr && !target.device->is_host();
    devices += target.name + ";";
    if (is_tuned)
      devices += fmt::format("{} {};", target.device->description(), target.device->newest_code_release());
  }
  const std::vector<std::byte> encoded = engine::encode_manifest({.options = options});
  return {fmt::format("{:016x}", content), fmt::format("{:016x}", engine::checksum(encoded)), digest(devices),
          digest(engine::compiler_id())};
}

std::string explain_miss(const Key& key) {
  std::vector<const char*> fewest;
  for (const CacheEntry& entry : cache_entries()) {
    const std::string name = entry.path.filename().string();
    if (!entry.is_engine || !name.starts_with(key[0])) continue;
    std::vector<const char*> differences;
    for (std::size_t part = 1; part < key.size(); ++part) {
      if (name.find(key[part]) == std::string::npos) differences.push_back(kKeyParts[part]);
    }
    if (fewest.empty() || differences.size() < fewest.size()) fewest = differences;
  }
  if (fewest.empty()) return "this model is not in the cache";
  return "this model is in the cache only for another " + join(fewest, " and ");
}

// Verified now, while it can still be rebuilt, and marked as used.
engine::EngineFile open_entry(const fs::path& path, bool sparing) {
  engine::EngineFile file(map_file(path), "'" + path.string() + "'");
  for (const engine::StoredPlan& plan : file.manifest().plans) {
    file.plan(plan);
    file.weights(plan, sparing);
  }
  if (file.manifest().plans.empty()) {
    file.source();
    file.initializers();
  }
  // Also for a new entry, whose own time comes from a coarser clock.
  std::error_code read_only;
  fs::last_write_time(path, fs::file_time_type::clock::now(), read_only);
  return file;
}

void store(const builder::Compilation& compilation, const fs::path& path) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  engine::FileSink sink(path);
  compilation.write(sink);
  sink.commit();
}

}  // namespace

fs::path cache_folder() {
  if (fs::path own = from_environment("INGOT_CACHE_DIR"); !own.empty()) return own;
  if (const fs::path xdg = from_environment("XDG_CACHE_HOME"); xdg.is_absolute()) return xdg / "ingot";
  const fs::path home = from_environment("HOME");
  return home.empty() ? home : home / ".cache" / "ingot";
}

std::vector<CacheEntry> cache_entries() {
  std::vector<CacheEntry> entries;
  const fs::path folder = cache_folder();
  if (folder.empty()) return entries;
  for (const char* part : {kEngines, kKernels}) {
    for (const fs::path& path : files_under(folder / part)) {
      std::error_code gone;  // Other processes remove files meanwhile.
      CacheEntry entry = {path, part == kEngines, fs::file_size(path, gone)};
      if (!gone) entry.last_used = fs::last_write_time(path, gone);
      if (!gone) entries.push_back(std::move(entry));
    }
  }
  std::sort(entries.begin(), entries.end(),
            [](const auto& a, const auto& b) { return a.last_used > b.last_used; });
  return entries;
}

void clear_cache() {
  for (const CacheEntry& entry : cache_entries()) {
    std::error_code error;
    fs::remove(entry.path, error);
    if (error) fail(Code::io, "cannot remove '{}': {}", entry.path.string(), error.message());
  }
}

namespace builder {

fs::path kernel_cache_folder() {
  const fs::path folder = cache_folder();
  return folder.empty() ? folder : folder / kKernels;
}

std::uint64_t content_hash(const std::vector<Image>& images) {
  constexpr std::size_t kPieceBytes = 4 << 20;
  std::vector<std::pair<const Image*, std::span<const std::byte>>> pieces;
  for (const Image& image : images) {
    for (std::size_t at = 0; at < image.bytes.size(); at += kPieceBytes) {
      pieces.emplace_back(&image, image.bytes.subspan(at, std::min(kPieceBytes, image.bytes.size() - at)));
    }
  }
  std::vector<std::uint64_t> hashes(pieces.size());
  run_in_parallel(pieces.size(), [&](std::size_t i) {
    const auto& [image, piece] = pieces[i];
    hashes[i] = engine::checksum(piece);
    image->drop_pages(piece);
  });
  return engine::checksum(std::as_bytes(std::span(hashes)));
}

std::uint64_t content_hash(const File& file) {
  // Small enough to stay in the processor's cache, and within any memory limit.
  constexpr std::size_t kPieceBytes = 64 << 10;
  constexpr std::size_t kBytesPerJob = 8 << 20;
  std::vector<std::uint64_t> hashes((file.size() + kBytesPerJob - 1) / kBytesPerJob);
  run_in_parallel(hashes.size(), [&](std::size_t job) {
    std::vector<std::byte> piece;
    const std::size_t end = std::min(file.size(), (job + 1) * kBytesPerJob);
    for (std::size_t at = job * kBytesPerJob; at < end; at += piece.size()) {
      piece.resize(std::min(kPieceBytes, end - at));
      file.read(at, piece);
      hashes[job] = engine::checksum(piece, hashes[job]);
    }
  });
  return engine::checksum(std::as_bytes(std::span(hashes)));
}

api::Compiler::Result build_or_load(const onnx::Model& model, std::uint64_t content,
                                    const std::vector<api::Target>& targets, const Options& options,
                                    const std::function<Compilation()>& compile) {
  if (cache_folder().empty()) {
    return {{compile().to_image(), "the engine"}, "there is no cache folder; set INGOT_CACHE_DIR"};
  }
  if (options.calibration.next && options.calibration.identity.empty()) {
    return {{compile().to_image(), "the engine"}, "its calibration data has no identity"};
  }
  if (onnx::uses_custom_operators(model)) {
    return {{compile().to_image(), "the engine"}, "it has a custom operator, whose code may have changed"};
  }
  const Key key = key_of(content, targets, options);
  const fs::path path = cache_folder() / kEngines / (join(key, "-") + ".engine");
  const bool sparing = api::is_limited_on_host(targets, options);
  std::string miss;
  try {
    engine::EngineFile file = open_entry(path, sparing);
    api::log(options, Verbosity::detail, "cache hit: " + path.string());
    return {std::move(file), ""};
  } catch (const Error& error) {
    if (error.code() == Code::cancelled) throw;
    miss = error.code() == Code::io ? explain_miss(key) : "its entry in the cache is damaged";
  }
  api::log(options, Verbosity::detail, "cache miss: " + miss);

  const Compilation compilation = compile();
  try {
    store(compilation, path);
    engine::EngineFile file = open_entry(path, sparing);
    bound_cache(options, path);
    return {std::move(file), miss};
  } catch (const Error& error) {
    if (error.code() != Code::io) throw;
    api::log(options, Verbosity::note, fmt::format("the engine is not cached: {}", error.what()));
  }
  return {{compilation.to_image(), "the engine"}, miss};
}

void bound_cache(const Options& options, const fs::path& kept) {
  std::size_t limit = 0;
  try {
    limit = runtime::parse_byte_size(from_environment("INGOT_CACHE_LIMIT").string(), 0);
  } catch (const Error& error) {
    api::log(options, Verbosity::note, fmt::format("INGOT_CACHE_LIMIT is ignored: {}", error.what()));
  }
  std::vector<CacheEntry> entries = cache_entries();
  std::stable_partition(entries.begin(), entries.end(),
                        [&](const auto& entry) { return entry.path == kept; });
  std::size_t total = 0;
  for (const CacheEntry& entry : entries) {
    total += entry.bytes;
    if (total <= (limit == 0 ? kDefaultLimit : limit) || entry.path == kept) continue;
    std::error_code ignored;
    fs::remove(entry.path, ignored);
    total -= entry.bytes;
  }
}

}  // namespace builder
}  // namespace ingot
