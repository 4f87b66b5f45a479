#pragma once

#include <atomic>
#include <map>
#include <string>

#include "base/file.h"
#include "engine/manifest.h"
#include "engine/sink.h"
#include "plan/plan.h"

namespace ingot::engine {

bool starts_like_engine(std::span<const std::byte> bytes);

// An engine file, in memory or read on demand. Each part is verified before it is used, and none twice.
// Copies share the bytes. Safe from any thread.
class EngineFile {
 public:
  // `name` is for messages: "'model.engine'", "the engine".
  EngineFile(Image image, std::string name);
  EngineFile(std::shared_ptr<const ByteSource> source, std::string name);

  const std::string& name() const { return name_; }
  std::size_t size() const { return source_ ? source_->size() : image_.bytes.size(); }
  const Manifest& manifest() const { return *manifest_; }
  // Changes with any byte of the file.
  std::uint64_t fingerprint() const { return trailer_.checksum; }

  plan::Plan plan(const StoredPlan& stored) const;
  // The ONNX of the model.
  Image source() const;
  // With `sparing`, what was verified does not stay in memory.
  void verify(std::span<const Extent> extents, bool sparing = false) const;
  // Gives `visit` each verified chunk that the extents touch: from several threads, unless `sparing`.
  void read_chunks(std::span<const Extent> extents, bool sparing, const ByteSource::Visitor& visit) const;
  // Fails for bytes that are damaged, or have changed since the file was opened.
  void read(std::size_t offset, std::span<std::byte> to) const;
  // For a copy that is verified when it is used.
  void read_unverified(std::size_t offset, std::span<std::byte> to) const;
  // With little of it in memory at a time.
  void write_to(Sink& sink) const;

  // The same file, with an image.
  EngineFile held(Holding how) const;
  // The same file, from another source of the same bytes.
  EngineFile backed_by(std::shared_ptr<const ByteSource> source) const;

  bool has_image() const { return !source_; }
  // These three need one.
  const Image& image() const;
  std::vector<const std::byte*> weights(const StoredPlan& stored, bool sparing) const;
  // Adds those that the source lacks, unless `known` has them.
  std::map<std::string, Array> initializers(std::map<std::string, Array> known = {}) const;

 private:
  using ChunkFlags = std::vector<std::atomic<bool>>;

  void read_header() const;
  void read_manifest();
  Extent chunk_extent(std::size_t chunk) const;
  std::vector<std::size_t> chunks_of(std::span<const Extent> extents) const;
  void for_each_verified(std::span<const std::size_t> chunks, bool sparing,
                         const ByteSource::Visitor& visit) const;
  // In place, or else in `buffer`, which it allocates.
  std::span<const std::byte> verified_chunk(std::size_t chunk, std::shared_ptr<std::byte>& buffer) const;
  Image part(const Extent& extent) const;
  [[noreturn]] void refuse(std::string_view cause) const;

  // One of the two is set.
  Image image_;
  std::shared_ptr<const ByteSource> source_;
  std::string name_;
  Trailer trailer_;
  std::shared_ptr<const Manifest> manifest_;
  std::shared_ptr<ChunkFlags> verified_;
};

// Whether this build can run the plan's tables and code.
bool is_current(const StoredPlan& plan);

}  // namespace ingot::engine
