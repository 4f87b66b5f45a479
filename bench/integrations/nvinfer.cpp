// The cost of TensorRT's interface: each model is built and run through it, and through Ingot's own.
//
//   ninja -C build nvinfer_bench && build/bin/nvinfer_bench [--fp16] MODEL.onnx...
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>

#include "NvOnnxParser.h"
#include "ingot/ingot.h"

namespace {

using namespace nvinfer1;

struct Logger final : ILogger {
  void log(Severity severity, const char* message) noexcept override {
    if (severity <= Severity::kERROR) std::fprintf(stderr, "%s\n", message);
  }
};

// An engine's output is the one kind of device memory that needs no CUDA runtime.
ingot::Tensor zeros_on(const std::string& device, const ingot::TensorInfo& like) {
  ingot::Network copy;
  copy.add_output(copy.add_input("x", like.dtype, like.typical_shape), "y");
  ingot::Tensor zeros = ingot::Tensor::allocate(like.dtype, like.typical_shape);
  std::memset(zeros.data, 0, zeros.bytes());
  ingot::Context context = ingot::build(copy.to_onnx(), {.device = device}).create_context();
  context.bind("x", zeros);
  context.enqueue();
  return context.take_output("y");
}

std::unique_ptr<ICudaEngine> build_through_nvinfer(const char* model, bool is_fp16, Logger& logger) {
  const std::unique_ptr<IBuilder> builder(createInferBuilder(logger));
  const std::unique_ptr<INetworkDefinition> network(builder->createNetworkV2(0));
  const std::unique_ptr<IBuilderConfig> config(builder->createBuilderConfig());
  const std::unique_ptr<nvonnxparser::IParser> parser(nvonnxparser::createParser(*network, logger));
  config->clearFlag(BuilderFlag::kTF32);
  if (is_fp16) config->setFlag(BuilderFlag::kFP16);
  return std::unique_ptr<ICudaEngine>(
      parser->parseFromFile(model, 0) ? builder->buildEngineWithConfig(*network, *config) : nullptr);
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

bool compare(const char* model, bool is_fp16) {
  Logger logger;
  const ingot::Engine native = ingot::build(model, {.precision = is_fp16 ? "fp16" : ""});
  const std::unique_ptr<ICudaEngine> engine = build_through_nvinfer(model, is_fp16, logger);
  if (!engine) return false;
  ingot::Context context = native.create_context();
  const std::unique_ptr<IExecutionContext> execution(engine->createExecutionContext());
  std::map<std::string, ingot::Tensor> tensors;
  for (const auto* ports : {&native.inputs(), &native.outputs()}) {
    for (const ingot::TensorInfo& port : *ports) tensors[port.name] = zeros_on(native.device(), port);
  }
  for (const ingot::TensorInfo& input : native.inputs()) {
    Dims dims = {static_cast<int>(input.typical_shape.size()), {}};
    std::copy(input.typical_shape.begin(), input.typical_shape.end(), dims.d);
    execution->setInputShape(input.name.c_str(), dims);
  }

  // Both bind their addresses for each run, as most programs do.
  bool has_run = true;
  const std::function<void()> ways[] = {[&] {
                                          for (const auto& [name, tensor] : tensors)
                                            context.bind(name, tensor);
                                          context.enqueue();
                                        },
                                        [&] {
                                          for (const auto& [name, tensor] : tensors)
                                            execution->setTensorAddress(name.c_str(), tensor.data);
                                          has_run = execution->enqueueV3(nullptr) && has_run;
                                        }};
  const int runs = native.device() == "cpu" ? 2 : 50;
  std::vector<double> milliseconds[2];
  for (int round = 0; round < 2 * 21; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int run = 0; run < runs; ++run) ways[round % 2]();
    context.synchronize();
    milliseconds[round % 2].push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count() / runs);
  }
  const double own = median(milliseconds[0]);
  const double through = median(milliseconds[1]);
  std::printf("%s on %s: native %.4f ms, nvinfer1 %.4f ms, ratio %.3f\n", model, native.device().c_str(), own,
              through, through / own);
  return has_run;
}

}  // namespace

int main(int count, char** arguments) {
  const bool is_fp16 = count > 1 && std::strcmp(arguments[1], "--fp16") == 0;
  try {
    for (int i = is_fp16 ? 2 : 1; i < count; ++i) {
      if (!compare(arguments[i], is_fp16)) return 1;
    }
  } catch (const ingot::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
  return 0;
}
