// Runs an engine on zeros with libingot_runtime, which holds no compiler.
//
//   deploy ENGINE [DEVICE]
#include <cstring>
#include <iostream>

#include "ingot/engine.h"
#include "ingot/error.h"

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: deploy ENGINE [DEVICE]\n";
    return 2;
  }
  try {
    ingot::Options options;
    if (argc > 2) options.device = argv[2];
    const ingot::Engine engine = ingot::load(argv[1], options);

    std::vector<ingot::Tensor> memory;
    std::map<std::string, ingot::TensorView> inputs;
    for (const ingot::TensorInfo& input : engine.inputs()) {
      const ingot::Tensor& zeros =
          memory.emplace_back(ingot::Tensor::allocate(input.dtype, input.typical_shape));
      std::memset(zeros.data, 0, zeros.bytes());
      inputs[input.name] = zeros;
    }

    for (const auto& [name, output] : engine.create_context().run(inputs)) {
      std::cout << name << ": " << output.count() << " elements on " << engine.device();
      if (output.dtype == ingot::DType::f32 && output.count() > 0)
        std::cout << ", from " << *output.as<float>();
      std::cout << '\n';
    }
  } catch (const ingot::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
