// usage: ingot-nvrtc-worker VERSION LIBNVRTC
// Compiles the jobs that come over the socket on its standard input, until that closes. See NvrtcPool.
#include <unistd.h>

#include <cstdlib>
#include <exception>

#include "cuda/nvrtc/channel.h"

int main(int count, char** arguments) try {
  using ingot::cuda::Nvrtc;
  using ingot::cuda::NvrtcChannel;
  closefrom(STDERR_FILENO + 1);  // The build's program may be waiting for one of its pipes to close.
  if (count != 3 || arguments[1] != NvrtcChannel::version()) return EXIT_FAILURE;
  const Nvrtc nvrtc = Nvrtc::open(arguments[2]);
  if (nvrtc.library == nullptr) return EXIT_FAILURE;
  const NvrtcChannel channel(STDIN_FILENO);
  Nvrtc::Job job;
  while (channel.receive(job)) channel.send(nvrtc.compile(job));
  std::_Exit(EXIT_SUCCESS);  // The build waits for this, and NVRTC is slow to unload.
} catch (const std::exception&) {
  return EXIT_FAILURE;  // The build then compiles the job itself, and reports what is wrong.
}
