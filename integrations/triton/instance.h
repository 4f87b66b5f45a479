#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "batching.h"
#include "model.h"
#include "sequences.h"

namespace ingot::triton {

// One of a model's instances. The server calls it from one thread.
class Instance {
 public:
  Instance(TRITONBACKEND_ModelInstance* instance, Model& model);

  // Answers each request, and releases it.
  void execute(std::span<TRITONBACKEND_Request*> given);

 private:
  using Views = std::map<std::string, TensorView>;
  struct Result {
    Buffer buffer;
    Shape shape;
  };
  // All that a run's work on the GPU uses.
  struct Run {
    Batch batch;
    RunTimes times;
    std::vector<Buffer> held;
    Views inputs;
    Views in_place;  // The outputs that are written straight into a response.
    // By request and output, where the batch is padded.
    std::vector<std::vector<Shape>> own_shapes;
    std::vector<Result> results;
  };

  void answer(Batch batch);
  void answer_step(Request& request);
  // `sequence` is the context with the state, if the model has one.
  void run_batch(Batch batch, Context* sequence = nullptr);
  void gather_inputs(Run& run);
  void place_outputs(Run& run);
  void measure_requests(Run& run);
  void compute(Run& run);
  void compute_step(Run& run, Context& sequence);
  void deliver(Run& run, std::size_t output);
  void report(const Run& run) const;

  TRITONBACKEND_ModelInstance* instance_;
  const Model& model_;
  const Signature& signature_;
  Engine engine_;
  Mover mover_;
  Context context_;
  Context measurer_;  // Never runs, so it gives only the output shapes that follow from the input shapes.
  Sequences sequences_;
};

}  // namespace ingot::triton
