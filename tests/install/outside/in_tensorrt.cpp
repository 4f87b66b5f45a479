// Prints the name of an engine's first tensor.
#include <NvInfer.h>

#include <fstream>
#include <iostream>
#include <iterator>

struct Logger : nvinfer1::ILogger {
  void log(Severity /*severity*/, const char* message) noexcept override { std::cerr << message << '\n'; }
};

int main(int /*argc*/, char** argv) {
  Logger logger;
  std::ifstream file(argv[1], std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  const std::unique_ptr<nvinfer1::IRuntime> runtime(nvinfer1::createInferRuntime(logger));
  const std::unique_ptr<nvinfer1::ICudaEngine> engine(
      runtime->deserializeCudaEngine(bytes.data(), bytes.size()));
  if (!engine) return 1;
  std::cout << engine->getIOTensorName(0) << '\n';
}
