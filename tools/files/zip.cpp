#include "files/zip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "base/error.h"

namespace ingot::cli {
namespace {

using View = std::span<const std::byte>;

constexpr std::uint32_t kLocalHeader = 0x04034b50;
constexpr std::uint32_t kDirectoryEntry = 0x02014b50;
constexpr std::uint32_t kDirectoryEnd = 0x06054b50;
constexpr std::uint64_t kLargest = 0xFFFFFFFF;  // In a field, it means "see the Zip64 record".
constexpr int kStored = 0;
constexpr int kDeflated = 8;
constexpr std::uint64_t kBestDeflateRatio = 1032;

[[noreturn]] void refuse_archive() { fail(Code::io, "the archive is damaged or cut short; save it again"); }

View part(View bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) refuse_archive();
  return bytes.subspan(offset, size);
}

std::uint64_t field(View bytes, std::uint64_t offset, int width) {
  std::uint64_t value = 0;
  std::memcpy(&value, part(bytes, offset, width).data(), width);
  return value;
}

std::uint64_t crc_of(View bytes) {
  return crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

std::vector<std::byte> inflated(View packed, std::uint64_t size) {
  if (size > packed.size() * kBestDeflateRatio) refuse_archive();
  std::vector<std::byte> bytes(size + 1);  // zlib wants room even for nothing.
  z_stream stream = {.next_in = reinterpret_cast<const Bytef*>(packed.data()),
                     .avail_in = static_cast<uInt>(packed.size()),
                     .next_out = reinterpret_cast<Bytef*>(bytes.data()),
                     .avail_out = static_cast<uInt>(bytes.size())};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) refuse_archive();
  const int status = inflate(&stream, Z_FINISH);
  inflateEnd(&stream);
  if (status != Z_STREAM_END) refuse_archive();
  bytes.resize(stream.total_out);
  return bytes;
}

ZipMember read_member(View archive, View entry) {
  const std::uint64_t packed_size = field(entry, 20, 4);
  const std::uint64_t size = field(entry, 24, 4);
  const std::uint64_t header = field(entry, 42, 4);
  if (std::max({packed_size, size, header}) == kLargest) {
    fail(Code::unsupported, "the archive is over 2 GiB; give each array as a .npy");
  }
  const std::uint64_t method = field(entry, 10, 2);
  const bool is_encrypted = (field(entry, 8, 2) & 1) != 0;
  if (is_encrypted || (method != kStored && method != kDeflated)) {
    fail(Code::unsupported, "the archive {}; save it with numpy.savez or numpy.savez_compressed",
         is_encrypted ? "is encrypted" : "is compressed by another method than deflate");
  }
  const std::uint64_t start = header + 30 + field(archive, header + 26, 2) + field(archive, header + 28, 2);
  const View packed = part(archive, start, packed_size);
  const View name = part(entry, 46, field(entry, 28, 2));
  ZipMember member = {
      {reinterpret_cast<const char*>(name.data()), name.size()},
      method == kDeflated ? inflated(packed, size) : std::vector(packed.begin(), packed.end())};
  if (crc_of(member.bytes) != field(entry, 16, 4)) refuse_archive();
  return member;
}

struct Field {
  std::uint64_t value;
  int width;
};

void put(std::vector<std::byte>& out, std::initializer_list<Field> fields) {
  for (const auto& [value, width] : fields) {
    if (value >= kLargest >> (32 - 8 * width)) {
      fail(Code::unsupported, "the outputs are too large for a .npz; use the Python or C++ API");
    }
    for (int i = 0; i < width; ++i) out.push_back(static_cast<std::byte>(value >> (8 * i)));
  }
}

void put(std::vector<std::byte>& out, View bytes) { out.insert(out.end(), bytes.begin(), bytes.end()); }

// What a member's local header and its directory entry both say.
void put_description(std::vector<std::byte>& out, const ZipMember& member, std::uint32_t crc) {
  constexpr int kVersion = 20;
  constexpr int kUtf8Names = 0x800;
  constexpr int kFirstOfJanuary1980 = 0x21;
  put(out, {{kVersion, 2}, {kUtf8Names, 2}, {0, 2}, {0, 2}, {kFirstOfJanuary1980, 2}});
  put(out, std::as_bytes(std::span(&crc, 1)));
  put(out, {{member.bytes.size(), 4}, {member.bytes.size(), 4}, {member.name.size(), 2}, {0, 2}});
}

}  // namespace

bool is_zip(View bytes) { return bytes.size() >= 4 && field(bytes, 0, 4) == kLocalHeader; }

std::vector<ZipMember> read_zip(View archive) {
  // The directory's end is the last record, but for a comment. Running past the start is refused.
  std::uint64_t end = archive.size() - 22;
  while (field(archive, end, 4) != kDirectoryEnd) --end;

  std::vector<ZipMember> members;
  std::uint64_t packed_bytes = 0;
  for (View rest = part(archive, field(archive, end + 16, 4), field(archive, end + 12, 4)); !rest.empty();) {
    if (field(rest, 0, 4) != kDirectoryEntry) refuse_archive();
    const View entry = part(rest, 0, 46 + field(rest, 28, 2) + field(rest, 30, 2) + field(rest, 32, 2));
    members.push_back(read_member(archive, entry));
    // Members that share their bytes could unpack to the square of the archive's size.
    packed_bytes += field(entry, 20, 4);
    if (packed_bytes > archive.size()) refuse_archive();
    rest = rest.subspan(entry.size());
  }
  return members;
}

std::vector<std::byte> write_zip(const std::vector<ZipMember>& members) {
  std::vector<std::byte> archive;
  std::vector<std::byte> directory;
  for (const ZipMember& member : members) {
    const auto crc = static_cast<std::uint32_t>(crc_of(member.bytes));
    const View name = std::as_bytes(std::span(member.name));
    put(directory, {{kDirectoryEntry, 4}, {20, 2}});
    put_description(directory, member, crc);
    put(directory, {{0, 2}, {0, 2}, {0, 2}, {0, 4}, {archive.size(), 4}});
    put(directory, name);

    put(archive, {{kLocalHeader, 4}});
    put_description(archive, member, crc);
    put(archive, name);
    put(archive, member.bytes);
  }
  const std::size_t start = archive.size();
  put(archive, directory);
  put(archive, {{kDirectoryEnd, 4},
                {0, 4},
                {members.size(), 2},
                {members.size(), 2},
                {directory.size(), 4},
                {start, 4},
                {0, 2}});
  return archive;
}

}  // namespace ingot::cli
