#pragma once

#include <cstddef>

namespace ingot::cpu {

// Memory aligned to plan::kAlignment. Large requests get huge pages where the system grants them: with
// small ones, the rows of a matrix tile miss the TLB and collide in the caches.
std::byte* allocate_pages(std::size_t bytes);
void release_pages(std::byte* memory, std::size_t bytes) noexcept;

}  // namespace ingot::cpu
