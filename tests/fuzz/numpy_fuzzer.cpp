// .npy and .npz files. What is read must survive being written and read again.
#include "files/numpy.h"
#include "fuzz/fuzzing.h"

namespace ingot::fuzz {

void try_input(std::string_view input) {
  const auto bytes = std::as_bytes(std::span(input));
  cli::NamedArrays arrays;
  accepts([&] { arrays = cli::read_npz(bytes); });
  accepts([&] { arrays.emplace_back("", cli::read_npy(bytes)); });
  for (const auto& [name, array] : arrays) {
    const std::vector<std::byte> written = cli::write_npy(array);
    expect(cli::write_npy(cli::read_npy(written)) == written, "an array changed on its way through a file");
  }
}

}  // namespace ingot::fuzz
