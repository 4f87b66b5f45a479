#include <algorithm>
#include <cstring>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/outputs.h"
#include "cli/results.h"
#include "cli/terminal.h"
#include "files/folder.h"
#include "files/naming.h"
#include "files/numpy.h"
#include "ingot/files.h"

namespace ingot::cli {
namespace {

// In the model's order, with each element of a sequence.
NamedTensors run_once(const Engine& engine, Context& context, const Inputs& inputs) {
  const std::map<std::string, Tensor> tensors = context.run(views_of(inputs));
  NamedTensors outputs;
  const auto add = [&](const std::string& name) {
    const auto found = tensors.find(name);
    if (found != tensors.end()) outputs.emplace_back(*found);
    return found != tensors.end();
  };
  for (const TensorInfo& info : engine.outputs()) {
    add(info.name);
    for (std::size_t i = 0; info.is_sequence && add(element_name(info.name, i));) ++i;
  }
  return outputs;
}

// None, unless the model has one input and is given only pictures and folders.
Paths pictures_to_run(const Engine& engine, const Arguments& arguments) {
  Paths pictures;
  for (const std::string& flag : arguments.inputs) {
    const std::filesystem::path path = path_of_input(flag);
    std::error_code missing;
    const bool is_folder = is_directory(path, missing);
    if (engine.inputs().size() != 1 ||
        (flag != path && flag != engine.inputs()[0].name + "=" + path.string()))
      return {};
    if (!is_folder && !is_named_as_picture(path)) return {};
    const Paths files = is_folder ? visible_files_under(path) : Paths{path};
    const auto others = std::ssize(files) - std::ranges::count_if(files, is_named_as_picture);
    if (others == std::ssize(files))
      fail(Code::bad_argument, "the folder '{}' holds no JPEG or PNG picture", path.string());
    if (others > 0)
      fmt::print(stderr, "note: {} of the files in '{}' are not JPEG or PNG, and are left out\n", others,
                 printable(path.string()));
    std::ranges::copy_if(files, std::back_inserter(pictures), is_named_as_picture);
  }
  return pictures;
}

// Runs pictures in batches, and hands on each one's own rows of the outputs.
class PictureBatches {
 public:
  PictureBatches(const Engine& engine, const Arguments& arguments, std::function<void(Result)> take)
      : engine_(engine),
        input_(engine.inputs().front()),
        context_(engine.create_context(arguments.threads)),
        take_(std::move(take)) {
    if (input_.shape.size() != 4) return;
    const auto follows_batch = [&](const TensorInfo& output) {
      return !output.axes.empty() && output.axes[0] == input_.axes[0];
    };
    const bool has_rows = std::ranges::all_of(engine.outputs(), follows_batch);
    size_ = input_.shape[0] >= 0  ? input_.shape[0]
            : !has_rows           ? 1
            : arguments.batch > 0 ? arguments.batch
                                  : input_.typical_shape[0];
    size_ = std::max<std::int64_t>(size_, 1);
    if (size_ > 1 && !has_rows)
      fail(Code::bad_shape,
           "the model takes {} pictures at once, but its outputs do not have a row for each; give it a .npy",
           size_);
    if (arguments.batch > 0 && arguments.batch != size_)
      fmt::print(stderr, "note: this model runs pictures in batches of {}\n", size_);
  }

  void add(std::string file, Picture picture) {
    if (!pending_.empty() && pending_.front().second.tensor.shape != picture.tensor.shape) run();
    pending_.emplace_back(std::move(file), std::move(picture));
    if (std::ssize(pending_) == size_) run();
  }

  void run() {
    if (pending_.empty()) return;
    const std::int64_t rows = input_.shape[0] >= 0 ? size_ : std::ssize(pending_);
    const Tensor batch = stacked(rows);
    const std::string advice = fmt::format("'{}' became {}; give another size with --resize",
                                           pending_.front().first, bracketed(batch.shape));
    const NamedTensors outputs =
        advising_on_sizes(advice, [&] { return run_once(engine_, context_, {{input_.name, batch}}); });
    for (std::size_t row = 0; row < pending_.size(); ++row) {
      Result result = {pending_[row].first, pending_[row].second.placement, outputs};
      for (auto& [name, tensor] : result.outputs) {
        if (rows == 1) break;
        tensor.shape[0] = 1;
        tensor.data = tensor.as<char>() + row * tensor.bytes();
      }
      take_(std::move(result));
    }
    pending_.clear();
  }

 private:
  // A fixed batch is filled up with its last picture.
  Tensor stacked(std::int64_t rows) const {
    const Tensor& first = pending_.front().second.tensor;
    if (rows == 1) return first;
    Shape shape = first.shape;
    shape[0] = rows;
    Tensor batch = Tensor::allocate(first.dtype, shape);
    for (std::int64_t row = 0; row < rows; ++row) {
      const Tensor& picture = pending_[std::min(row, std::ssize(pending_) - 1)].second.tensor;
      std::memcpy(batch.as<char>() + row * first.bytes(), picture.data, first.bytes());
    }
    return batch;
  }

  const Engine& engine_;
  const TensorInfo& input_;
  Context context_;
  std::function<void(Result)> take_;
  std::int64_t size_ = 1;
  std::vector<std::pair<std::string, Picture>> pending_;
};

// With several pictures, the results are printed as they come, and saved as "<picture>/<output>".
NamedTensors run_pictures(const Engine& engine, const Paths& pictures, const Arguments& arguments,
                          const ResultPrinter& printer) {
  const PictureReader reader(engine, arguments);
  ProgressLine progress;
  NamedTensors saved;
  PictureBatches batches(engine, arguments, [&](Result result) {
    for (const auto& [name, tensor] : arguments.output.empty() ? NamedTensors() : result.outputs)
      saved.emplace_back(pictures.size() == 1 ? name : result.file + "/" + name, tensor);
    if (pictures.size() == 1 && !arguments.json) result.file.clear();
    progress.show("");
    printer.print(std::move(result));
  });
  for (std::size_t done = 0; done < pictures.size(); ++done) {
    if (pictures.size() > 1) progress.show(fmt::format("picture {}/{}", done + 1, pictures.size()));
    const Bytes file = read_bytes(pictures[done]);
    batches.add(pictures[done], naming_file(pictures[done], [&] {
                  return reader.read(engine.inputs().front(), text_of(file));
                }));
  }
  batches.run();
  return saved;
}

}  // namespace

void run_command(const Arguments& arguments) {
  const ResultPrinter printer(arguments);
  std::optional<OutputFile> file;
  if (!arguments.output.empty()) {
    check_output(arguments.output, arguments);
    file.emplace(arguments.output);
  }

  const Engine engine = load_engine(arguments.files.front(), arguments);
  const Paths pictures = pictures_to_run(engine, arguments);
  const bool to_npy = has_extension(arguments.output, {".npy"});
  if (to_npy && engine.outputs().size() != 1) {
    fail(Code::bad_argument, "the model has {} outputs, and a .npy holds one; write to a .npz",
         engine.outputs().size());
  }
  if (to_npy && pictures.size() > 1)
    fail(Code::bad_argument, "a .npy holds the result of one picture; write to a .npz");

  NamedTensors outputs;
  if (pictures.empty()) {
    Context context = engine.create_context(arguments.threads);
    outputs = run_once(engine, context, read_inputs(engine, arguments));
  } else {
    outputs = run_pictures(engine, pictures, arguments, printer);
  }
  if (file) {
    const std::string bytes =
        to_npy && !outputs.empty() ? write_npy(outputs.front().second) : write_npz(outputs);
    file->write({bytes.data(), bytes.size()});
    file->commit();
  }
  if (pictures.empty()) printer.print({.outputs = outputs});
}

}  // namespace ingot::cli
