#include "api/devices.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <sstream>

#include "base/error.h"
#include "cpu/run/device.h"
#include "cuda/run/device.h"
#include "ingot/engine.h"
#include "ingot/text.h"
#include "runtime/byte_size.h"
#include "runtime/resources.h"

namespace ingot::api {
namespace {

std::optional<int> number_after(std::string_view prefix, std::string_view text) {
  if (!text.starts_with(prefix)) return std::nullopt;
  int number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + prefix.size(), end, number);
  return error == std::errc() && stop == end && number >= 0 ? std::optional(number) : std::nullopt;
}

Target cpu_target() { return {cpu::device().target(), &cpu::device()}; }

Target gpu_target(int ordinal) {
  Device& device = cuda::device(ordinal);
  return {device.target(), &device, ordinal};
}

Target automatic_target(const Options& options, const Objection& objection) {
  std::string reason;
  if (cuda::device_count(&reason) > 0) {
    try {
      Target gpu = gpu_target(0);
      reason = objection ? objection(*gpu.device) : "";
      if (reason.empty()) return gpu;
    } catch (const Error& error) {
      reason = error.what();
    }
  }
  log(options, Verbosity::note, "using the CPU: " + reason);
  return cpu_target();
}

Target architecture_target(const std::string& name) {
  for (int ordinal = 0; ordinal < cuda::device_count(); ++ordinal) {
    if (cuda::device(ordinal).can_run(name)) return {name, &cuda::device(ordinal), ordinal};
  }
  return {name};
}

Target resolve(const std::string& name, const Options& options, const Objection& objection) {
  if (name == "auto") return automatic_target(options, objection);
  if (name == "cpu") return cpu_target();
  if (name == "cuda") return gpu_target(0);
  if (const auto ordinal = number_after("cuda:", name)) return gpu_target(*ordinal);
  return architecture_target(name);
}

std::vector<std::string> device_names(const std::string& list) {
  std::vector<std::string> names;
  std::istringstream words(list.empty() ? "auto" : list);
  for (std::string name; std::getline(words >> std::ws, name, ',');) names.push_back(name);
  if (names.empty()) names.push_back(list);
  for (const std::string& name : names) {
    if (name == "auto" || name == "cpu" || name == "cuda" || number_after("cuda:", name) ||
        number_after("sm_", name.substr(0, name.find('-'))))
      continue;
    fail(Code::bad_argument,
         "'{}' is not a device; use auto, cpu, cuda, cuda:N or an architecture such as sm_86", name);
  }
  return names;
}

}  // namespace

void check_device_names(const std::string& list) { device_names(list); }

std::vector<Target> resolve_targets(const Options& options, const Objection& objection) {
  std::vector<Target> targets;
  for (const std::string& name : device_names(options.device)) {
    Target target = resolve(name, options, objection);
    const auto is_same = [&](const Target& other) { return other.name == target.name; };
    if (std::none_of(targets.begin(), targets.end(), is_same)) targets.push_back(std::move(target));
  }
  return targets;
}

const Target& first_present(const std::vector<Target>& targets) {
  for (const Target& target : targets) {
    if (target.device != nullptr) return target;
  }
  std::string reason = "the GPUs here are of another architecture";
  cuda::device_count(&reason);
  fail(Code::no_device, "there is no {} GPU to run on ({}); use the device auto", targets.front().name,
       reason);
}

std::size_t own_limit(const Device& device, const Options& options) {
  return options.memory_limit.empty() ? 0
                                      : runtime::parse_byte_size(options.memory_limit, device.total_memory());
}

std::size_t room_on(Device& device, const Options& options) {
  const std::size_t own = own_limit(device, options);
  const runtime::Resources::Bound bound = runtime::Resources::of(device).tightest_bound();
  if (bound.limit == 0) return own;
  const std::size_t room = std::max<std::size_t>(bound.limit - bound.held, 1);
  return own == 0 ? room : std::min(own, room);
}

bool is_limited_on_host(const std::vector<Target>& targets, const Options& options) {
  return std::ranges::any_of(targets, [&](const Target& target) {
    return target.device != nullptr && target.device->is_host() && room_on(*target.device, options) != 0;
  });
}

Holding holding_for(const std::vector<Target>& targets, const Options& options) {
  if (options.map_files) return Holding::mapped;
  return is_limited_on_host(targets, options) ? Holding::disk : Holding::memory;
}

runtime::MemoryPool& host_outputs() {
  // Never destroyed, since the caller may keep an output to the very end.
  static auto& resources = *new runtime::Resources(cpu::device());
  return resources.pool;
}

void log(const Options& options, Verbosity verbosity, const std::string& message) {
  if (options.log) options.log(verbosity, printable_lines(message));
}

}  // namespace ingot::api

int ingot::gpu_count(std::string* reason) { return cuda::device_count(reason); }
