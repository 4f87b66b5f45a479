#include "cli/calibration.h"

#include <algorithm>

#include "base/error.h"
#include "builder/cache.h"
#include "cli/inputs.h"

namespace ingot::cli {
namespace {

using Paths = std::vector<std::filesystem::path>;

bool holds_a_feed(const std::filesystem::directory_entry& entry) {
  constexpr std::string_view kKinds[] = {".jpg", ".jpeg", ".png", ".npy", ".npz", ".pb"};
  std::string extension = entry.path().extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return entry.is_regular_file() && !entry.path().filename().string().starts_with('.') &&
         std::ranges::count(kKinds, extension) > 0;
}

std::string identity_of(const Paths& paths, const PictureOptions& picture) {
  std::string text =
      fmt::format("{} {} {} {} {} {}", join(picture.size), picture.crop.value_or(-1),
                  picture.scale.value_or(-1), join(picture.mean), join(picture.deviation), picture.imagenet);
  for (const std::filesystem::path& path : paths)
    text += fmt::format(" {:x}", builder::content_hash({map_file(path)}));
  return fmt::format("{:016x}", builder::content_hash({Image{std::as_bytes(std::span(text))}}));
}

struct FeedReader {
  std::optional<Feed> operator()(const std::vector<TensorInfo>& inputs) {
    while (pending.empty() && done < paths.size()) pending = read_feeds(inputs, *arguments, paths[done++]);
    if (pending.empty()) return std::nullopt;
    Feed feed;
    for (const auto& [name, array] : pending.front())
      feed[name] = {{array.data, array.dtype, array.shape, Location::host}, array.owner};
    pending.erase(pending.begin());
    return feed;
  }

  const Arguments* arguments;
  Paths paths;
  size_t done = 0;
  std::vector<Inputs> pending;
};

}  // namespace

Paths calibration_files(const std::filesystem::path& source) {
  if (std::error_code missing; !std::filesystem::is_directory(source, missing)) return {source};
  Paths paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(source)) {
    if (holds_a_feed(entry)) paths.push_back(entry.path());
  }
  if (paths.empty())
    fail(Code::bad_argument, "'{}' holds no JPEG or PNG picture, and no .npy, .npz or .pb tensor",
         source.string());
  std::ranges::sort(paths);
  return paths;
}

void attach_calibration(Arguments& arguments) {
  if (arguments.calibration.empty()) return;
  const Paths paths = calibration_files(arguments.calibration);
  Calibration& calibration = arguments.options.calibration;
  calibration.identity = identity_of(paths, arguments.picture);
  // Each copy counts for itself, so that every model of a command reads all the files.
  calibration.next = FeedReader{&arguments, paths};
}

}  // namespace ingot::cli
