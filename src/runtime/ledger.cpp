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

}  // namespace

Allocation::~Allocation() {
  if (data_ != nullptr && allocator_) allocator_->release(data_, bytes_);
  if (data_ != nullptr && !allocator_) ledger_.device_.release(data_, bytes_);
  const std::scoped_lock lock(ledger_.mutex_);
  ledger_.usage_.*account_of(use_).bytes -= bytes_;
}

Ledger::Ledger(Device& device, std::function<void()> reclaim)
    : device_(device), reclaim_(std::move(reclaim)) {}

std::unique_ptr<Allocation> Ledger::try_book(std::size_t bytes, Use use) {
  const std::scoped_lock lock(mutex_);
  if (usage_.limit != 0 && usage_.total() + bytes > usage_.limit) return nullptr;
  std::unique_ptr<Allocation> allocation(new Allocation(*this, bytes, use));
  allocation->allocator_ = allocator_;
  usage_.*account_of(use).bytes += bytes;
  return allocation;
}

std::unique_ptr<Allocation> Ledger::try_allocate(std::size_t bytes, Use use) {
  auto allocation = try_book(bytes, use);
  if (!allocation || bytes == 0) return allocation;
  try {
    allocation->data_ =
        allocation->allocator_
            ? static_cast<std::byte*>(allocation->allocator_->allocate(bytes, plan::kAlignment))
            : device_.allocate(bytes);
  } catch (const Error& error) {
    if (error.code() != Code::out_of_memory) throw;
  }
  if (allocation->data_ == nullptr) return nullptr;
  const std::scoped_lock lock(mutex_);
  usage_.peak = std::max(usage_.peak, usage_.total());
  return allocation;
}

std::unique_ptr<Allocation> Ledger::allocate(std::size_t bytes, Use use) {
  if (auto allocation = try_allocate(bytes, use)) return allocation;
  reclaim_();
  if (auto allocation = try_allocate(bytes, use)) return allocation;
  refuse(bytes, use);
}

std::unique_ptr<Allocation> Ledger::book(std::size_t bytes, Use use) {
  auto allocation = try_book(bytes, use);
  if (!allocation) {
    reclaim_();
    allocation = try_book(bytes, use);
  }
  if (!allocation) refuse(bytes, use);
  const std::scoped_lock lock(mutex_);
  usage_.peak = std::max(usage_.peak, usage_.total());
  return allocation;
}

void Ledger::refuse(std::size_t bytes, Use use) const {
  const MemoryUsage held = usage();
  const std::string request = fmt::format("{} for {}", format_byte_size(bytes), account_of(use).purpose);
  if (held.limit != 0 && held.total() + bytes > held.limit) {
    fail(Code::out_of_memory,
         "the process's memory limit of {} on {} leaves no room for {} beside the {} in use; "
         "raise it to at least {}",
         format_byte_size(held.limit), device_.name(), request, format_byte_size(held.total()),
         format_limit(held.total() + bytes));
  }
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
