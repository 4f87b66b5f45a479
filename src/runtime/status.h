// A context's plan::Status: the faults that its kernels report, and the seed of its random numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "base/mutex.h"
#include "runtime/device.h"

namespace ingot::runtime {

// The Status records of one device. Safe from any thread.
class StatusPool {
 public:
  explicit StatusPool(Device& device) : device_(device) {}

  plan::Status* take();
  // `may_be_in_use` says that a run that writes it may still be on the device.
  void give_back(plan::Status* status, bool may_be_in_use) noexcept;

 private:
  Device& device_;
  TurnMutex mutex_;
  std::size_t count_ = 0;
  std::vector<plan::Status*> idle_;
  std::vector<plan::Status*> abandoned_;
};

// The seeds of all contexts that have none of their own then follow from `seed`, in the order of their next
// runs. With nothing, they are unpredictable again.
void set_process_seed(std::optional<std::uint64_t> seed);

// For one thread at a time. It takes no memory for a plan that neither checks nor draws.
class RunStatus {
 public:
  RunStatus(const plan::Plan& plan, Device& device, StatusPool& pool);
  RunStatus(const RunStatus&) = delete;
  RunStatus& operator=(const RunStatus&) = delete;
  ~RunStatus();

  std::byte* address() const { return reinterpret_cast<std::byte*>(status_); }

  // Raises what an earlier run has reported since, and seeds this one.
  void begin_run(StreamHandle stream);
  // Fails if a kernel has reported a fault by now, and then forgets it.
  void raise_fault();
  // The same, for a caller who has waited for the runs.
  void end_runs();

  void set_seed(std::uint64_t seed);
  // Goes on with the random numbers of a plan that this one replaces.
  void continue_from(RunStatus& other);

 private:
  void wait_for_runs();
  void write_seed(std::uint64_t seed);

  const plan::Plan& plan_;
  Device& device_;
  StatusPool& pool_;
  plan::Status own_;  // Used on the host.
  plan::Status* status_ = &own_;
  bool draws_ = false;
  bool is_in_flight_ = false;
  bool has_own_seed_ = false;
  std::uint64_t seeded_in_ = 0;  // The generation of the process's seed that it follows.
};

}  // namespace ingot::runtime
