#include "cuda/target.h"

#include <charconv>

#include "base/error.h"

namespace ingot::cuda {
namespace {

struct Architecture {
  int capability;
  int processors;
  int shared_kibibytes;
};

constexpr int kFirstCapability = 10;

// A capability that is not listed is taken to be like the one before it.
constexpr Architecture kArchitectures[] = {
    {50, 16, 48},    {61, 28, 48},   {70, 80, 96},  {72, 8, 96},  {75, 40, 64},
    {80, 108, 163},  {86, 68, 99},   {87, 16, 163}, {88, 68, 99}, {90, 132, 227},
    {100, 148, 227}, {110, 20, 227}, {120, 84, 99},
};

}  // namespace

Target Target::parse(const std::string& name) {
  Target target{.name = name};
  const char* end = name.data() + name.size();
  const char* rest =
      name.starts_with("sm_") ? std::from_chars(name.data() + 3, end, target.capability).ptr : end;
  const std::string_view suffix(rest, end);
  const bool limited = suffix == "-mma" || suffix == "-fma";
  if (target.capability >= kFirstCapability && target.capability < kArchitectures[0].capability) {
    fail(Code::no_device, "a GPU of {} is too old: Ingot needs sm_{} or later; use --device cpu", name,
         kArchitectures[0].capability);
  }
  if (target.capability < (limited ? 80 : kArchitectures[0].capability) || (!suffix.empty() && !limited)) {
    fail(Code::bad_argument, "'{}' is not a GPU architecture; name one such as sm_75, sm_86 or sm_90", name);
  }
  for (const Architecture& known : kArchitectures) {
    if (known.capability > target.capability) break;
    target.processors = known.processors;
    target.shared_bytes = (suffix == "-fma" ? 48 : limited ? 99 : known.shared_kibibytes) * 1024;
  }
  target.has_tensor_cores = target.capability >= 75 && suffix != "-fma";
  target.has_async_copy = target.capability >= 80 && suffix != "-fma";
  target.has_wgmma = target.capability == 90 && !limited;
  target.can_overlap = target.capability >= 90 && !limited;
  return target;
}

}  // namespace ingot::cuda
