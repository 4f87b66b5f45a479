#include "runtime/status.h"

#include <pthread.h>

#include <atomic>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <random>
#include <utility>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"

namespace ingot::runtime {
namespace {

// SplitMix64's finaliser, so that neighbouring seeds give unrelated runs.
std::uint64_t scrambled(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// Where contexts get their seeds. It takes no lock, so that the child of a fork can use it.
class SeedSource {
 public:
  static SeedSource& get() {
    static SeedSource source;
    return source;
  }

  // It changes whenever contexts must take a new seed.
  std::uint64_t generation() const { return generation_; }

  std::uint64_t next() {
    if (is_set_) return scrambled(seed_) + taken_++;
    std::random_device entropy;
    return std::uniform_int_distribution<std::uint64_t>()(entropy);
  }

  void set(std::optional<std::uint64_t> seed) {
    seed_ = seed.value_or(0);
    taken_ = 0;
    is_set_ = seed.has_value();
    ++generation_;
  }

 private:
  SeedSource() {
    if (const char* text = std::getenv("INGOT_SEED"); text != nullptr && *text != '\0') set(parse(text));
    // Workers that are forked from one parent must not all draw the same numbers.
    pthread_atfork(nullptr, nullptr, [] {
      if (!get().is_set_) ++get().generation_;
    });
  }

  static std::uint64_t parse(std::string_view text) {
    std::uint64_t seed = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), seed);
    if (error != std::errc() || end != text.end())
      fail(Code::bad_argument, "INGOT_SEED is '{}', but must be a whole number from 0 to 2^64 - 1", text);
    return seed;
  }

  std::atomic<std::uint64_t> generation_ = 1;
  std::atomic<bool> is_set_ = false;
  std::atomic<std::uint64_t> seed_ = 0;
  std::atomic<std::uint64_t> taken_ = 0;
};

bool uses_status_at(const plan::Plan& plan, std::size_t offset) {
  for (const plan::Block& block : plan.blocks) {
    for (const plan::Buffer& buffer : block.buffers) {
      if (buffer.kind == plan::Buffer::Kind::status && buffer.index == offset) return true;
    }
  }
  return false;
}

}  // namespace

plan::Status* StatusPool::take() {
  constexpr std::size_t kRecordsInPage = 4096 / sizeof(plan::Status);
  // Waiting for the device is dear, so it is done once for this many.
  constexpr std::size_t kMostAbandoned = 4096;
  device_.check_exists();
  const std::scoped_lock lock(mutex_);
  if (idle_.empty() && abandoned_.size() >= kMostAbandoned) {
    device_.wait_until_idle();
    idle_.swap(abandoned_);
  }
  if (idle_.empty()) {
    // With room for them all, giving one back cannot fail.
    idle_.reserve(count_ + kRecordsInPage);
    abandoned_.reserve(count_ + kRecordsInPage);
    auto* page =
        reinterpret_cast<plan::Status*>(device_.allocate_shared(kRecordsInPage * sizeof(plan::Status)));
    for (std::size_t i = 0; i < kRecordsInPage; ++i) idle_.push_back(page + i);
    count_ += kRecordsInPage;
  }
  plan::Status* status = new (idle_.back()) plan::Status;
  idle_.pop_back();
  return status;
}

void StatusPool::give_back(plan::Status* status, bool may_be_in_use) noexcept {
  const std::scoped_lock lock(mutex_);
  (may_be_in_use ? abandoned_ : idle_).push_back(status);
}

void set_process_seed(std::optional<std::uint64_t> seed) { SeedSource::get().set(seed); }

RunStatus::RunStatus(const plan::Plan& plan, Device& device, StatusPool& pool)
    : plan_(plan), device_(device), pool_(pool), draws_(uses_status_at(plan, offsetof(plan::Status, seed))) {
  if (!device.is_host() && (draws_ || uses_status_at(plan, offsetof(plan::Status, fault))))
    status_ = pool.take();
}

RunStatus::~RunStatus() {
  if (status_ != &own_) pool_.give_back(status_, is_in_flight_);
}

void RunStatus::begin_run(StreamHandle stream) {
  if (status_ != &own_) device_.check_exists();
  const bool is_due = draws_ && !has_own_seed_ && seeded_in_ != SeedSource::get().generation();
  // Both may wait for earlier runs, which would break a capture.
  if ((is_due || status_->fault.number_and_bound != 0) && !(is_in_flight_ && device_.is_capturing(stream))) {
    raise_fault();
    if (is_due) {
      seeded_in_ = SeedSource::get().generation();
      write_seed(SeedSource::get().next());
    }
  }
  is_in_flight_ = status_ != &own_;
}

void RunStatus::raise_fault() {
  if (std::atomic_ref(status_->fault.number_and_bound).load() == 0) return;
  // Later kernels of that run may report too.
  wait_for_runs();
  const plan::Status::Fault fault = std::exchange(status_->fault, {});
  constexpr int kBits = plan::Status::Fault::kNumberBits;
  const std::string& message = plan_.faults.at(fault.number_and_bound % (1 << kBits) - 1);
  const auto bound = static_cast<std::int64_t>(fault.number_and_bound >> kBits);
  fail(Code::bad_argument, "{}", filled_in(message, Sizes{fault.value, bound}));
}

void RunStatus::end_runs() {
  is_in_flight_ = false;
  raise_fault();
}

void RunStatus::set_seed(std::uint64_t seed) {
  has_own_seed_ = true;
  if (draws_) write_seed(seed);
}

void RunStatus::continue_from(RunStatus& other) {
  if (!draws_) return;
  other.wait_for_runs();
  std::memcpy(status_->seed, other.status_->seed, sizeof status_->seed);
  has_own_seed_ = other.has_own_seed_;
  seeded_in_ = other.seeded_in_;
}

void RunStatus::wait_for_runs() {
  device_.check_exists();
  if (std::exchange(is_in_flight_, false)) device_.wait_until_idle();
}

void RunStatus::write_seed(std::uint64_t seed) {
  wait_for_runs();
  const std::uint64_t bits = scrambled(seed);
  std::memcpy(status_->seed, &bits, sizeof bits);
}

}  // namespace ingot::runtime
