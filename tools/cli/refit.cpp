#include "ingot/refit.h"

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/outputs.h"
#include "cli/terminal.h"
#include "files/naming.h"
#include "files/numpy.h"
#include "ingot/files.h"
#include "support/stopwatch.h"
#include "support/text.h"

namespace ingot::cli {

void refit_command(const Arguments& arguments) {
  check_output(arguments.output, arguments);
  const std::filesystem::path source = arguments.files.back();
  // On no device, so that an engine for another machine keeps its plans.
  Engine engine = open_engine(arguments.files.front());
  const Stopwatch watch;
  if (const Bytes file = read_bytes(source); holds_named_tensors(text_of(file))) {
    const NamedTensors tensors = naming_file(source, [&] { return read_named_tensors(text_of(file)); });
    refit(engine, std::map<std::string, TensorView>(tensors.begin(), tensors.end()));
  } else if (is_npy(text_of(file))) {
    fail(Code::bad_argument, "'{}' does not say which weight it is; save it under its name in a .npz",
         source.string());
  } else {
    refit(engine, source);
  }
  engine.save(arguments.output);
  fmt::print("{}: refitted in {}\n", arguments.output, format_seconds(watch.seconds()));
}

}  // namespace ingot::cli
