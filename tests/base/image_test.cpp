#include "base/image.h"

#include <vector>

#include "support/testing.h"

namespace ingot {
namespace {

TEST(Image, APartOfAFileIsCutWhereAHugePageEnds) {
  const std::vector<std::byte> bytes(3 * kHugePageBytes);
  const Image image = {bytes, nullptr, true};
  const auto first_bytes = [&](std::size_t offset, std::size_t size) {
    return image.first_page_of(image.bytes.subspan(offset, size)).size();
  };
  EXPECT_EQ(first_bytes(kHugePageBytes - 64, kHugePageBytes), 64);
  EXPECT_EQ(first_bytes(kHugePageBytes, 2 * kHugePageBytes), kHugePageBytes);
  EXPECT_EQ(first_bytes(64, 128), 128);
}

TEST(Image, APartOfMemoryStaysWhole) {
  const std::vector<std::byte> bytes(3 * kHugePageBytes);
  const Image image = {bytes, nullptr, false};
  EXPECT_EQ(image.first_page_of(image.bytes.subspan(64)).size(), bytes.size() - 64);
}

}  // namespace
}  // namespace ingot
