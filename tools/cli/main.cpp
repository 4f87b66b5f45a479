#include <csignal>
#include <cstdio>
#include <new>

#include "cli/arguments.h"
#include "cli/calibration.h"
#include "cli/flags.h"
#include "cli/python_commands.h"
#include "ingot/error.h"
#include "ingot/operator.h"
#include "support/text.h"
#include "trtexec/trtexec.h"

int main(int argc, char** argv) {
  if (argc > 0 && std::filesystem::path(argv[0]).filename() == "trtexec")
    return ingot::trtexec::run(argv[0], {argv + 1, argv + argc});
  if (argc > 1 && std::string_view(argv[1]) == "trtexec")
    return ingot::trtexec::run("trtexec", {argv + 2, argv + argc});
  if (argc > 1 && ingot::cli::is_python_command(argv[1]))
    return ingot::cli::run_in_python({argv + 1, argv + argc});
  if (argc > 2 && std::string_view(argv[1]) == "bench" && ingot::cli::is_language_model(argv[2])) {
    std::vector<std::string> words{"generate", "--bench"};
    words.insert(words.end(), argv + 2, argv + argc);
    return ingot::cli::run_in_python(words);
  }
  ingot::cli::Arguments arguments;
  try {
    if (const auto status = ingot::cli::parse_arguments(argc, argv, arguments)) return *status;
    for (const std::string& library : arguments.operators) ingot::load_operators(library);
    if (arguments.seed) ingot::set_seed(arguments.seed);
    ingot::cli::attach_calibration(arguments);
    arguments.command(arguments);
    if (std::fflush(stdout) == 0) return 0;
    std::perror("ingot: cannot write the results");
  } catch (const ingot::Error& error) {
    const std::string message = ingot::cli::with_hint_at_commas(error, arguments.options.profiles);
    std::fprintf(stderr, "ingot: %s\n", ingot::printable_lines(message).c_str());
    // Dying of the signal tells a shell's loop to stop too.
    if (error.code() == ingot::Code::cancelled) std::raise(SIGINT);
  } catch (const std::bad_alloc&) {
    std::fputs("ingot: the host is out of memory\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "ingot: %s\n", ingot::printable_lines(error.what()).c_str());
  }
  return 1;
}
