#include "cli/arguments.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cstdlib>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/python_commands.h"
#include "files/folder.h"
#include "ingot/engine.h"
#include "ingot/inputs.h"
#include "support/text.h"

namespace ingot::cli {
namespace {

using Strings = std::vector<std::string>;

// An option that takes one value each time it is given, so that it never swallows the model's name.
CLI::Option* add_repeated(CLI::App& command, const std::string& name, const std::string& form,
                          const std::function<void(const Strings&)>& take, const std::string& help) {
  return command.add_option_function<Strings>(name, take, help)->type_name(form)->allow_extra_args(false);
}

void add_operators_option(CLI::App& command, Arguments& arguments) {
  add_repeated(
      command, "--operators", "LIBRARY", [&](const Strings& libraries) { arguments.operators = libraries; },
      "Load custom operators, or TensorRT plugins, from a shared library");
}

void add_build_options(CLI::App& command, Arguments& arguments) {
  Options& options = arguments.options;
  command
      .add_option("--device", options.device,
                  "auto, cpu, cuda[:N], or sm_XX; a list puts several plans in one engine")
      ->type_name("DEVICE[,...]");
  command
      .add_option("--precision", options.precision,
                  "fp32, tf32, fp16, bf16, int8 or fp8; by default the model's own")
      ->type_name("TYPE");
  command
      .add_option("--memory-limit", options.memory_limit,
                  "The most memory to use on the device: 512MiB, 2G, 25%")
      ->type_name("SIZE");
  add_repeated(
      command, "--shape", "NAME=SHAPE",
      [&](const Strings& flags) { options.profiles = parse_profiles(flags); },
      "Sizes to tune for: INPUT=1x3x224x224, INPUT=MIN,OPT,MAX or DIMENSION=16,128,512");
  add_repeated(
      command, "--input-format", "[NAME=]FORMAT",
      [&](const Strings& flags) { options.input_formats = parse_pairs(flags); },
      "Take an input in another form: fp16, uint8:nhwc:bgr:scale1/255:mean0.5:std0.25");
  add_repeated(
      command, "--output-format", "[NAME=]FORMAT",
      [&](const Strings& flags) { options.output_formats = parse_pairs(flags); }, "The same for an output");
  add_repeated(
      command, "--keep-fp32", "NODE", [&](const Strings& nodes) { options.keep_fp32 = nodes; },
      "Keep a node in FP32 whatever the precision");
  add_repeated(
      command, "--metadata", "KEY=VALUE",
      [&](const Strings& flags) { options.metadata = parse_metadata(flags); }, "Store a note in the engine");
  add_repeated(
      command, "--state", "OUTPUT=INPUT|auto",
      [&](const Strings& flags) { options.state = parse_pairs(flags); },
      "Keep an output in the context, as that input of its next run");
  add_operators_option(command, arguments);
  command
      .add_option("--effort", options.effort,
                  "From 0, which times no kernel, to 3, which tries all; by default 1")
      ->type_name("LEVEL");
  command.add_option("--weights", options.weights, "The .caffemodel, if MODEL is a Caffe prototxt")
      ->type_name("FILE");
  command.add_flag("--map-files", options.map_files,
                   "Map the files in place of copying them; nothing may write to them meanwhile");
  command.add_flag("-v,--verbose", arguments.verbose, "Say where time goes, and why the cache misses");
}

void add_calibration_options(CLI::App& command, Arguments& arguments) {
  Calibration& calibration = arguments.options.calibration;
  const auto add = [&](const std::string& name, const std::string& form, auto& value,
                       const std::string& help) {
    return command.add_option(name, value, help)->type_name(form)->group("For quantisation");
  };
  add("--weight-precision", "TYPE", arguments.options.weight_precision,
      "int4 or int8: pack the weights of matrix products");
  add("--calibration", "PATH", arguments.calibration,
      "Typical inputs: a .npz or .npy, or a folder of those or of pictures");
  add("--calibration-method", "METHOD", calibration.method, "histogram, the default, or minmax");
  add("--max-error", "ERROR", calibration.max_error,
      "Leave layers in float until each output is within this of FP32's; replaces the default bound")
      ->check([](const std::string& text) {
        // To the library, 0 means the default bound.
        return std::strtod(text.c_str(), nullptr) > 0 ? "" : "it must be a positive number";
      });
}

void add_input_options(CLI::App& command, Arguments& arguments) {
  add_repeated(
      command, "-i,--input", "[NAME=]FILE", [&](const Strings& flags) { arguments.inputs = flags; },
      "A .npy, .npz, .safetensors or ONNX .pb file, or a JPEG or PNG picture");
  command
      .add_option_function<std::uint64_t>(
          "--seed", [&](std::uint64_t seed) { arguments.seed = seed; }, "Makes random operators reproducible")
      ->type_name("N");
  command.add_option("--threads", arguments.threads, "CPU threads; by default all")->type_name("N");
}

void add_picture_options(CLI::App& command, Arguments& arguments) {
  PictureOptions& picture = arguments.picture;
  const auto add = [&](const std::string& name, const std::string& form, auto& value, auto parse,
                       const std::string& help) {
    command
        .add_option_function<std::string>(
            name, [&value, parse](const std::string& text) { value = parse(text); }, help)
        ->type_name(form)
        ->group("Pictures");
  };
  add("--resize", "HEIGHTxWIDTH", picture.size, parse_shape,
      "The size to scale to, where the model leaves it open");
  add("--crop", "SHARE", picture.crop, parse_number,
      "Keep the aspect ratio, and this share of the middle: 0.875");
  command
      .add_flag("--letterbox", picture.letterbox,
                "Keep the aspect ratio and the whole picture, between grey bars")
      ->group("Pictures")
      ->excludes("--crop");
  add("--scale", "FACTOR", picture.scale, parse_number,
      "Multiplies the values 0 to 255; by default 1/255 for floats");
  add("--mean", "R,G,B", picture.mean, parse_numbers, "Is then subtracted");
  add("--std", "R,G,B", picture.deviation, parse_numbers, "Then divides");
  command.add_flag("--imagenet", picture.imagenet, "ImageNet's usual crop, mean and deviation")
      ->group("Pictures");
}

CLI::App& add_command(CLI::App& app, Arguments& arguments, const std::string& name,
                      void (*run)(const Arguments&), const std::string& help) {
  return *app.add_subcommand(name, help)->callback([&arguments, run] { arguments.command = run; });
}

// A command that takes a model or an engine.
CLI::App& add_model_command(CLI::App& app, Arguments& arguments, const std::string& name,
                            void (*run)(const Arguments&), const std::string& help,
                            bool takes_several = false) {
  CLI::App& command = add_command(app, arguments, name, run, help);
  CLI::Option* files =
      command.add_option("MODEL", arguments.files, "An ONNX model or an engine")->required()->type_name("");
  if (!takes_several) files->expected(1)->allow_extra_args(false);
  add_build_options(command, arguments);
  add_calibration_options(command, arguments);
  add_picture_options(command, arguments);
  return command;
}

void add_commands(CLI::App& app, Arguments& arguments) {
  CLI::App& build =
      add_model_command(app, arguments, "build", build_command, "Compile a model into an engine file");
  build
      .add_option("-o,--output", arguments.output, "By default the model's name with .engine, in this folder")
      ->type_name("FILE");

  CLI::App& run = add_model_command(app, arguments, "run", run_command, "Run on inputs from files");
  add_input_options(run, arguments);
  run.add_option("-o,--output", arguments.output, "Write the outputs to a .npz, or the only one to a .npy")
      ->type_name("FILE");
  run.add_option("--top", arguments.top, "Print the best classes of each row")->type_name("N");
  run.add_option("--labels", arguments.labels, "Class names, one on each line")->type_name("FILE");
  run.add_option("--batch", arguments.batch,
                 "For a folder or several pictures: how many run at once; by default as it is tuned")
      ->type_name("N");
  run.add_flag("--json", arguments.json, "Print a line of JSON for each picture, or for the run");

  CLI::App& bench = add_model_command(app, arguments, "bench", bench_command,
                                      "Time one engine, or several side by side", true);
  add_input_options(bench, arguments);
  bench.footer(
      "Given a language model's folder, it times generation:\n"
      "  --prompt-tokens N           By default 128\n"
      "  --max-tokens N              By default 64\n"
      "  --batch N                   Requests at once");
  bench.add_flag("--profile", arguments.profile, "Also time each step");
  bench
      .add_option_function<int>(
          "--runs", [&](int runs) { arguments.runs = runs; }, "By default 50, or fewer if they are slow")
      ->type_name("N");
  bench
      .add_option_function<int>(
          "--warmup", [&](int runs) { arguments.warmup = runs; }, "By default 20, or fewer if they are slow")
      ->type_name("N");
  bench.add_option("--rate", arguments.rate, "Also run from host memory at this pace, as from a camera")
      ->type_name("PER_SECOND");
  bench.add_flag("--json", arguments.json, "Print JSON");

  CLI::App& inspect = add_model_command(app, arguments, "inspect", inspect_command,
                                        "Describe inputs, outputs, memory and steps");
  CLI::Option* json = inspect.add_flag("--json", arguments.json, "Print JSON");
  inspect
      .add_option_function<std::string>(
          "--html", [&](const std::string& file) { arguments.html = file; },
          "Time each step, and write a page with the fused graph and the memory plan")
      ->type_name("FILE")
      ->excludes(json);
  add_input_options(inspect, arguments);

  CLI::App& check = add_model_command(app, arguments, "check", check_command,
                                      "Compare with the reference, and name the first node that differs");
  add_input_options(check, arguments);
  check
      .add_option("--tolerance", arguments.tolerance,
                  "Relative; by default 1e-4, or 2e-2 in FP16 and TF32, and 0.1 in BF16 and 8 bits")
      ->type_name("ERROR");

  CLI::App& refit = add_command(app, arguments, "refit", refit_command,
                                "Give an engine new weights, without tuning it again");
  refit
      .add_option("FILES", arguments.files,
                  "The engine; and a model of the same graph, or weights by name in a .npz or .safetensors")
      ->required()
      ->expected(2)
      ->type_name("");
  refit.add_option("-o,--output", arguments.output, "The new engine; it may be the old one")
      ->required()
      ->type_name("FILE");
  add_operators_option(refit, arguments);

  CLI::App& cache =
      add_command(app, arguments, "cache", cache_command, "List or clear the cache of engines and kernels");
  cache.add_option("ACTION", arguments.action, "list or clear")->type_name("");

  // Only for the help: these have their own flags, and main hands them over.
  for (const PythonCommand& command : kPythonCommands) app.add_subcommand(command.name, command.help);
  app.add_subcommand("trtexec", "Build and time with the flags of TensorRT's trtexec");
}

void check_command_name(const CLI::App& app, const std::string& word) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  if (!word.starts_with('-') && std::ranges::count(names, word) == 0)
    fail(Code::bad_argument, "'{}' is not one of the commands {}", word, join(names));
}

void check_ranges(const Arguments& arguments) {
  const auto require = [](bool holds, const char* message) {
    if (!holds) fail(Code::bad_argument, "{}", message);
  };
  require(arguments.threads >= 0, "--threads cannot be negative");
  require(arguments.batch >= 0, "--batch cannot be negative");
  require(arguments.top >= 0, "--top cannot be negative");
  require(arguments.runs.value_or(1) > 0, "--runs must be at least 1");
  require(arguments.warmup.value_or(0) >= 0, "--warmup cannot be negative");
  require(arguments.tolerance >= 0, "--tolerance cannot be negative");
  require(arguments.rate >= 0, "--rate cannot be negative");
  require(arguments.options.effort >= 0 && arguments.options.effort <= 3, "--effort must be from 0 to 3");
  const std::string& method = arguments.options.calibration.method;
  require(method == "histogram" || method == "minmax", "--calibration-method is histogram or minmax");
  require(arguments.command != inspect_command || arguments.html || arguments.inputs.empty(),
          "--input is for the times of --html");
  require(arguments.command != run_command || arguments.output.empty() ||
              has_extension(arguments.output, {".npy", ".npz"}),
          "--output names a .npz or a .npy");
  require(std::ranges::count(arguments.picture.deviation, 0) == 0, "--std cannot be 0");
  require(arguments.action == "list" || arguments.action == "clear",
          "the cache's actions are list and clear");
}

}  // namespace

std::optional<int> parse_arguments(int argc, char** argv, Arguments& arguments) {
  CLI::App app("Ingot compiles a trained network into an engine, and runs it on a GPU or a CPU.", "ingot");
  app.set_version_flag("--version", "ingot " + version());
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(38);
  add_commands(app, arguments);
  try {
    if (argc > 1) check_command_name(app, argv[1]);
    app.parse(argc, argv);
    check_ranges(arguments);
    // A build would refuse these too, but as a failure, and only once it has read the model.
    check_options(arguments.options);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const std::runtime_error& error) {
    const auto commands = app.get_subcommands();
    fmt::print(stderr, "ingot: {}; see `ingot {}--help`\n", error.what(),
               commands.empty() ? "" : commands.front()->get_name() + " ");
    return kWrongCall;
  }
  if (arguments.command != nullptr) return std::nullopt;
  fmt::print(stderr, "{}", app.help());
  return kWrongCall;
}

}  // namespace ingot::cli
