#include "cli/calibration.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/printable.h"
#include "builder/cache.h"
#include "builder/calibration/batches.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "files/naming.h"

namespace ingot::cli {
namespace {

using Paths = std::vector<std::filesystem::path>;

Paths visible_files_under(const std::filesystem::path& folder) {
  Paths paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file() && !entry.path().filename().string().starts_with('.'))
      paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

bool holds_no_feed(const std::filesystem::path& path) {
  constexpr std::string_view kKinds[] = {".jpg", ".jpeg", ".png", ".npy", ".npz", ".pb"};
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
  return std::ranges::count(kKinds, extension) == 0;
}

void note_files_left_out(const std::filesystem::path& source) {
  if (std::error_code missing; !std::filesystem::is_directory(source, missing)) return;
  const Paths all = visible_files_under(source);
  const auto example = std::ranges::find_if(all, holds_no_feed);
  if (example == all.end()) return;
  fmt::print(
      stderr,
      "note: calibration leaves out {} of {} files, such as '{}'; it reads JPEG, PNG, .npy, .npz and .pb\n",
      std::ranges::count_if(all, holds_no_feed), all.size(), printable(example->string()));
}

// For a command that reads inputs and does not calibrate, read_inputs gives the note.
void note_unused_picture_options(const Arguments& arguments, const Paths& paths) {
  const bool reads_inputs =
      arguments.command != build_command && (arguments.command != inspect_command || arguments.html);
  const auto holds_picture = [](const std::filesystem::path& path) {
    return is_picture(map_file(path).bytes);
  };
  if (arguments.picture == PictureOptions() || std::ranges::any_of(paths, holds_picture)) return;
  if (!paths.empty()) {
    fmt::print(stderr,
               "note: no calibration file is a picture, so the options for pictures do not apply to them\n");
  } else if (!reads_inputs) {
    fmt::print(
        stderr,
        "note: no picture is read, so the options for pictures have no effect; --input-format makes the "
        "engine scale its input\n");
  }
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
    naming_file(paths[done - 1], [&] { builder::check_feed(feed, inputs); });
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
  Paths paths = visible_files_under(source);
  std::erase_if(paths, holds_no_feed);
  if (paths.empty())
    fail(Code::bad_argument, "'{}' holds no JPEG or PNG picture, and no .npy, .npz or .pb tensor",
         source.string());
  return paths;
}

void attach_calibration(Arguments& arguments) {
  const Paths paths = arguments.calibration.empty() ? Paths() : calibration_files(arguments.calibration);
  note_unused_picture_options(arguments, paths);
  if (paths.empty()) return;
  note_files_left_out(arguments.calibration);
  Calibration& calibration = arguments.options.calibration;
  calibration.identity = identity_of(paths, arguments.picture);
  // Each copy counts for itself, so that every model of a command reads all the files.
  calibration.next = FeedReader{&arguments, paths};
}

}  // namespace ingot::cli
