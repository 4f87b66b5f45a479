// Names what a picture shows, with an ImageNet classifier such as export_resnet18.py writes.
//
//   classify MODEL LABELS PICTURE
#include <stb/stb_image.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <numeric>

#include "ingot/ingot.h"

namespace {

std::vector<std::string> read_lines(const char* path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

void classify(const char* model, const std::vector<std::string>& labels, const ingot::TensorView& picture) {
  // The engine takes the decoder's bytes as they are. It is built the first time, and then comes from the
  // cache.
  ingot::Options options;
  options.input_formats["image"] = "uint8:nhwc:scale1/255:mean0.485,0.456,0.406:std0.229,0.224,0.225";
  const ingot::Engine engine = ingot::load(model, options);

  const ingot::Tensor scores = engine.create_context().run({{"image", picture}}).at("scores");
  std::vector<int> order(scores.count());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](int a, int b) { return scores.as<float>()[a] > scores.as<float>()[b]; });
  for (int rank = 0; rank < 3; ++rank) std::cout << labels.at(order.at(rank)) << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: classify MODEL LABELS PICTURE\n";
    return 2;
  }
  int width = 0;
  int height = 0;
  const std::shared_ptr<stbi_uc> pixels(stbi_load(argv[3], &width, &height, nullptr, 3), stbi_image_free);
  if (!pixels) {
    std::cerr << "cannot read the picture " << argv[3] << '\n';
    return 1;
  }
  try {
    classify(argv[1], read_lines(argv[2]), {pixels.get(), ingot::DType::u8, {1, height, width, 3}});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
