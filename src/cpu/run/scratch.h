#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ingot::cpu {

// Cache-sized working space, from a stack that each thread keeps for its lifetime, so that a steady run
// allocates nothing. What was taken is given back when the Scratch ends, and only the thread's newest Scratch
// may take. Space that grows with a tensor belongs in the plan instead.
class Scratch {
 public:
  // While it lasts, the thread's stack begins in this memory. The thread must hold no Scratch.
  class Loan {
   public:
    explicit Loan(std::span<std::byte> memory);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();
  };

  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  // Aligned to a cache line, and not initialised.
  template <class T>
  T* take(std::int64_t count) {
    return reinterpret_cast<T*>(take_bytes(count * sizeof(T)));  // NOLINT(bugprone-sizeof-expression)
  }

  template <class T>
  std::span<T> take_span(std::int64_t count) {
    return {take<T>(count), static_cast<std::size_t>(count)};
  }

 private:
  struct Stack;
  std::byte* take_bytes(std::size_t bytes);

  Stack& stack_;
  std::size_t block_;
  std::size_t used_;
};

}  // namespace ingot::cpu
