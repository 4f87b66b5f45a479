#include "engine/sink.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <random>
#include <system_error>

#include "base/error.h"
#include "base/file.h"
#include "base/math.h"

namespace ingot::engine {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

std::filesystem::path temporary_beside(const std::filesystem::path& path) {
  return path.parent_path() / fmt::format(".ingot-{}-{:08x}.partial", getpid(), std::random_device()());
}

}  // namespace

FileSink::FileSink(std::filesystem::path path) : path_(std::move(path)) {
  std::error_code error;
  const auto status = std::filesystem::status(path_, error);
  if (exists(status) && !is_regular_file(status)) {
    fail(Code::io, "cannot write '{}': it is {}; name a file", path_.string(),
         is_directory(status) ? "a folder" : "not a regular file");
  }
  temporary_ = temporary_beside(path_);
  const std::filesystem::path folder = path_.has_parent_path() ? path_.parent_path() : ".";
  // A file without a name vanishes with the process. It gets its name through /proc.
  if (access("/proc/self/fd", X_OK) == 0)
    descriptor_ = open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor_ >= 0) return;
  descriptor_ = open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail_with_errno();
  has_name_ = true;
}

FileSink::~FileSink() {
  close(descriptor_);
  if (has_name_) unlink(temporary_.c_str());
}

void FileSink::fail_with_errno() const {
  const char* remedy = errno == ENOENT                      ? "make its folder first"
                       : errno == ENOSPC || errno == EDQUOT ? "free some space"
                                                            : "choose another place";
  fail(Code::io, "cannot write '{}': {}; {}", path_.string(), last_error(), remedy);
}

void FileSink::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    // In pieces of a huge page, so that the file's cache is made of them and maps quickly.
    const ssize_t written =
        ::write(descriptor_, bytes.data(), std::min<std::size_t>(bytes.size(), kHugePageBytes));
    if (written < 0 && errno != EINTR) fail_with_errno();
    if (written > 0) bytes = bytes.subspan(written);
  }
}

void FileSink::give_name() {
  if (has_name_) return;
  const std::string self = fmt::format("/proc/self/fd/{}", descriptor_);
  if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) fail_with_errno();
  has_name_ = true;
}

void FileSink::commit() {
  give_name();
  if (rename(temporary_.c_str(), path_.c_str()) != 0) fail_with_errno();
  has_name_ = false;
}

Image FileSink::map() {
  give_name();
  return map_file(temporary_);
}

struct MemorySink::Mapping {
  Mapping() = default;
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    if (data != nullptr) munmap(data, capacity);
  }

  void grow(std::size_t bytes) {
    const bool is_large = bytes >= kHugePageBytes;
    bytes = round_up(static_cast<std::int64_t>(bytes) + 1, is_large ? kHugePageBytes : getpagesize());
    void* grown = data != nullptr
                      ? mremap(data, capacity, bytes, MREMAP_MAYMOVE)
                      : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (grown == MAP_FAILED)
      fail(Code::out_of_memory, "the host has no room for an engine of {} bytes", bytes);
    if (is_large) madvise(grown, bytes, MADV_HUGEPAGE);
    data = static_cast<std::byte*>(grown);
    capacity = bytes;
  }

  std::byte* data = nullptr;
  std::size_t capacity = 0;
};

MemorySink::MemorySink(std::size_t expected_bytes) : mapping_(std::make_shared<Mapping>()) {
  mapping_->grow(expected_bytes);
}

void MemorySink::write(std::span<const std::byte> bytes) {
  if (size_ + bytes.size() > mapping_->capacity) mapping_->grow((size_ + bytes.size()) * 3 / 2);
  std::copy(bytes.begin(), bytes.end(), mapping_->data + size_);
  size_ += bytes.size();
}

Image MemorySink::image() const { return {{mapping_->data, size_}, mapping_}; }

}  // namespace ingot::engine
