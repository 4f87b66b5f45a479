#include "api/captured_plans.h"

#include <algorithm>

#include "base/error.h"
#include "engine/plan_codec.h"

namespace ingot::api {
namespace {

// A model of the same graph may have other names for its nodes.
plan::Bytes without_labels(plan::Plan plan) {
  for (std::string& message : plan.faults) message.clear();
  for (plan::Block& block : plan.blocks) {
    for (plan::Stage& stage : block.stages) {
      for (plan::Check& check : stage.checks) check.message.clear();
      for (plan::Step& step : stage.steps) step = {.variants = std::move(step.variants)};
    }
  }
  return engine::encode_plan(plan);
}

}  // namespace

std::shared_ptr<const void> CapturedPlans::add(std::shared_ptr<const runtime::LoadedPlan> plan) {
  const auto mark = std::make_shared<const std::shared_ptr<const runtime::LoadedPlan>>(std::move(plan));
  const std::scoped_lock lock(mutex_);
  std::erase_if(plans_, [](const auto& other) { return other.expired(); });
  plans_.push_back(mark);
  return mark;
}

CapturedPlans::Plans CapturedPlans::ready_for(const runtime::LoadedPlan* next) {
  std::unique_lock lock(mutex_);
  const auto marks = plans_;
  lock.unlock();
  Plans captured;
  for (const auto& weak : marks) {
    const auto mark = weak.lock();
    if (!mark || std::ranges::count(captured, *mark) != 0) continue;
    if (*mark == nullptr || next == nullptr) {
      fail(Code::unsupported,
           "a CUDA graph holds a run that was specialised on its inputs, and new weights cannot reach it; "
           "destroy the context that was captured, refit, and capture again");
    }
    if (without_labels((*mark)->plan()) != without_labels(next->plan())) {
      fail(Code::unsupported,
           "these weights need other kernels than those that were captured in a CUDA graph, as when a bias "
           "was all zeros; destroy the context that was captured, refit, and capture again");
    }
    captured.push_back(*mark);
  }
  return captured;
}

}  // namespace ingot::api
