#include "cpu/run/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "base/error.h"
#include "base/math.h"
#include "plan/plan.h"

namespace ingot::cpu {
namespace {

constexpr std::size_t kHugePage = 2 << 20;
// On the heap, blocks this large would leave holes that the process never gives back.
constexpr std::size_t kSmallestMapping = 64 << 10;

std::size_t whole_pages(std::size_t bytes) {
  return round_up(static_cast<std::int64_t>(bytes), sysconf(_SC_PAGESIZE));
}

void* map_at_huge_page(std::size_t bytes) {
  void* mapped = mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const std::size_t before = -reinterpret_cast<std::uintptr_t>(mapped) % kHugePage;
  std::byte* memory = static_cast<std::byte*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  munmap(memory + bytes, kHugePage - before);
  madvise(memory, bytes, MADV_HUGEPAGE);
  return memory;
}

}  // namespace

std::byte* allocate_pages(std::size_t bytes) {
  void* memory = nullptr;
  if (bytes >= kSmallestMapping) {
    memory = map_at_huge_page(whole_pages(bytes));
  } else if (posix_memalign(&memory, plan::kAlignment, bytes == 0 ? 1 : bytes) != 0) {
    memory = nullptr;
  }
  if (memory == nullptr) {
    fail(Code::out_of_memory, "the system has no room for {} bytes; try a smaller input or batch", bytes);
  }
  return static_cast<std::byte*>(memory);
}

void release_pages(std::byte* memory, std::size_t bytes) noexcept {
  if (bytes >= kSmallestMapping) {
    munmap(memory, whole_pages(bytes));
  } else {
    std::free(memory);
  }
}

}  // namespace ingot::cpu
