#include "cpu/run/scratch.h"

#include <algorithm>
#include <vector>

#include "base/math.h"
#include "cpu/run/pages.h"

namespace ingot::cpu {

// Blocks never move, so the stack grows by adding one.
struct Scratch::Stack {
  Stack() = default;
  Stack(const Stack&) = delete;
  Stack& operator=(const Stack&) = delete;
  ~Stack() {
    for (const std::span<std::byte> memory : blocks) release_pages(memory.data(), memory.size());
  }

  static Stack& of_this_thread() {
    thread_local Stack stack;
    return stack;
  }

  std::span<std::byte> loan;                 // Block 0, which is usually empty.
  std::vector<std::span<std::byte>> blocks;  // Those that follow it.
  std::size_t block = 0;
  std::size_t used = 0;  // Of that block.
};

Scratch::Loan::Loan(std::span<std::byte> memory) { Stack::of_this_thread().loan = memory; }

Scratch::Loan::~Loan() { Stack::of_this_thread().loan = {}; }

Scratch::Scratch() : stack_(Stack::of_this_thread()), block_(stack_.block), used_(stack_.used) {}

Scratch::~Scratch() {
  stack_.block = block_;
  stack_.used = used_;
}

std::byte* Scratch::take_bytes(std::size_t bytes) {
  constexpr std::size_t kCacheLine = 64;
  constexpr std::size_t kFirstBlock = 128 << 10;  // A thread that runs only small models needs no more.
  constexpr std::size_t kBlockMultiple = 2 << 20;

  bytes = round_up(static_cast<std::int64_t>(bytes), kCacheLine);
  for (;; ++stack_.block, stack_.used = 0) {
    if (stack_.block > stack_.blocks.size()) {
      std::size_t size = kFirstBlock;
      if (!stack_.blocks.empty()) {
        const std::size_t least = std::max(bytes, stack_.blocks.back().size() * 2);
        size = round_up(static_cast<std::int64_t>(least), kBlockMultiple);
      }
      stack_.blocks.reserve(stack_.blocks.size() + 1);
      stack_.blocks.emplace_back(allocate_pages(size), size);
    }
    const std::span<std::byte> block = stack_.block == 0 ? stack_.loan : stack_.blocks[stack_.block - 1];
    if (!block.empty() && stack_.used + bytes <= block.size()) {
      stack_.used += bytes;
      return block.data() + stack_.used - bytes;
    }
  }
}

}  // namespace ingot::cpu
