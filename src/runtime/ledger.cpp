#include "runtime/ledger.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "runtime/byte_size.h"

namespace ingot::runtime {
namespace {

struct Account {
  std::size_t MemoryUsage::* bytes;
  const char* purpose;
};

const Account& account_of(Use use) {
  static constexpr std::array<Account, 5> kAccounts = {{
      {&MemoryUsage::weights, "weights"},
      {&MemoryUsage::code, "code"},
      {&MemoryUsage::arenas, "activations"},
      {&MemoryUsage::staging, "copies of the inputs and outputs"},
      {&MemoryUsage::tensors, "a tensor"},
  }};
  return kAccounts[static_cast<std::size_t>(use)];
}

void release_to(Allocator& allocator, Device& device, std::span<std::byte> memory) noexcept {
  const auto release = [&] { allocator.release(memory.data(), memory.size()); };
  try {
    device.as_current(std::cref(release));
  } catch (const std::exception&) {
    release();  // The driver is gone, as at exit, but the allocator may keep books of its own.
  }
}

}  // namespace

Allocation::~Allocation() {
  if (data_ != nullptr && !in_whole_) {
    Device& device = ledger_.device_;
    allocator_ ? release_to(*allocator_, device, {data_, bytes_}) : device.release(data_, bytes_);
  }
  const std::scoped_lock lock(ledger_.mutex_);
  ledger_.usage_.*account_of(use_).bytes -= bytes_;
}

Ledger::Ledger(Device& device, std::function<void()> reclaim, Ledger* whole)
    : device_(device), reclaim_(std::move(reclaim)), whole_(whole) {}

std::byte* Ledger::obtain(const Allocation& allocation) {
  if (allocation.allocator_) {
    void* memory = nullptr;
    device_.as_current(
        [&] { memory = allocation.allocator_->allocate(allocation.bytes_, plan::kAlignment); });
    return static_cast<std::byte*>(memory);
  }
  try {
    return device_.allocate(allocation.bytes_);
  } catch (const Error& error) {
    if (error.code() != Code::out_of_memory) throw;
    return nullptr;
  }
}

std::unique_ptr<Allocation> Ledger::try_enter(std::size_t bytes, Use use, bool with_memory) {
  std::unique_ptr<Allocation> allocation;
  {
    const std::scoped_lock lock(mutex_);
    if (usage_.limit != 0 && usage_.total() + bytes > usage_.limit) return nullptr;
    allocation.reset(new Allocation(*this, bytes, use));
    allocation->allocator_ = allocator_;
    usage_.*account_of(use).bytes += bytes;
  }
  if (whole_ != nullptr) {
    allocation->in_whole_ = whole_->try_enter(bytes, use, with_memory);
    if (!allocation->in_whole_) return nullptr;
    allocation->data_ = allocation->in_whole_->data();
  } else if (with_memory && bytes != 0) {
    allocation->data_ = obtain(*allocation);
    if (allocation->data_ == nullptr) return nullptr;
  }
  const std::scoped_lock lock(mutex_);
  usage_.peak = std::max(usage_.peak, usage_.total());
  return allocation;
}

std::unique_ptr<Allocation> Ledger::enter(std::size_t bytes, Use use, bool with_memory) {
  auto allocation = try_enter(bytes, use, with_memory);
  for (const Ledger* ledger = this; !allocation && ledger != nullptr; ledger = ledger->whole_) {
    ledger->reclaim_();
    allocation = try_enter(bytes, use, with_memory);
  }
  if (!allocation) refuse(bytes, use);
  return allocation;
}

std::unique_ptr<Allocation> Ledger::allocate(std::size_t bytes, Use use) { return enter(bytes, use, true); }

std::unique_ptr<Allocation> Ledger::try_allocate(std::size_t bytes, Use use) {
  return try_enter(bytes, use, true);
}

std::unique_ptr<Allocation> Ledger::book(std::size_t bytes, Use use) { return enter(bytes, use, false); }

void Ledger::refuse(std::size_t bytes, Use use) const {
  const MemoryUsage held = usage();
  const std::string request = fmt::format("{} for {}", format_byte_size(bytes), account_of(use).purpose);
  if (held.limit != 0 && held.total() + bytes > held.limit) {
    fail(Code::out_of_memory,
         "the memory limit of {} on {} leaves no room for {} beside the {} in use; "
         "raise it to at least {}",
         format_byte_size(held.limit), device_.name(), request, format_byte_size(held.total()),
         format_limit(held.total() + bytes));
  }
  if (whole_ != nullptr) whole_->refuse(bytes, use);
  fail(Code::out_of_memory,
       "{} has no room for {}: Ingot holds {}, and {} is free; use smaller inputs, or free other memory",
       device_.name(), request, format_byte_size(held.total()), format_byte_size(device_.free_memory()));
}

MemoryUsage Ledger::usage() const {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

void Ledger::set_limit(std::size_t bytes) {
  if (bytes != 0 && usage().total() > bytes) reclaim_();
  const std::scoped_lock lock(mutex_);
  if (bytes != 0 && usage_.total() > bytes) {
    fail(Code::out_of_memory, "a limit of {} is below the {} that is in use on {}; free some engines first",
         format_byte_size(bytes), format_byte_size(usage_.total()), device_.name());
  }
  usage_.limit = bytes;
}

void Ledger::set_allocator(std::shared_ptr<Allocator> allocator) {
  reclaim_();
  const std::scoped_lock lock(mutex_);
  allocator_ = std::move(allocator);
}

}  // namespace ingot::runtime
