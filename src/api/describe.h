// Plans and engine files in the public API's terms.
#pragma once

#include <vector>

#include "engine/reader.h"
#include "ingot/info.h"
#include "plan/plan.h"
#include "runtime/block_run.h"

namespace ingot::api {

std::vector<TensorInfo> describe_ports(const plan::Plan& plan, const std::vector<plan::Port>& ports);

StepInfo describe_step(const plan::Step& step, const plan::Launch& launch, std::int64_t flops,
                       std::int64_t bytes_moved);
// With its time, and the peaks of the device that it ran on.
StepInfo describe_step(const runtime::StepTime& time, const Device& device);

// Why the plan does not take these sizes. Empty if it does.
std::string refusal_of(const plan::Plan& plan, Sizes symbols);

// `shapes` takes the place of the typical ones.
EngineInfo describe_file(const engine::EngineFile& file, const Profile& shapes = {});

// The position of a port, or -1.
int find_port(const std::vector<plan::Port>& ports, std::string_view name);
// The same, but fails with the names that there are. `role` is "input" or "output".
std::size_t port_index(const std::vector<plan::Port>& ports, std::string_view name, const char* role);

}  // namespace ingot::api
