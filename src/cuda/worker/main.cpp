// usage: ingot-nvrtc-worker LIBNVRTC
// Compiles the jobs that come over the socket on its standard input, until that closes. See NvrtcPool.
#include <unistd.h>

#include <cstdlib>
#include <exception>

#include "cuda/nvrtc/channel.h"

int main(int count, char** arguments) try {
  using ingot::cuda::Nvrtc;
  const Nvrtc nvrtc = count == 2 ? Nvrtc::open(arguments[1]) : Nvrtc{};
  if (nvrtc.library == nullptr) return EXIT_FAILURE;
  const ingot::cuda::NvrtcChannel channel(STDIN_FILENO);
  Nvrtc::Job job;
  while (channel.receive(job)) channel.send(nvrtc.compile(job));
  std::_Exit(EXIT_SUCCESS);  // The build waits for this, and NVRTC is slow to unload.
} catch (const std::exception&) {
  return EXIT_FAILURE;  // The build then compiles the job itself, and reports what is wrong.
}
