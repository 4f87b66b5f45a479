#include "base/interrupt.h"

#include <chrono>
#include <utility>

#include "ingot/interrupt.h"

namespace ingot {
namespace {

constexpr double kSecondsBetweenChecks = 0.1;

thread_local InterruptScope* innermost_scope = nullptr;

double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

InterruptScope::InterruptScope(std::function<void()> check)
    : check_(std::move(check)), outer_(std::exchange(innermost_scope, this)) {}

InterruptScope::~InterruptScope() { innermost_scope = outer_; }

bool Interrupts::are_due() {
  InterruptScope* scope = innermost_scope;
  if (scope == nullptr || !scope->check_) return false;
  // The wait begins here, so that a short call never reads the clock.
  const double now = steady_seconds();
  if (scope->due_ == 0) scope->due_ = now + kSecondsBetweenChecks;
  return now >= scope->due_;
}

void Interrupts::check() {
  if (!are_due()) return;
  innermost_scope->due_ = steady_seconds() + kSecondsBetweenChecks;
  innermost_scope->check_();
}

}  // namespace ingot
