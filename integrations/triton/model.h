#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>

#include "ingot/engine.h"
#include "parameters.h"
#include "signature.h"

namespace ingot::triton {

// One version of a model in the repository. Its instances on one device share an engine, and so its weights.
class Model {
 public:
  // Loads it on its first device, and completes its configuration.
  explicit Model(TRITONBACKEND_Model* model);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  // "cpu", "cuda:N", or "auto" to leave the choice to Ingot. Safe from any thread.
  Engine engine_on(const std::string& device);

  const Signature& signature() const { return signature_; }
  int threads() const { return parameters_.threads; }
  // Whether the first axis of a request's tensors is a batch, by the configuration.
  bool is_batched() const { return is_batched_; }
  TRITONBACKEND_MemoryManager* memory() const { return memory_; }

  // How many sequences the server gives one instance at a time, and when it takes an idle one for ended.
  std::size_t sequence_slots() const { return sequence_slots_; }
  std::chrono::microseconds longest_idle() const { return longest_idle_; }

 private:
  std::int64_t batch_to_offer(const Engine& engine) const;
  void complete_configuration(Json& configuration, const Engine& engine);
  void tune_for_batches(const std::string& device, std::int64_t max_batch);
  void read_sequence_limits(const Json& configuration);
  void report_memory() const;

  TRITONBACKEND_Model* model_;
  TRITONBACKEND_MemoryManager* memory_;
  std::filesystem::path file_;
  Parameters parameters_;
  Signature signature_;
  bool is_batched_ = false;
  std::size_t sequence_slots_ = 0;
  std::chrono::microseconds longest_idle_{0};
  std::mutex mutex_;
  std::map<std::string, Engine> engines_;
};

}  // namespace ingot::triton
