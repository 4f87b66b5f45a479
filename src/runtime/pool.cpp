#include "runtime/pool.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"

namespace ingot::runtime {
namespace {

constexpr std::size_t kMostIdleTensors = 64;
// Freeing a GPU's memory waits for all its work, so more is kept there.
constexpr std::size_t kIdleTensorBytesOnGpu = std::size_t{256} << 20;

// Four sizes to each power of two, so that a tensor that grows a little finds its old block.
std::size_t size_class(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 4, plan::kAlignment);
  return std::max<std::size_t>((bytes + step - 1) / step, 1) * step;
}

void wait_quietly(Device& device) noexcept {
  try {
    device.wait_until_idle();
  } catch (const std::exception&) {
    return;  // A device that has failed runs nothing more.
  }
}

}  // namespace

Lease& Lease::operator=(Lease&& other) noexcept {
  const Lease old(std::move(*this));
  pool_ = other.pool_;
  block_ = std::move(other.block_);
  return *this;
}

Lease::~Lease() {
  if (block_) pool_->give_back(std::move(block_));
}

template <class Predicate>
MemoryPool::Block MemoryPool::take(const Predicate& suits) {
  const auto order = [](const Block& block) {
    return std::pair(block->memory->bytes(), block->memory->data());
  };
  const std::scoped_lock lock(mutex_);
  auto best = idle_.end();
  for (auto block = idle_.begin(); block != idle_.end(); ++block) {
    if ((best == idle_.end() || order(*block) < order(*best)) && suits(**block)) best = block;
  }
  if (best == idle_.end()) return nullptr;
  Block taken = std::move(*best);
  idle_.erase(best);
  return taken;
}

Lease MemoryPool::lease_arena(std::size_t bytes, Use use, StreamHandle stream) {
  const auto fits = [&](const PoolBlock& block) {
    return block.memory->use() == use && block.memory->bytes() >= bytes;
  };
  const auto is_ours = [&](const PoolBlock& block) { return !block.done || block.stream == stream; };

  Block block = take([&](const PoolBlock& idle) { return fits(idle) && is_ours(idle); });
  if (!block)
    block = take([&](const PoolBlock& idle) { return fits(idle) && idle.done && idle.done->reached(); });
  if (block) return hand_out(std::move(block), stream);

  free(take([&](const PoolBlock& idle) {
    return idle.memory->use() == use && !fits(idle) && (is_ours(idle) || idle.done->reached());
  }));
  // A second block lets two streams overlap. Where there is no room for it, they take turns.
  if (auto memory = ledger_.try_allocate(bytes, use)) return hand_out(adopt(std::move(memory)), stream);
  block = take(fits);
  return hand_out(block ? std::move(block) : adopt(ledger_.allocate(bytes, use)), stream);
}

Lease MemoryPool::lease_tensor(std::size_t bytes, StreamHandle stream) {
  const std::size_t capacity = size_class(bytes);
  const bool on_host = device_.is_host();
  Block block = take([&](const PoolBlock& idle) {
    return idle.memory->use() == Use::tensors && idle.memory->bytes() == capacity &&
           (on_host ||
            (!idle.is_shared && idle.stream == stream && idle.thread == std::this_thread::get_id()));
  });
  if (!block) block = adopt(ledger_.allocate(capacity, Use::tensors));
  return hand_out(std::move(block), stream);
}

MemoryPool::Block MemoryPool::adopt(std::unique_ptr<Allocation> memory) {
  auto block = std::make_unique<PoolBlock>();
  if (!device_.is_host() && memory->use() != Use::tensors) block->done = device_.create_event(false);
  block->memory = std::move(memory);
  return block;
}

Lease MemoryPool::hand_out(Block block, StreamHandle stream) {
  const bool used_before = block->thread != std::thread::id();
  if (block->done && used_before) block->done->hold(stream);
  block->stream = stream;
  block->thread = std::this_thread::get_id();
  block->fork_depth = fork_depth();
  const std::scoped_lock lock(mutex_);
  block->place = lent_.size();
  lent_.push_back(block.get());
  if (block->memory->use() == Use::tensors) {
    lent_tensor_bytes_ += block->memory->bytes();
    most_lent_tensor_bytes_ = std::max(most_lent_tensor_bytes_, lent_tensor_bytes_);
  }
  return {*this, std::move(block)};
}

// As much is kept as has ever been lent at once, which is what the next run is likely to ask for.
std::vector<MemoryPool::Block> MemoryPool::take_surplus_tensors() {
  const std::size_t most_bytes =
      std::max(most_lent_tensor_bytes_, device_.is_host() ? 0 : kIdleTensorBytesOnGpu);
  std::vector<Block> surplus;
  std::size_t count = 0;
  std::size_t bytes = 0;
  for (auto idle = idle_.rbegin(); idle != idle_.rend(); ++idle) {
    const Allocation& memory = *(*idle)->memory;
    if (memory.use() != Use::tensors) continue;
    bytes += memory.bytes();
    if (++count <= kMostIdleTensors && bytes <= most_bytes) continue;
    surplus.reserve(idle_.size());  // A failure after the first move would leave a hole in the list.
    surplus.push_back(std::move(*idle));
  }
  if (!surplus.empty()) std::erase(idle_, nullptr);
  return surplus;
}

void MemoryPool::strike_off(PoolBlock& lent) {
  lent_.back()->place = lent.place;
  lent_[lent.place] = lent_.back();
  lent_.pop_back();
  if (lent.memory->use() == Use::tensors) lent_tensor_bytes_ -= lent.memory->bytes();
}

void MemoryPool::give_back(Block block) noexcept {
  const bool is_tensor = block->memory->use() == Use::tensors;
  try {
    std::unique_lock lock(mutex_);
    strike_off(*block);
    if (block->done) {
      lock.unlock();
      block->done->record(block->stream);
      lock.lock();
    }
    idle_.push_back(std::move(block));
    if (!is_tensor) return;
    std::vector<Block> surplus = take_surplus_tensors();
    lock.unlock();
    for (Block& old : surplus) free(std::move(old));
  } catch (const std::exception&) {
    // The host is full, or the device has failed, and the next call will say so. The block is freed, not
    // reused.
    if (block) wait_quietly(device_);
  }
}

void MemoryPool::free(Block block) {
  if (!block) return;
  if (block->done) {
    block->done->wait();
  } else {
    device_.wait_until_idle();
  }
}

void MemoryPool::share_between_streams(const void* tensor) {
  const std::scoped_lock lock(mutex_);
  const auto holds_it = [&](const PoolBlock* block) { return block->memory->data() == tensor; };
  if (const auto found = std::find_if(lent_.rbegin(), lent_.rend(), holds_it); found != lent_.rend())
    (*found)->is_shared = true;
}

// The child of a fork has only the thread that forked. The arenas of the others would never come back.
void MemoryPool::free_orphans() {
  const auto is_orphan = [](const PoolBlock* block) {
    return block->fork_depth != fork_depth() && block->memory->use() != Use::tensors &&
           block->thread != forking_thread();
  };
  while (true) {
    std::unique_lock lock(mutex_);
    const auto found = std::ranges::find_if(lent_, is_orphan);
    if (found == lent_.end()) return;
    PoolBlock& orphan = **found;
    strike_off(orphan);
    lock.unlock();
    orphan.memory.reset();
  }
}

std::size_t MemoryPool::lent_tensor_bytes() {
  const std::scoped_lock lock(mutex_);
  return lent_tensor_bytes_;
}

void MemoryPool::trim() {
  free_orphans();
  std::vector<Block> idle;
  {
    const std::scoped_lock lock(mutex_);
    idle.swap(idle_);
    most_lent_tensor_bytes_ = lent_tensor_bytes_;
  }
  for (Block& block : idle) free(std::move(block));
}

}  // namespace ingot::runtime
