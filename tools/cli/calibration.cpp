#include "cli/calibration.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "files/folder.h"
#include "files/naming.h"
#include "ingot/files.h"
#include "ingot/inputs.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

bool holds_no_feed(const std::filesystem::path& path) {
  return !is_named_as_picture(path) && !is_named_as_tensors(path);
}

void note_files_left_out(const std::filesystem::path& source) {
  if (std::error_code missing; !std::filesystem::is_directory(source, missing)) return;
  const Paths all = visible_files_under(source);
  const auto example = std::ranges::find_if(all, holds_no_feed);
  if (example == all.end()) return;
  fmt::print(stderr,
             "note: calibration leaves out {} of {} files, such as '{}'; it reads JPEG, PNG, .npy, .npz, "
             ".safetensors and .pb\n",
             std::ranges::count_if(all, holds_no_feed), all.size(), printable(example->string()));
}

// For a command that reads inputs and does not calibrate, read_inputs gives the note.
void note_unused_picture_options(const Arguments& arguments, const Paths& paths) {
  const bool reads_inputs =
      arguments.command != build_command && (arguments.command != inspect_command || arguments.html);
  const auto holds_picture = [](const std::filesystem::path& path) {
    return is_picture(text_of(read_bytes(path)));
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

std::string hash_of(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

std::string identity_of(const Paths& paths, const PictureOptions& picture) {
  std::string text =
      fmt::format("{} {} {} {} {} {} {}", join(picture.size), picture.crop.value_or(-1), picture.letterbox,
                  picture.scale.value_or(-1), join(picture.mean), join(picture.deviation), picture.imagenet);
  for (const std::filesystem::path& path : paths) text += " " + hash_of(text_of(read_bytes(path)));
  return hash_of(text);
}

struct FeedReader {
  std::optional<Feed> operator()(const std::vector<TensorInfo>& inputs) {
    while (pending.empty() && done < paths.size()) pending = read_feeds(inputs, *arguments, paths[done++]);
    if (pending.empty()) return std::nullopt;
    Feed feed = std::move(pending.front());
    pending.erase(pending.begin());
    naming_file(paths[done - 1], [&] { check_calibration_feed(feed, inputs); });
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
    fail(Code::bad_argument,
         "'{}' holds no JPEG or PNG picture, and no .npy, .npz, .safetensors or .pb tensor", source.string());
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
