#pragma once

#include <map>
#include <memory>

namespace ingot::trt {

// The handles of cuBLAS and cuDNN that the plugins of one context share. Two contexts may run at once, and a
// handle has one stream, so they share none.
struct SharedHandles {
  // While it lives, the plugins that this thread prepares take their handles from here.
  class Scope {
   public:
    explicit Scope(SharedHandles& handles);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    SharedHandles* outer_;
  };

  std::map<void*, std::weak_ptr<void>> by_maker;
};

}  // namespace ingot::trt
