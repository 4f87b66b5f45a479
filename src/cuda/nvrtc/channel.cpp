#include "cuda/nvrtc/channel.h"

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "ingot/version.h"

namespace ingot::cuda {

std::string NvrtcChannel::version() {
  return fmt::format("{}.{}.{}", INGOT_VERSION_MAJOR, INGOT_VERSION_MINOR, INGOT_VERSION_PATCH);
}

bool NvrtcChannel::send(const Nvrtc::Job& job) const {
  return send(job.source) && send(job.flags) && send(job.header_names) && send(job.header_texts);
}

bool NvrtcChannel::receive(Nvrtc::Job& job) const {
  return receive(job.source) && receive(job.flags) && receive(job.header_names) && receive(job.header_texts);
}

bool NvrtcChannel::send(const Nvrtc::Outcome& outcome) const {
  return send_bytes(&outcome.status, sizeof outcome.status) && send(outcome.log) && send(outcome.cubin);
}

bool NvrtcChannel::receive(Nvrtc::Outcome& outcome) const {
  return receive_bytes(&outcome.status, sizeof outcome.status) && receive(outcome.log) &&
         receive(outcome.cubin);
}

bool NvrtcChannel::send(const std::vector<std::string>& texts) const {
  const std::size_t count = texts.size();
  return send_bytes(&count, sizeof count) &&
         std::ranges::all_of(texts, [&](const std::string& text) { return send(text); });
}

bool NvrtcChannel::receive(std::vector<std::string>& texts) const {
  std::size_t count = 0;
  if (!receive_bytes(&count, sizeof count)) return false;
  texts.resize(count);
  return std::ranges::all_of(texts, [&](std::string& text) { return receive(text); });
}

bool NvrtcChannel::send(const std::string& text) const {
  const std::size_t size = text.size();
  return send_bytes(&size, sizeof size) && send_bytes(text.data(), size);
}

bool NvrtcChannel::receive(std::string& text) const {
  std::size_t size = 0;
  if (!receive_bytes(&size, sizeof size)) return false;
  text.resize(size);
  return receive_bytes(text.data(), size);
}

bool NvrtcChannel::send_bytes(const void* data, std::size_t size) const {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(::send(socket_, static_cast<const char*>(data) + done, size - done, MSG_NOSIGNAL));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

bool NvrtcChannel::receive_bytes(void* data, std::size_t size) const {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(recv(socket_, static_cast<char*>(data) + done, size - done, 0));
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

}  // namespace ingot::cuda
