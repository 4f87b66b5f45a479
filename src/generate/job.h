#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <iterator>

#include "ingot/generator.h"

namespace ingot::generate {

struct Job {
  // ---- For the thread that runs the round.

  GenerationRequest request;
  std::uint64_t seed = 0;
  Tokens tokens;          // The prompt, and those that have followed.
  std::int64_t row = -1;  // Of the state, while it runs.
  Finish reached = Finish::not_yet;
  std::exception_ptr failure;

  std::int64_t new_tokens() const { return std::ssize(tokens) - std::ssize(request.prompt); }
  bool is_over() const { return reached != Finish::not_yet || failure; }

  // ---- For the caller, under the scheduler's lock.

  Tokens published;
  std::size_t taken = 0;
  bool is_closed = false;  // Nothing above changes any more.

  // ---- For both.

  std::atomic<bool> is_cancelled = false;
  std::atomic<std::int64_t> reused = 0;
};

}  // namespace ingot::generate
