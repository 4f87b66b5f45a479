#include "engine/reader.h"

#include <algorithm>
#include <cstring>

#include "base/dtype.h"
#include "base/error.h"
#include "base/parallel.h"
#include "engine/checksum.h"
#include "engine/plan_check.h"
#include "engine/plan_codec.h"
#include "runtime/shapes.h"

namespace ingot::engine {
namespace {

// Less than this is verified faster than a thread starts.
constexpr std::size_t kChunksPerJob = 4;

bool lies_within(const Extent& extent, std::uint64_t size) {
  return extent.offset <= size && extent.bytes <= size - extent.offset;
}

}  // namespace

bool starts_like_engine(std::span<const std::byte> bytes) {
  return !bytes.empty() &&
         std::memcmp(bytes.data(), kMagic.data(), std::min(bytes.size(), kMagic.size())) == 0;
}

bool is_current(const StoredPlan& plan) { return plan.compiler == compiler_id(); }

EngineFile::EngineFile(Image image, std::string name) : image_(std::move(image)), name_(std::move(name)) {
  const std::span<const std::byte> bytes = image_.bytes;
  if (!starts_like_engine(bytes)) {
    const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    if (text.starts_with("ptrt") || text.starts_with("ftrt")) {
      fail(Code::bad_engine,
           "{} is a TensorRT engine, which only TensorRT can read; build from its ONNX file with `ingot "
           "build`",
           name_);
    }
    fail(Code::bad_engine, "{} is not an Ingot engine; make one from the ONNX model with `ingot build`",
         name_);
  }
  if (bytes.size() < sizeof(Header) + sizeof(Trailer)) refuse("is cut short");
  Header header;
  std::memcpy(&header, bytes.data(), sizeof header);
  if (header.version != kFormatVersion) {
    fail(Code::bad_engine, "{} has format version {}, but this release reads only version {}; upgrade Ingot",
         name_, header.version, kFormatVersion);
  }
  std::memcpy(&trailer_, bytes.last(sizeof trailer_).data(), sizeof trailer_);
  if (trailer_.magic != kMagic) refuse("is cut short");
  const std::size_t end = bytes.size() - sizeof trailer_;
  if (trailer_.manifest.offset > end || trailer_.manifest.bytes != end - trailer_.manifest.offset) {
    refuse("is damaged");
  }

  const auto stored = bytes.subspan(trailer_.manifest.offset, trailer_.manifest.bytes);
  if (checksum(stored) != trailer_.checksum) refuse("is damaged: its table of contents fails its checksum");
  // A copy, since a caller's bytes need not be aligned.
  manifest_ = decode_manifest(std::vector(stored.begin(), stored.end()));
  if (manifest_.checksums.size() != (trailer_.manifest.offset + kChunkBytes - 1) / kChunkBytes) {
    refuse("is damaged");
  }
  for (const StoredPlan& plan : manifest_.plans) {
    const auto is_inside = [&](const Extent& weight) {
      return lies_within(weight, trailer_.manifest.offset);
    };
    if (!std::ranges::all_of(plan.weights, is_inside)) refuse("is damaged");
  }
  verified_ = std::vector<std::atomic<bool>>(manifest_.checksums.size());
}

void EngineFile::refuse(std::string_view cause) const {
  fail(Code::bad_engine, "{} {}; copy it again, or build it again from the model", name_, cause);
}

void EngineFile::verify(std::span<const Extent> extents, bool sparing) const {
  const auto contents = image_.bytes.first(trailer_.manifest.offset);
  std::vector<std::size_t> chunks;
  for (const Extent& extent : extents) {
    if (!lies_within(extent, contents.size()) || extent.offset % plan::kAlignment != 0) refuse("is damaged");
    for (auto i = extent.offset / kChunkBytes; i * kChunkBytes < extent.offset + extent.bytes; ++i) {
      if (!verified_[i]) chunks.push_back(i);
    }
  }
  std::sort(chunks.begin(), chunks.end());
  chunks.erase(std::unique(chunks.begin(), chunks.end()), chunks.end());

  const std::size_t per_job = sparing ? chunks.size() + 1 : kChunksPerJob;
  run_in_parallel((chunks.size() + per_job - 1) / per_job, [&](std::size_t job) {
    for (auto i = job * per_job; i < std::min(chunks.size(), (job + 1) * per_job); ++i) {
      const std::size_t start = chunks[i] * kChunkBytes;
      const auto chunk = contents.subspan(start, std::min(contents.size() - start, kChunkBytes));
      if (checksum(chunk) != manifest_.checksums[chunks[i]]) {
        refuse(fmt::format("is damaged: the bytes from {} fail their checksum", start));
      }
      verified_[chunks[i]] = true;
      if (sparing) image_.drop_pages(chunk);
    }
  });
}

plan::Plan EngineFile::plan(const StoredPlan& stored) const {
  verify({&stored.tables, 1});
  const auto tables = image_.bytes.subspan(stored.tables.offset, stored.tables.bytes);
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(tables.data()) % sizeof(std::int64_t) == 0;
  plan::Plan plan = is_aligned ? decode_plan(tables) : decode_plan(std::vector(tables.begin(), tables.end()));
  const auto has_size = [](const Extent& extent, std::uint64_t bytes) { return extent.bytes == bytes; };
  if (!is_well_formed(plan) || !std::equal(stored.weights.begin(), stored.weights.end(),
                                           plan.weight_bytes.begin(), plan.weight_bytes.end(), has_size)) {
    refuse("is damaged");
  }
  return plan;
}

std::vector<const std::byte*> EngineFile::weights(const StoredPlan& stored, bool sparing) const {
  verify(stored.weights, sparing);
  std::vector<const std::byte*> addresses;
  addresses.reserve(stored.weights.size());
  for (const Extent& weight : stored.weights) addresses.push_back(image_.bytes.data() + weight.offset);
  return addresses;
}

std::span<const std::byte> EngineFile::source() const {
  verify({&manifest_.source, 1});
  return image_.bytes.subspan(manifest_.source.offset, manifest_.source.bytes);
}

std::map<std::string, Array> EngineFile::initializers(std::map<std::string, Array> known) const {
  std::vector<Extent> extents;
  for (const Recipe& recipe : manifest_.recipes) {
    if (!is_valid(recipe.dtype)) refuse("is damaged");
    extents.push_back({recipe.offset, runtime::bytes_of(recipe.dtype, recipe.shape)});
  }
  verify(extents);

  std::vector<Array> arrays(extents.size());
  run_in_parallel(arrays.size(), [&](std::size_t i) {
    const Recipe& recipe = manifest_.recipes[i];
    if (known.contains(recipe.initializer)) return;
    arrays[i] = unpack(
        recipe, Array::borrow(recipe.dtype, recipe.shape, image_.bytes.data() + recipe.offset, image_.owner));
  });
  for (std::size_t i = 0; i < arrays.size(); ++i) known.emplace(manifest_.recipes[i].initializer, arrays[i]);
  return known;
}

}  // namespace ingot::engine
