#include "cli/python_commands.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <system_error>

namespace ingot::cli {
namespace {

// Python would search the current folder first, and the user's files there are no modules of ours.
constexpr const char* kLauncher = R"(
import sys
sys.path[:] = filter(None, sys.path)
import importlib, importlib.util
name = sys.argv[1]
if importlib.util.find_spec("ingot") is None:
    sys.exit(f"ingot: `{name}` needs Ingot's Python package, which {sys.executable} lacks; "
             f"run `pip install 'ingot-runtime[{name}]'`, or name another interpreter in INGOT_PYTHON")
sys.exit(importlib.import_module(f"ingot.{name}.command").main(sys.argv[2:]))
)";

}  // namespace

bool is_python_command(std::string_view name) {
  return std::ranges::any_of(kPythonCommands,
                             [&](const PythonCommand& command) { return command.name == name; });
}

bool is_language_model(const std::filesystem::path& path) {
  std::error_code unreadable;
  return exists(path / "config.json", unreadable) || exists(path / "genai_config.json", unreadable);
}

int run_in_python(std::vector<std::string> words) {
  const std::string name = words.front();
  const char* chosen = std::getenv("INGOT_PYTHON");
  words.insert(words.begin(), {chosen != nullptr ? chosen : INGOT_DEFAULT_PYTHON, "-c", kLauncher});
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments.front(), arguments.data());
  fmt::print(
      stderr,
      "ingot: `{0}` needs Python, and {1} cannot be started: {2}. Name an interpreter in INGOT_PYTHON, "
      "and run `pip install 'ingot-runtime[{0}]'` with it\n",
      name, words.front(), std::strerror(errno));
  return 1;
}

}  // namespace ingot::cli
