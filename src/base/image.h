#pragma once

#include <cstddef>
#include <memory>
#include <span>

namespace ingot {

constexpr std::size_t kHugePageBytes = std::size_t{2} << 20;

// Bytes that stay in place while `owner` lives. Without one, they last only as long as the current call.
struct Image {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;
  bool is_file = false;  // Mapped from one.

  // As much of `part` as lies in its first huge page: the most to read before `drop_pages`, under a limit.
  std::span<const std::byte> first_page_of(std::span<const std::byte> part) const;
  // Takes that part of a mapped file out of the process's resident set. It comes back when it is read.
  void drop_pages(std::span<const std::byte> part) const;
  // Keeps a read from bringing in the whole huge page round it.
  void expect_sparse_reads() const;
};

}  // namespace ingot
