#include "files/zip.h"

#include <zip.h>

#include <array>
#include <memory>

#include "support/text.h"

namespace ingot::cli {
namespace {

using Source = std::unique_ptr<zip_source_t, decltype(&zip_source_free)>;
using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

// libzip writes nothing at all for an archive without members.
constexpr std::string_view kEmptyArchive = {"PK\5\6\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 22};

[[noreturn]] void refuse_archive() { fail(Code::io, "the archive is damaged or cut short; save it again"); }

Source source_of(std::string_view bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr), zip_source_free);
  if (!source) throw std::bad_alloc();
  return source;
}

Archive open_archive(const Source& source, int flags) {
  Archive archive(zip_open_from_source(source.get(), flags, nullptr), zip_discard);
  if (!archive) refuse_archive();
  zip_source_keep(source.get());  // The archive frees it too.
  return archive;
}

// In pieces, since the size that an archive states may be false.
template <class Read>
std::string read_all(const Read& read) {
  std::string bytes;
  std::array<char, 1 << 16> piece = {};
  for (zip_int64_t count = 0; (count = read(piece.data(), piece.size())) != 0;
       bytes.append(piece.data(), count)) {
    if (count < 0) refuse_archive();
  }
  return bytes;
}

bool holds_no_data(std::string_view name) {
  const std::string_view last = name.substr(name.rfind('/') + 1);
  return last.empty() || name.starts_with("__MACOSX/") || last.starts_with("._") || last == ".DS_Store";
}

}  // namespace

bool is_zip(std::string_view bytes) { return bytes.starts_with("PK\3\4") || bytes.starts_with("PK\5\6"); }

std::vector<ZipMember> read_zip(std::string_view bytes) {
  const Archive archive = open_archive(source_of(bytes), ZIP_RDONLY);
  std::vector<ZipMember> members;
  std::size_t room = bytes.size();
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    zip_stat_t member;
    if (zip_stat_index(archive.get(), i, ZIP_FL_ENC_RAW, &member) < 0) refuse_archive();
    const char* name = member.name;
    if (holds_no_data(name)) continue;
    // Members that share their bytes, or a method stronger than NumPy's, could fill the memory from a tiny
    // file.
    if (__builtin_sub_overflow(room, member.comp_size, &room)) refuse_archive();
    if (member.comp_method != ZIP_CM_STORE && member.comp_method != ZIP_CM_DEFLATE)
      fail(Code::io, "the archive is compressed with another method than deflate; save it with numpy.savez");
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive.get(), i, 0),
                                                                  zip_fclose);
    if (!file)
      fail(Code::io, "'{}' in the archive cannot be read ({}); save it again with numpy.savez", name,
           zip_strerror(archive.get()));
    members.push_back(
        {name, read_all([&](char* to, std::size_t size) { return zip_fread(file.get(), to, size); })});
  }
  return members;
}

std::string write_zip(const std::vector<ZipMember>& members) {
  if (members.empty()) return std::string(kEmptyArchive);
  const Source written = source_of({});
  Archive archive = open_archive(written, ZIP_TRUNCATE);
  const auto check = [&](zip_int64_t result) {
    if (result < 0) fail(Code::io, "the archive cannot be written: {}", zip_strerror(archive.get()));
    return result;
  };
  for (const auto& [name, bytes] : members) {
    const Source contents = source_of(bytes);
    const zip_int64_t index =
        check(zip_file_add(archive.get(), name.c_str(), contents.get(), ZIP_FL_ENC_GUESS));
    zip_source_keep(contents.get());
    check(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0));
  }
  check(zip_close(archive.get()));
  std::ignore = archive.release();  // Closing has freed it.
  if (zip_source_open(written.get()) < 0) refuse_archive();
  return read_all([&](char* to, std::size_t size) { return zip_source_read(written.get(), to, size); });
}

}  // namespace ingot::cli
