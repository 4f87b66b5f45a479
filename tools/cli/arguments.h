// The command line, as plain data.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "files/picture.h"
#include "ingot/options.h"

namespace ingot::cli {

// The exit status for a wrong call. A failure is 1.
constexpr int kWrongCall = 2;

struct Arguments {
  void (*command)(const Arguments&) = nullptr;

  std::vector<std::string> files;  // Models or engines. Only `bench` takes several.
  Options options;
  std::vector<std::string> operators;  // Libraries.
  std::string calibration;             // A file or a folder.
  bool verbose = false;
  bool json = false;
  std::string output;

  std::vector<std::string> inputs;  // [NAME=]FILE
  PictureOptions picture;
  int threads = 0;
  std::optional<std::uint64_t> seed;

  // run
  int top = 0;
  int batch = 0;
  std::string labels;

  // bench
  bool profile = false;
  std::optional<int> runs;
  std::optional<int> warmup;
  double rate = 0;

  // inspect
  std::optional<std::string> html;

  // check
  double tolerance = 0;

  // cache
  std::string action = "list";
};

// Returns an exit status if there is nothing more to do: after --help, or a wrong call.
std::optional<int> parse_arguments(int argc, char** argv, Arguments& arguments);

}  // namespace ingot::cli
