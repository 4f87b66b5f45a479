// From the names that users write to devices.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/file.h"
#include "ingot/options.h"
#include "runtime/pool.h"

namespace ingot::api {

// Something to build for or to load on.
struct Target {
  std::string name;          // "cpu", "sm_90"
  Device* device = nullptr;  // Null for a GPU that is not here.
  int ordinal = -1;          // Of a GPU that is.
};

// Says why "auto" should pass over a GPU, or gives empty text.
using Objection = std::function<std::string(const Device& gpu)>;

// Fails for a word in the list that names no device on any machine. It opens none.
void check_device_names(const std::string& list);

// Never empty. When "auto" falls back to the CPU, the log is told why.
std::vector<Target> resolve_targets(const Options& options, const Objection& objection = {});

// The first that is here. Fails with Code::no_device if none is.
const Target& first_present(const std::vector<Target>& targets);

// The engine's own limit on that device, or 0.
std::size_t own_limit(const Device& device, const Options& options);
// The room that the tighter of that limit and the process's leaves, or 0 if there is neither.
std::size_t room_on(Device& device, const Options& options);
// Whether the pages of an engine would count against a limit.
bool is_limited_on_host(const std::vector<Target>& targets, const Options& options);
// How to keep the caller's files while building from them.
Holding holding_for(const std::vector<Target>& targets, const Options& options);

// Where the outputs that a run hands over on the host come from. They are the caller's, so no limit counts
// them.
runtime::MemoryPool& host_outputs();

void log(const Options& options, Verbosity verbosity, const std::string& message);

}  // namespace ingot::api
