// Carries jobs and their outcomes between a build and a worker, over a socket. Each call is false once the
// other side has gone.
#pragma once

#include <cstddef>

#include "cuda/nvrtc/library.h"

namespace ingot::cuda {

class NvrtcChannel {
 public:
  // Two releases may share a folder, and so a worker. It must not read messages of another form.
  static std::string version();

  explicit NvrtcChannel(int socket) : socket_(socket) {}

  bool send(const Nvrtc::Job& job) const;
  bool receive(Nvrtc::Job& job) const;
  bool send(const Nvrtc::Outcome& outcome) const;
  bool receive(Nvrtc::Outcome& outcome) const;

 private:
  bool send(const std::vector<std::string>& texts) const;
  bool receive(std::vector<std::string>& texts) const;
  bool send(const std::string& text) const;
  bool receive(std::string& text) const;
  bool send_bytes(const void* data, std::size_t size) const;
  bool receive_bytes(void* data, std::size_t size) const;

  int socket_;
};

}  // namespace ingot::cuda
