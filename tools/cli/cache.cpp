#include <chrono>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "ingot/build.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

std::string age_of(const CacheEntry& entry) {
  const auto age = std::filesystem::file_time_type::clock::now() - entry.last_used;
  const auto minutes = std::chrono::duration_cast<std::chrono::minutes>(age).count();
  if (minutes < 120) return fmt::format("{} min ago", minutes);
  return minutes / 60 < 48 ? fmt::format("{} h ago", minutes / 60)
                           : fmt::format("{} days ago", minutes / 60 / 24);
}

std::string summary_of(const CacheEntry& entry) {
  try {
    const EngineInfo info = inspect(entry.path);
    std::vector<std::string> words;
    for (const PlanInfo& plan : info.plans)
      words.push_back(plan.target + (plan.is_current ? "" : " (stale)"));
    if (!info.precision.empty()) words.push_back(info.precision);
    for (const TensorInfo& input : info.inputs) words.push_back(input.name + bracketed(input.axes));
    return join(words, " ");
  } catch (const Error&) {
    return "damaged";
  }
}

}  // namespace

void cache_command(const Arguments& arguments) {
  const std::vector<CacheEntry> entries = cache_entries();
  std::vector<std::vector<std::string>> engines;
  std::size_t bytes = 0;
  for (const CacheEntry& entry : entries) {
    bytes += entry.bytes;
    if (!entry.is_engine) continue;
    engines.push_back({entry.path.filename().string().substr(0, 16), format_bytes(entry.bytes), age_of(entry),
                       summary_of(entry)});
  }
  const std::string total = fmt::format("{} engines and {} kernel files, {}", engines.size(),
                                        entries.size() - engines.size(), format_bytes(bytes));
  if (arguments.action == "clear") {
    clear_cache();
    fmt::print("{}: removed {}\n", cache_folder().string(), total);
    return;
  }
  fmt::print("{}: {}\n", cache_folder().string(), total);
  print_table("lrrl", engines);
}

}  // namespace ingot::cli
