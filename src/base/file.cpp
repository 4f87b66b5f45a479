#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>
#include <vector>

#include "base/error.h"
#include "base/parallel.h"

namespace ingot {
namespace {

// Less than this is copied faster than a thread starts.
constexpr std::size_t kBytesPerThread = 2 * kHugePageBytes;

std::string errno_text() { return std::generic_category().message(errno); }

std::int64_t nanoseconds_of(const timespec& time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; }

Image map_descriptor(int descriptor, std::size_t size, const std::filesystem::path& path) {
  void* data = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) fail(Code::io, "cannot map '{}': {}", path.string(), errno_text());
  return {{static_cast<const std::byte*>(data), size},
          std::shared_ptr<void>(data, [size](void* mapped) { munmap(mapped, size); }),
          true};
}

Image copy_to_memory(const ByteSource& source, const ByteSource::Visitor& visit) {
  const std::size_t size = source.size();
  std::shared_ptr<std::byte> owner = allocate_for_copy(size);
  std::byte* const data = owner.get();
  run_in_parallel((size + kBytesPerThread - 1) / kBytesPerThread, [&](std::size_t job) {
    const std::size_t end = std::min(size, (job + 1) * kBytesPerThread);
    for (std::size_t at = job * kBytesPerThread; at < end; at += kHugePageBytes) {
      const std::span piece(data + at, std::min(kHugePageBytes, end - at));
      source.read(at, piece);
      if (visit) visit(at, piece);
    }
  });
  return {{data, size}, std::move(owner)};
}

Image copy_to_disk(const ByteSource& source, const ByteSource::Visitor& visit) {
  std::error_code no_folder;
  std::string name = std::filesystem::temp_directory_path(no_folder) / "ingot-XXXXXX";
  const auto refuse = [&] {
    fail(Code::io, "cannot write the temporary file '{}': {}; set TMPDIR to a folder with room for {} MiB",
         name, no_folder ? no_folder.message() : errno_text(), (source.size() >> 20) + 1);
  };
  const int descriptor = no_folder ? -1 : mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) refuse();
  const std::shared_ptr<void> closer(nullptr, [descriptor](void*) { close(descriptor); });
  unlink(name.c_str());

  std::vector<std::byte> buffer(std::min(source.size(), kHugePageBytes));
  for (std::size_t at = 0; at < source.size(); at += buffer.size()) {
    std::span piece = std::span(buffer).first(std::min(buffer.size(), source.size() - at));
    source.read(at, piece);
    if (visit) visit(at, piece);
    while (!piece.empty()) {
      const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, piece.data(), piece.size()));
      if (written < 0) refuse();
      piece = piece.subspan(written);
    }
  }
  return map_descriptor(descriptor, source.size(), name);
}

}  // namespace

std::shared_ptr<std::byte> allocate_for_copy(std::size_t bytes) {
  const std::size_t reserved = bytes + kHugePageBytes;
  void* mapped = mmap(nullptr, reserved, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) fail(Code::out_of_memory, "the host has no room for {} bytes of a file", bytes);
  std::byte* data =
      static_cast<std::byte*>(mapped) + -reinterpret_cast<std::uintptr_t>(mapped) % kHugePageBytes;
  madvise(data, bytes, MADV_HUGEPAGE);
  return {data, [mapped, reserved](std::byte*) { munmap(mapped, reserved); }};
}

Image ByteSource::hold(Holding how, const Visitor& visit) const {
  if (size() == 0) return {};
  return how == Holding::disk ? copy_to_disk(*this, visit) : copy_to_memory(*this, visit);
}

// Without O_NONBLOCK, opening a pipe would wait for a writer.
File::File(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) fail(Code::io, "cannot read '{}': {}; check the path", path_.string(), errno_text());
  try {
    opened_ = status();
  } catch (...) {
    close(descriptor_);
    throw;
  }
}

File::~File() { close(descriptor_); }

File::Status File::status() const {
  struct stat found = {};
  if (fstat(descriptor_, &found) != 0) fail(Code::io, "cannot read '{}': {}", path_.string(), errno_text());
  if (!S_ISREG(found.st_mode)) {
    fail(Code::io, "cannot read '{}': it is {}; name a file", path_.string(),
         S_ISDIR(found.st_mode) ? "a folder" : "not a regular file");
  }
  return {found.st_ino, static_cast<std::size_t>(found.st_size), nanoseconds_of(found.st_mtim),
          nanoseconds_of(found.st_ctim), found.st_nlink > 0};
}

void refuse_change(const std::string& name) {
  fail(Code::io,
       "{} has changed while Ingot was reading from it; load it again, and replace such a file with `mv`",
       name);
}

void File::check_unwritten(const Status& later) const {
  if (later.inode != opened_.inode || later.bytes != opened_.bytes || later.written_ns != opened_.written_ns)
    refuse_change(quoted());
}

void File::check_same_as(const File& other) const { check_unwritten(other.opened_); }

void File::read(std::size_t offset, std::span<std::byte> to) const {
  while (!to.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(descriptor_, to.data(), to.size(), static_cast<off_t>(offset)));
    if (count < 0) fail(Code::io, "cannot read '{}': {}", path_.string(), errno_text());
    if (count == 0) refuse_change(quoted());
    offset += count;
    to = to.subspan(count);
  }
  // A write sets the file's time before it changes a byte.
  check_unwritten(status());
}

bool File::is_untouched() const {
  const Status now = status();
  return now.touched_ns == opened_.touched_ns || !now.has_name;
}

Image File::hold(Holding how, const Visitor& visit) const {
  if (how != Holding::mapped || size() == 0) return ByteSource::hold(how, visit);
  return map_descriptor(descriptor_, size(), path_);
}

bool File::starts_with(std::string_view magic) const {
  std::string start(std::min(size(), magic.size()), '\0');
  read(0, std::as_writable_bytes(std::span(start)));
  return start == magic;
}

Image read_file(const std::filesystem::path& path) { return File(path).hold(Holding::memory, {}); }

Image map_file(const std::filesystem::path& path) { return File(path).hold(Holding::mapped, {}); }

}  // namespace ingot
