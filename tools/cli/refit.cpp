#include "ingot/refit.h"

#include "base/error.h"
#include "base/file.h"
#include "builder/compiler.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/outputs.h"
#include "cli/terminal.h"
#include "files/naming.h"
#include "files/numpy.h"
#include "files/zip.h"
#include "runtime/stopwatch.h"

namespace ingot::cli {

void refit_command(const Arguments& arguments) {
  check_output(arguments.output, arguments);
  const std::filesystem::path source = arguments.files.back();
  const api::Source stored(arguments.files.front());
  // On no device, so that an engine for another machine keeps its plans.
  Engine engine = api::activate(stored.as_engine(), nullptr, {}, {}, &builder::compiler());
  const runtime::Stopwatch watch;
  if (const Image file = map_file(source); is_zip(file.bytes)) {
    const NamedArrays arrays = naming_file(source, [&] { return read_npz(file.bytes); });
    refit(engine, views_of({arrays.begin(), arrays.end()}));
  } else if (is_npy(file.bytes)) {
    fail(Code::bad_argument, "'{}' does not say which weight it is; save it under its name in a .npz",
         source.string());
  } else {
    refit(engine, source);
  }
  engine.save(arguments.output);
  fmt::print("{}: refitted in {}\n", arguments.output, format_seconds(watch.seconds()));
}

}  // namespace ingot::cli
