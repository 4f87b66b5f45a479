// Memory that runs borrow. It is reused as soon as the host gives it back, while the device may still be
// working in it, so each block remembers what its next user must wait for.
#pragma once

#include <memory>
#include <thread>
#include <vector>

#include "base/mutex.h"
#include "runtime/ledger.h"

namespace ingot::runtime {

class MemoryPool;

struct PoolBlock {
  std::unique_ptr<Allocation> memory;
  // Where it was last used. The thread counts too, since CUDA's per-thread streams share one handle.
  StreamHandle stream = nullptr;
  std::thread::id thread;
  bool is_shared = false;       // With streams that the pool does not know.
  std::unique_ptr<Event> done;  // Null on the host, and for tensors.
  // While it is lent.
  int fork_depth = 0;
  std::size_t place = 0;  // In the list of those.
};

// A block for one user alone. Destruction returns it to the pool.
class Lease {
 public:
  Lease() = default;
  Lease(Lease&&) noexcept = default;
  Lease& operator=(Lease&& other) noexcept;
  ~Lease();

  explicit operator bool() const { return block_ != nullptr; }
  std::byte* data() const { return block_ ? block_->memory->data() : nullptr; }
  std::size_t capacity() const { return block_ ? block_->memory->bytes() : 0; }

 private:
  friend class MemoryPool;
  Lease(MemoryPool& pool, std::unique_ptr<PoolBlock> block) : pool_(&pool), block_(std::move(block)) {}

  MemoryPool* pool_ = nullptr;
  std::unique_ptr<PoolBlock> block_;
};

class MemoryPool {
 public:
  MemoryPool(Device& device, Ledger& ledger) : device_(device), ledger_(ledger) {}

  // For the length of one run; `use` is arenas or staging. Any idle block that is large enough serves, and
  // one that is too small is replaced, so runs that take turns share one block. The same requests get the
  // same addresses.
  Lease lease_arena(std::size_t bytes, Use use, StreamHandle stream);
  // For a tensor, which may outlive the run and its stream. It is reused on that stream alone.
  Lease lease_tensor(std::size_t bytes, StreamHandle stream);

  // For a tensor that is lent: other streams use it too, so it is freed once the device is idle, not reused.
  void share_between_streams(const void* tensor);

  std::size_t lent_tensor_bytes();
  // Frees every idle block, and those of runs that a fork has left behind.
  void trim();

 private:
  friend class Lease;
  using Block = std::unique_ptr<PoolBlock>;

  // Removes the smallest idle block that `suits`.
  template <class Predicate>
  Block take(const Predicate& suits);
  Block adopt(std::unique_ptr<Allocation> memory);
  Lease hand_out(Block block, StreamHandle stream);
  std::vector<Block> take_surplus_tensors();
  void strike_off(PoolBlock& lent);
  void free_orphans();
  void give_back(Block block) noexcept;
  void free(Block block);

  Device& device_;
  Ledger& ledger_;
  BriefMutex mutex_;
  std::vector<Block> idle_;  // Oldest first.
  std::vector<PoolBlock*> lent_;
  std::size_t lent_tensor_bytes_ = 0;
  std::size_t most_lent_tensor_bytes_ = 0;
};

}  // namespace ingot::runtime
