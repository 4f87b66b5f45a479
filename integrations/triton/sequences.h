#pragma once

#include <chrono>
#include <map>
#include <string>

#include "model.h"
#include "request.h"

namespace ingot::triton {

// The contexts that hold the state of one instance's sequences.
class Sequences {
 public:
  Sequences(const Model& model, Engine engine) : model_(model), engine_(std::move(engine)) {}

  // A first step begins afresh.
  Context& context_for(const Request::SequenceStep& step);
  void end(const std::string& id) { live_.erase(id); }

 private:
  using Clock = std::chrono::steady_clock;
  struct Sequence {
    Context context;
    Clock::time_point last_used;
  };

  void drop_abandoned();

  const Model& model_;
  Engine engine_;
  std::map<std::string, Sequence> live_;
};

}  // namespace ingot::triton
