// The commands that the Python package holds. Each is `main(arguments)` of the module ingot.NAME.command.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::cli {

struct PythonCommand {
  const char* name;
  const char* help;
};

inline constexpr PythonCommand kPythonCommands[] = {
    {"generate", "Write text with a language model, chat with it, or transcribe speech"},
    {"serve", "Serve models over HTTP and gRPC, with Triton Inference Server"},
};

bool is_python_command(std::string_view name);

// Whether it is a folder that `ingot generate` takes, which `ingot bench` then times as a generator.
bool is_language_model(const std::filesystem::path& path);

// The words begin with the command's name. It returns only if Python cannot be started.
int run_in_python(std::vector<std::string> words);

}  // namespace ingot::cli
