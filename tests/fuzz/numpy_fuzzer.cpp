// .npy, .npz and .safetensors files. What is read must survive being written and read again.
#include "files/numpy.h"
#include "files/safetensors.h"
#include "fuzz/fuzzing.h"

namespace ingot::fuzz {

void try_input(std::string_view bytes) {
  cli::NamedTensors arrays;
  accepts([&] { arrays = cli::read_npz(bytes); });
  if (cli::is_safetensors(bytes)) accepts([&] { arrays = cli::read_safetensors(bytes); });
  accepts([&] { arrays.emplace_back("", cli::read_npy(bytes)); });
  for (const auto& [name, array] : arrays) {
    const std::string written = cli::write_npy(array);
    expect(cli::write_npy(cli::read_npy(written)) == written, "an array changed on its way through a file");
  }
}

}  // namespace ingot::fuzz
