#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <vector>

#include "buffers.h"
#include "signature.h"

namespace ingot::triton {

// Nanoseconds on the server's clock.
std::uint64_t now();

// For the server's statistics.
struct RunTimes {
  std::uint64_t start = now();
  std::uint64_t compute_start = 0;
  std::uint64_t compute_end = 0;
};

// One request and its response. It is answered once, and goes back to the server when this ends.
class Request {
 public:
  struct Input {
    Shape shape;
    std::vector<Buffer> pieces;
  };

  struct SequenceStep {
    std::string id;  // Empty for a request that only fills a slot of the server's batch.
    bool is_first = false;
    bool is_last = false;
  };

  Request(TRITONBACKEND_Request* request, TRITONBACKEND_ModelInstance* instance, const Signature& signature);
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  ~Request();

  // Finds the inputs and the wanted outputs. `home` is where the instance would like them.
  void read(Place home);
  SequenceStep sequence_step() const;

  // Both in the order of the signature.
  std::vector<Input> inputs;
  bool wants(std::size_t output) const {
    return outputs_[output].is_requested || signature_.outputs[output].is_kept_by_server;
  }

  // Where an output goes: into the response, into a state that the server keeps, or both. Only the first call
  // for an output allocates.
  const std::vector<Buffer>& destinations(std::size_t output, const Shape& shape, Place home);

  bool is_answered() const { return response_ == nullptr; }
  void succeed(const RunTimes& times);
  void fail(const std::exception& failure);

 private:
  struct Output {
    bool is_requested = false;
    Shape shape;
    std::vector<Buffer> buffers;
  };

  Input read_input(const Port& port, Place home) const;
  void send(TRITONSERVER_Error* error, const RunTimes& times);

  TRITONBACKEND_Request* request_;
  TRITONBACKEND_ModelInstance* instance_;
  const Signature& signature_;
  TRITONBACKEND_Response* response_ = nullptr;
  std::vector<Output> outputs_;
  std::vector<TRITONBACKEND_State*> states_;
};

}  // namespace ingot::triton
