#include "cli/outputs.h"

#include "cli/calibration.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "files/folder.h"
#include "ingot/files.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

std::vector<std::filesystem::path> files_beside(const std::filesystem::path& model) try {
  return weight_files_of(model);
} catch (const Error&) {
  return {};  // It is no ONNX model; if that is wrong, the command says so.
}

std::vector<std::filesystem::path> files_read(const Arguments& arguments) {
  std::vector<std::filesystem::path> files = calibration_files(arguments.calibration);
  files.insert(files.end(), {arguments.labels, arguments.options.weights});
  files.insert(files.end(), arguments.operators.begin(), arguments.operators.end());
  for (const std::string& flag : arguments.inputs) files.push_back(path_of_input(flag));
  // A refit may replace its own engine.
  for (const std::string& model : std::span(arguments.files).subspan(arguments.command == refit_command)) {
    files.emplace_back(model);
    for (std::filesystem::path& data : files_beside(model)) files.push_back(std::move(data));
  }
  return files;
}

// By the names that exporters use, or because a model in the same folder says so.
bool holds_weights(const std::filesystem::path& path) {
  if (has_extension(path, {".onnx_data"}) || (has_extension(path, {".data"}) && is_model_name(path.stem())))
    return true;
  // A result that is written again should not cost a reading of every model beside it.
  if (has_extension(path, {".engine", ".html", ".npy", ".npz"})) return false;
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(absolute(path).parent_path(), unreadable)) {
    if (!is_model_name(entry.path())) continue;
    for (const std::filesystem::path& data : files_beside(entry.path())) {
      if (equivalent(data, path, unreadable)) return true;
    }
  }
  return false;
}

}  // namespace

void check_output(const std::filesystem::path& output, const Arguments& arguments) {
  std::error_code missing;
  if (!exists(output, missing)) return;
  for (const std::filesystem::path& file : files_read(arguments)) {
    if (equivalent(file, output, missing)) {
      fail(Code::bad_argument,
           "the result would replace '{}', which this command reads; give it another name", file.string());
    }
  }
  if (is_model_name(output))
    fail(Code::bad_argument, "the result would replace the model '{}'; give it another name",
         output.string());
  if (is_engine_file(output)) {
    if (arguments.command == build_command || arguments.command == refit_command) return;
    fail(Code::bad_argument, "the result would replace the engine '{}'; give it another name",
         output.string());
  }
  if (holds_weights(output)) {
    fail(Code::bad_argument,
         "the result would replace '{}', which holds a model's weights; give it another name",
         output.string());
  }
}

}  // namespace ingot::cli
