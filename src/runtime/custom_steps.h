// Runs the steps that belong to custom operators, between those of a back end.
#pragma once

#include <map>
#include <memory>

#include "runtime/resources.h"

namespace ingot::runtime {

struct OperatorInstance;

// The operators of one context, each made at its first run.
struct OperatorInstances {
  std::map<const plan::Launch*, std::shared_ptr<OperatorInstance>> by_launch;
};

// What Device::load does, for a plan that may have such steps. Fails if an operator is not registered.
std::unique_ptr<Executable> load_executable(Resources& resources, const plan::Plan& plan);

}  // namespace ingot::runtime
