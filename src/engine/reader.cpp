#include "engine/reader.h"

#include <algorithm>
#include <cstring>

#include "base/dtype.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/parallel.h"
#include "engine/checksum.h"
#include "engine/plan_check.h"
#include "engine/plan_codec.h"
#include "runtime/shapes.h"

namespace ingot::engine {
namespace {

// Less than this is verified faster than a thread starts.
constexpr std::size_t kChunksPerThread = 2;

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
  read_header();
  read_manifest();
}

EngineFile::EngineFile(std::shared_ptr<const ByteSource> source, std::string name)
    : source_(std::move(source)), name_(std::move(name)) {
  read_header();
  read_manifest();
}

void EngineFile::read_header() const {
  Header header;
  const auto bytes = std::as_writable_bytes(std::span(&header, 1)).first(std::min(size(), sizeof header));
  read_unverified(0, bytes);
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
  if (size() < sizeof(Header) + sizeof(Trailer)) refuse("is cut short");
  if (header.version != kFormatVersion) {
    fail(Code::bad_engine, "{} has format version {}, but this release reads only version {}; upgrade Ingot",
         name_, header.version, kFormatVersion);
  }
}

void EngineFile::read_manifest() {
  const std::size_t end = size() - sizeof trailer_;
  read_unverified(end, std::as_writable_bytes(std::span(&trailer_, 1)));
  if (trailer_.magic != kMagic) refuse("is cut short");
  if (trailer_.manifest.offset > end || trailer_.manifest.bytes != end - trailer_.manifest.offset) {
    refuse("is damaged");
  }

  std::vector<std::byte> stored(trailer_.manifest.bytes);
  read_unverified(trailer_.manifest.offset, stored);
  if (checksum(stored) != trailer_.checksum) refuse("is damaged: its table of contents fails its checksum");
  manifest_ = std::make_shared<Manifest>(decode_manifest(stored));
  if (manifest_->checksums.size() != (trailer_.manifest.offset + kChunkBytes - 1) / kChunkBytes) {
    refuse("is damaged");
  }
  for (const StoredPlan& plan : manifest_->plans) {
    const auto is_inside = [&](const Extent& weight) {
      return lies_within(weight, trailer_.manifest.offset);
    };
    if (!std::ranges::all_of(plan.weights, is_inside)) refuse("is damaged");
  }
  verified_ = std::make_shared<ChunkFlags>(manifest_->checksums.size());
}

void EngineFile::refuse(std::string_view cause) const {
  fail(Code::bad_engine, "{} {}; copy it again, or build it again from the model", name_, cause);
}

const Image& EngineFile::image() const {
  INGOT_ASSERT(has_image());
  return image_;
}

void EngineFile::read_unverified(std::size_t offset, std::span<std::byte> to) const {
  if (source_) return source_->read(offset, to);
  std::ranges::copy(image_.bytes.subspan(offset, to.size()), to.begin());
}

Extent EngineFile::chunk_extent(std::size_t chunk) const {
  const std::size_t start = chunk * kChunkBytes;
  return {start, std::min(trailer_.manifest.offset - start, kChunkBytes)};
}

std::span<const std::byte> EngineFile::verified_chunk(std::size_t chunk,
                                                      std::shared_ptr<std::byte>& buffer) const {
  const Extent extent = chunk_extent(chunk);
  if (source_) {
    if (!buffer) buffer = allocate_for_copy(std::min(size(), kChunkBytes));
    source_->read(extent.offset, {buffer.get(), extent.bytes});
  }
  const std::span<const std::byte> bytes(source_ ? buffer.get() : image_.bytes.data() + extent.offset,
                                         extent.bytes);
  if (checksum(bytes) != manifest_->checksums[chunk]) {
    if (source_ && !source_->is_untouched()) refuse_change(name_);
    refuse(fmt::format("is damaged: the bytes from {} fail their checksum", extent.offset));
  }
  (*verified_)[chunk] = true;
  return bytes;
}

std::vector<std::size_t> EngineFile::chunks_of(std::span<const Extent> extents) const {
  std::vector<std::size_t> chunks;
  for (const Extent& extent : extents) {
    if (!lies_within(extent, trailer_.manifest.offset) || extent.offset % plan::kAlignment != 0)
      refuse("is damaged");
    for (auto i = extent.offset / kChunkBytes; i * kChunkBytes < extent.offset + extent.bytes; ++i)
      chunks.push_back(i);
  }
  std::sort(chunks.begin(), chunks.end());
  chunks.erase(std::unique(chunks.begin(), chunks.end()), chunks.end());
  return chunks;
}

void EngineFile::for_each_verified(std::span<const std::size_t> chunks, bool sparing,
                                   const ByteSource::Visitor& visit) const {
  const std::size_t worth_sharing = (chunks.size() + kChunksPerThread - 1) / kChunksPerThread;
  std::atomic<std::size_t> next = 0;
  run_in_parallel(std::min<std::size_t>(worth_sharing, sparing ? 1 : available_cores()),
                  [&](std::size_t /*thread*/) {
                    std::shared_ptr<std::byte> buffer;
                    for (std::size_t i = next++; i < chunks.size(); i = next++) {
                      Interrupts::check();
                      const std::span<const std::byte> chunk = verified_chunk(chunks[i], buffer);
                      if (visit) visit(chunks[i] * kChunkBytes, chunk);
                      if (sparing) image_.drop_pages(chunk);
                    }
                  });
}

void EngineFile::verify(std::span<const Extent> extents, bool sparing) const {
  std::vector<std::size_t> chunks = chunks_of(extents);
  std::erase_if(chunks, [&](std::size_t chunk) { return (*verified_)[chunk].load(); });
  if (!chunks.empty()) for_each_verified(chunks, sparing, {});
}

void EngineFile::read_chunks(std::span<const Extent> extents, bool sparing,
                             const ByteSource::Visitor& visit) const {
  for_each_verified(chunks_of(extents), sparing, visit);
}

void EngineFile::read(std::size_t offset, std::span<std::byte> to) const {
  const Extent extent = {offset, to.size()};
  verify({&extent, 1}, true);
  read_unverified(offset, to);
  if (!source_ || source_->is_untouched()) return;

  // It may only have been renamed, which the checksums tell.
  std::shared_ptr<std::byte> buffer;
  while (!to.empty()) {
    const auto rest = verified_chunk(offset / kChunkBytes, buffer).subspan(offset % kChunkBytes);
    const std::size_t count = std::min(rest.size(), to.size());
    std::copy_n(rest.begin(), count, to.begin());
    offset += count;
    to = to.subspan(count);
  }
}

void EngineFile::write_to(Sink& sink) const {
  const Extent contents = {0, trailer_.manifest.offset};
  read_chunks({&contents, 1}, true,
              [&](std::size_t /*offset*/, std::span<const std::byte> chunk) { sink.write(chunk); });
  std::vector<std::byte> rest(size() - contents.bytes);
  read_unverified(contents.bytes, rest);
  sink.write(rest);
}

Image EngineFile::part(const Extent& extent) const {
  verify({&extent, 1});
  if (has_image()) return {image_.bytes.subspan(extent.offset, extent.bytes), image_.owner};
  const auto copy = std::make_shared<std::vector<std::byte>>(extent.bytes);
  read(extent.offset, *copy);
  return {*copy, copy};
}

EngineFile EngineFile::held(Holding how) const {
  if (has_image()) return *this;
  EngineFile copy = backed_by(nullptr);
  // A chunk that fails is refused only if it is used.
  copy.image_ = source_->hold(how, [&](std::size_t offset, std::span<const std::byte> piece) {
    static_assert(kChunkBytes == kHugePageBytes);
    if (offset >= trailer_.manifest.offset) return;
    const std::size_t chunk = offset / kChunkBytes;
    (*copy.verified_)[chunk] =
        checksum(piece.first(chunk_extent(chunk).bytes)) == manifest_->checksums[chunk];
  });
  if (!std::ranges::equal(copy.image_.bytes.last(sizeof trailer_), std::as_bytes(std::span(&trailer_, 1))))
    refuse_change(name_);
  return copy;
}

EngineFile EngineFile::backed_by(std::shared_ptr<const ByteSource> source) const {
  EngineFile other = *this;
  other.image_ = {};
  other.source_ = std::move(source);
  other.verified_ = std::make_shared<ChunkFlags>(verified_->size());
  return other;
}

plan::Plan EngineFile::plan(const StoredPlan& stored) const {
  const Image held = part(stored.tables);
  const std::span<const std::byte> tables = held.bytes;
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
  for (const Extent& weight : stored.weights) addresses.push_back(image().bytes.data() + weight.offset);
  return addresses;
}

Image EngineFile::source() const { return part(manifest_->source); }

std::map<std::string, Array> EngineFile::initializers(std::map<std::string, Array> known) const {
  std::vector<Extent> extents;
  for (const Recipe& recipe : manifest_->recipes) {
    if (!is_valid(recipe.dtype)) refuse("is damaged");
    extents.push_back({recipe.offset, runtime::bytes_of(recipe.dtype, recipe.shape)});
  }
  verify(extents);

  std::vector<Array> arrays(extents.size());
  run_in_parallel(arrays.size(), [&](std::size_t i) {
    const Recipe& recipe = manifest_->recipes[i];
    if (known.contains(recipe.initializer)) return;
    arrays[i] = unpack(recipe, Array::borrow(recipe.dtype, recipe.shape, image().bytes.data() + recipe.offset,
                                             image_.owner));
  });
  for (std::size_t i = 0; i < arrays.size(); ++i) known.emplace(manifest_->recipes[i].initializer, arrays[i]);
  return known;
}

}  // namespace ingot::engine
