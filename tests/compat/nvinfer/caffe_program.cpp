// A program of TensorRT 7, as on a Jetson: `caffe_program DEPLOY MODEL MEAN BATCH < pictures > scores`.
// It runs on the CPU, where addresses are on the host.
#include <cstdlib>
#include <iostream>

#include "NvCaffeParser.h"

using namespace nvinfer1;

struct Logger final : ILogger {
  void log(Severity severity, const char* message) override {
    if (severity <= Severity::kERROR) std::cerr << message << "\n";
  }
};

int main(int /*argc*/, char** argv) {
  setenv("INGOT_DEVICE", "cpu", 1);
  Logger logger;
  IBuilder* builder = createInferBuilder(logger);
  INetworkDefinition* network = builder->createNetwork();
  nvcaffeparser1::ICaffeParser* parser = nvcaffeparser1::createCaffeParser();
  const nvcaffeparser1::IBlobNameToTensor* blobs =
      parser->parse(argv[1], argv[2], *network, DataType::kFLOAT);
  nvcaffeparser1::IBinaryProtoBlob* mean = parser->parseBinaryProto(argv[3]);
  if (blobs == nullptr || mean == nullptr || blobs->find("nothing") != nullptr) return 1;
  network->markOutput(*blobs->find("prob"));
  const int batch = std::atoi(argv[4]);
  builder->setMaxBatchSize(batch);
  ICudaEngine* engine = builder->buildCudaEngine(*network);
  if (engine == nullptr) return 1;

  const DimsNCHW picture = mean->getDimensions();
  const std::size_t size = static_cast<std::size_t>(picture.c()) * picture.h() * picture.w();
  std::vector<float> pictures(batch * size);
  std::cin.read(reinterpret_cast<char*>(pictures.data()), pictures.size() * sizeof(float));
  for (std::size_t i = 0; i < pictures.size(); ++i)
    pictures[i] -= static_cast<const float*>(mean->getData())[i % size];
  std::vector<float> scores(static_cast<std::size_t>(batch) * engine->getBindingDimensions(1).d[0]);
  void* bindings[2] = {};
  bindings[engine->getBindingIndex("data")] = pictures.data();
  bindings[engine->getBindingIndex("prob")] = scores.data();
  IExecutionContext* context = engine->createExecutionContext();
  const bool has_run = context->execute(batch, bindings);
  std::cout.write(reinterpret_cast<const char*>(scores.data()), scores.size() * sizeof(float));

  context->destroy();
  engine->destroy();
  mean->destroy();
  parser->destroy();
  network->destroy();
  builder->destroy();
  nvcaffeparser1::shutdownProtobufLibrary();
  return has_run ? 0 : 1;
}
