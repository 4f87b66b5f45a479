#pragma once

#include <atomic>
#include <map>
#include <string>

#include "engine/manifest.h"
#include "engine/sink.h"
#include "plan/plan.h"

namespace ingot::engine {

bool starts_like_engine(std::span<const std::byte> bytes);

// An engine file, read in place. Each part is verified when it is asked for, so the parts that a load does
// not need are never touched, and none twice. Safe from any thread.
class EngineFile {
 public:
  // `name` is for messages: "'model.engine'", "the engine".
  EngineFile(Image image, std::string name);

  const Image& image() const { return image_; }
  const std::string& name() const { return name_; }
  const Manifest& manifest() const { return manifest_; }
  // Changes with any byte of the file.
  std::uint64_t fingerprint() const { return trailer_.checksum; }

  plan::Plan plan(const StoredPlan& stored) const;
  // With `sparing`, the pages that were verified do not stay resident.
  std::vector<const std::byte*> weights(const StoredPlan& stored, bool sparing) const;
  std::span<const std::byte> source() const;
  // Adds those that the source lacks, unless `known` has them.
  std::map<std::string, Array> initializers(std::map<std::string, Array> known = {}) const;

  // For bytes that the caller is about to free. Only the manifest remains.
  void forget_image() { image_ = {}; }

 private:
  void verify(std::span<const Extent> extents, bool sparing = false) const;
  [[noreturn]] void refuse(std::string_view cause) const;

  Image image_;
  std::string name_;
  Trailer trailer_;
  Manifest manifest_;
  mutable std::vector<std::atomic<bool>> verified_;  // By chunk.
};

// Whether this build can run the plan's tables and code.
bool is_current(const StoredPlan& plan);

}  // namespace ingot::engine
