// An engine's inputs and outputs as Triton sees them, and the configuration that describes them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingot/engine.h"
#include "parameters.h"

namespace ingot::triton {

struct Port {
  std::string name;  // To clients. An engine that was built through TensorRT's interface may have its own.
  TensorInfo tensor;
  std::optional<Tensor> pad_value;  // One element.
  bool is_kept_by_server = false;   // An output that the configuration lists as a sequence's `state`.
};

struct Signature {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // Whether every tensor's first axis is the batch, and no row affects another.
  bool has_independent_rows = false;
  bool has_state = false;
};

Signature signature_of(const Engine& engine, const Parameters& parameters, const Json& configuration);

// Adds what the configuration leaves out. `batch` is the largest, where it gives none.
void complete(Json& configuration, const Signature& signature, std::int64_t batch);

// Fails unless the engine can serve it.
void check_configuration(const Json& configuration, const Signature& signature);

}  // namespace ingot::triton
