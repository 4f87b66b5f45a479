#include "base/image.h"

#include <sys/mman.h>

#include <algorithm>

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

}  // namespace ingot
