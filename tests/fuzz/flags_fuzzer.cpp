// Shapes and other values of flags, in Ingot's notation and in trtexec's. Each line is one flag. Those that
// are read go on into a build.
#include "cli/flags.h"
#include "fuzz/fuzzing.h"
#include "ingot/build.h"
#include "notation/notation.h"
#include "runtime/byte_size.h"

namespace ingot::fuzz {
namespace {

void try_build(const std::function<void(Options&)>& read_flags) {
  accepts([&] {
    Options options = on_cpu();
    read_flags(options);
    build(small_model(), options).info();
  });
}

Profile trtexec_profile(const std::string& text) {
  Profile profile;
  for (const auto& [name, shape] : notation::parse_shapes(text)) {
    notation::matches(name, "x");
    profile[name] = notation::complete_range(nullptr, &shape, nullptr);
  }
  return profile;
}

}  // namespace

void try_input(std::string_view input) {
  const std::string text(input);
  const std::vector<std::string> flags = notation::split(text, '\n');
  accepts([&] { cli::parse_shape(text); });
  accepts([&] { cli::parse_numbers(text); });
  accepts([&] { cli::parse_metadata(flags); });
  accepts([&] { runtime::parse_byte_size(text, 1 << 30); });
  try_build([&](Options& options) { options.profiles = cli::parse_profiles(flags); });
  try_build([&](Options& options) { options.profiles = {trtexec_profile(text)}; });
  try_build([&](Options& options) { options.input_formats = cli::parse_pairs(flags); });
}

}  // namespace ingot::fuzz
