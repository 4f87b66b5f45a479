#include "base/image.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace ingot {

std::span<const std::byte> Image::first_page_of(std::span<const std::byte> part) const {
  if (!is_file) return part;
  const auto offset = static_cast<std::size_t>(part.data() - bytes.data());
  return part.first(std::min(part.size(), kHugePageBytes - offset % kHugePageBytes));
}

void Image::drop_pages(std::span<const std::byte> part) const {
  if (!is_file) return;
  // Reading one byte may have mapped the whole huge page round it.
  const auto offset = static_cast<std::size_t>(part.data() - bytes.data());
  const std::size_t begin = offset / kHugePageBytes * kHugePageBytes;
  const std::size_t end = (offset + part.size() + kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
  madvise(const_cast<std::byte*>(bytes.data()) + begin, std::min(end, bytes.size()) - begin, MADV_DONTNEED);
}

void Image::expect_sparse_reads() const {
  if (is_file) madvise(const_cast<std::byte*>(bytes.data()), bytes.size(), MADV_NOHUGEPAGE);
}

Image map_file(const std::filesystem::path& path) {
  const auto last_error = [] { return std::generic_category().message(errno); };
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) fail(Code::io, "cannot read '{}': {}; check the path", path.string(), last_error());
  const std::shared_ptr<void> closer(nullptr, [descriptor](void*) { close(descriptor); });

  struct stat status = {};
  if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
    fail(Code::io, "cannot read '{}': it is {}; name a file", path.string(),
         S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");
  }
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};
  void* data = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) fail(Code::io, "cannot map '{}': {}", path.string(), last_error());
  return {{static_cast<const std::byte*>(data), size},
          std::shared_ptr<void>(data, [size](void* mapped) { munmap(mapped, size); }),
          true};
}

}  // namespace ingot
