#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "convert.h"

namespace ingot::python {
namespace {

GeneratorModel to_generator_model(const nb::dict& model) {
  return {.decoder = from_str(model["decoder"]),
          .encoder = from_str(model["encoder"]),
          .first_decoder = from_str(model["first_decoder"]),
          .context_length = nb::cast<std::int64_t>(model["context_length"]),
          .max_batch = nb::cast<std::int64_t>(model["max_batch"]),
          .prompt_chunk = nb::cast<std::int64_t>(model["prompt_chunk"]),
          .threads = nb::cast<int>(model["threads"])};
}

GenerationSettings to_settings(const nb::dict& settings) {
  return {.max_tokens = nb::cast<std::int64_t>(settings["max_tokens"]),
          .temperature = nb::cast<double>(settings["temperature"]),
          .top_k = nb::cast<std::int64_t>(settings["top_k"]),
          .top_p = nb::cast<double>(settings["top_p"]),
          .repetition_penalty = nb::cast<double>(settings["repetition_penalty"]),
          .seed = nb::cast<std::optional<std::uint64_t>>(settings["seed"]),
          .stop_tokens = nb::cast<Tokens>(settings["stop_tokens"]),
          .choices = nb::cast<std::vector<Tokens>>(settings["choices"]),
          .suppressed = nb::cast<Tokens>(settings["suppressed"]),
          .suppressed_at_first = nb::cast<Tokens>(settings["suppressed_at_first"])};
}

Generation start_generation(const Generator& generator, Tokens prompt, const nb::list& encoder_inputs,
                            const nb::dict& settings) {
  GenerationRequest request{.prompt = std::move(prompt), .settings = to_settings(settings)};
  const Views given(encoder_inputs, "the host");
  for (const auto& [name, view] : given.by_name) {
    const Tensor& copy = request.encoder_inputs[name] = Tensor::allocate(view.dtype, view.shape);
    std::copy_n(view.as<std::byte>(), view.bytes(), copy.as<std::byte>());
  }
  return generator.start(std::move(request));
}

}  // namespace

void add_generator(nb::module_& module) {
  nb::class_<Generation>(module, "Generation")
      .def("next", [](Generation& generation) { return without_gil([&] { return generation.next(); }); })
      .def("cancel", &Generation::cancel)
      .def("finish", [](const Generation& generation) { return static_cast<int>(generation.finish()); })
      .def("reused_tokens", &Generation::reused_tokens);

  nb::class_<Generator>(module, "Generator")
      .def("__init__",
           [](Generator* self, const nb::dict& files, const nb::dict& settings) {
             const GeneratorModel model = to_generator_model(files);
             const Options options = to_options(settings);
             without_gil([&] { new (self) Generator(model, options); });
           })
      .def("start", &start_generation)
      .def("decoder", [](const Generator& generator) { return generator.decoder(); })
      .def("encoder", [](const Generator& generator) {
        return generator.encoder() != nullptr ? std::optional(*generator.encoder()) : std::nullopt;
      });
}

}  // namespace ingot::python
