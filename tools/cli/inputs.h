// The tensors that a command feeds to an engine.
#pragma once

#include <map>
#include <string>

#include "cli/arguments.h"
#include "files/elements.h"
#include "ingot/engine.h"
#include "support/tensors.h"
#include "support/text.h"

namespace ingot::cli {

using Inputs = std::map<std::string, Tensor>;

// A .npz or a .safetensors.
bool holds_named_tensors(std::string_view bytes);
NamedTensors read_named_tensors(std::string_view bytes);

// What a picture needs to know of a build: its formats, and the first of its profiles.
class PictureReader {
 public:
  PictureReader(const Options& built, const PictureOptions& options);
  // The command's own --shape comes before the engine's.
  PictureReader(const Engine& engine, const Arguments& arguments);

  Picture read(const TensorInfo& port, std::string_view bytes) const;

 private:
  std::map<std::string, std::string> formats_;
  std::vector<Profile> profiles_;
  PictureOptions options_;
};

// Of "[NAME=]FILE".
std::filesystem::path path_of_input(const std::string& flag);

// A file that names no input goes to the first one that is still without a tensor.
Inputs read_inputs(const Engine& engine, const Arguments& arguments);

// What one file holds, for an engine that is being built.
std::vector<Inputs> read_feeds(const std::vector<TensorInfo>& ports, const Arguments& arguments,
                               const std::filesystem::path& path);

// Seeded normal values for floats and ones for the rest, in the first profile's shapes or the typical ones.
// Gives the advice for `advising_on_sizes`.
std::string make_up_missing_inputs(const Engine& engine, const std::vector<Profile>& profiles,
                                   Inputs& inputs);

// A model may refuse sizes that the command chose. Its error then gets the advice, if there is any.
template <class Run>
auto advising_on_sizes(std::string_view advice, const Run& run) {
  try {
    return run();
  } catch (const Error& error) {
    if (error.code() != Code::bad_shape || advice.empty()) throw;
    fail(error.code(), "{}; {}", error.what(), advice);
  }
}

std::map<std::string, TensorView> views_of(const Inputs& inputs);

}  // namespace ingot::cli
