#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "api/captured_plans.h"
#include "api/states.h"
#include "api/variants.h"
#include "base/mutex.h"
#include "engine/reader.h"
#include "ingot/engine.h"
#include "runtime/loaded_plan.h"

namespace ingot::api {

// An engine between two refits.
struct EngineState {
  engine::EngineFile file;
  // Where it is not loaded, that of its first target.
  std::shared_ptr<const plan::Plan> plan;
  std::shared_ptr<const runtime::LoadedPlan> loaded;
  // In place of those two, for a model that is specialised on its inputs.
  std::unique_ptr<const Variants> variants;
  // Beside a loaded plan, where there is a compiler: see detour.h.
  std::unique_ptr<const Variants> detours;
  Device* device = nullptr;  // Null where it is not loaded.
  std::string memory_limit;
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  LoadReport report;

  // Those that count against its limit.
  std::shared_ptr<runtime::Resources> resources() const;
};

// A pointer that one thread replaces while others read it.
template <class T>
class Latest {
 public:
  explicit Latest(std::shared_ptr<const T> value) : value_(std::move(value)), address_(value_.get()) {}

  // Without a lock, for every run.
  bool is(const T* value) const { return address_ == value; }
  std::shared_ptr<const T> get() const {
    const std::lock_guard lock(mutex_);
    return value_;
  }
  void set(std::shared_ptr<const T> value) {
    const std::lock_guard lock(mutex_);
    address_ = value.get();
    value_.swap(value);  // The old one is freed outside the lock.
  }

 private:
  mutable BriefMutex mutex_;
  std::shared_ptr<const T> value_;
  std::atomic<const T*> address_;
};

// What the contexts of an engine share.
struct LivePlan {
  explicit LivePlan(std::shared_ptr<const runtime::LoadedPlan> first) : latest(std::move(first)) {}
  Latest<runtime::LoadedPlan> latest;
  CapturedPlans captured;
};

// What the copies of an engine share.
struct EngineHandle {
  using State = EngineState;
  EngineHandle(const std::shared_ptr<const State>& first, bool keeps_state);

  // The way in and out of the public class, whose handle is private.
  static EngineHandle& of(const Engine& engine) { return *engine.handle_; }
  static Engine wrap(const std::shared_ptr<const State>& state, bool keeps_state = true) {
    return Engine(std::make_shared<EngineHandle>(state, keeps_state));
  }
  static Engine wrap(std::shared_ptr<EngineHandle> handle) { return Engine(std::move(handle)); }
  static std::weak_ptr<EngineHandle> weakly(const Engine& engine) { return engine.handle_; }

  // One at a time, so that none undoes another. Fails if the inputs or outputs would change.
  void replace(const std::function<std::shared_ptr<const State>(const State&)>& successor_of);

  const std::map<std::string, std::string> state_pairs;
  const std::vector<StateLayout> states;
  // Without those.
  const std::vector<TensorInfo> inputs;
  const std::vector<TensorInfo> outputs;
  const std::map<std::string, std::string> metadata;
  const LoadReport report;
  Latest<State> state;
  // Contexts hold this alone, and so not the file.
  const std::shared_ptr<LivePlan> live;
  TurnMutex replacing;
};

inline std::shared_ptr<const EngineState> state_of(const Engine& engine) {
  return EngineHandle::of(engine).state.get();
}

}  // namespace ingot::api
