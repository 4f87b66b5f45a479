// TensorRT's C++ interface on the CPU, where addresses are on the host. It is compiled for each generation.
// What does not depend on the language, such as each layer's arithmetic, is tested from Python.
#include <gtest/gtest.h>

#include <cstdlib>
#include <numeric>

#include "NvOnnxParser.h"
#include "plugins.h"

namespace plugins {
REGISTER_TENSORRT_PLUGIN(SumCreator);
REGISTER_TENSORRT_PLUGIN(RoundCreator);
REGISTER_TENSORRT_PLUGIN(TimesCreator);
REGISTER_TENSORRT_PLUGIN(TwiceCreator);
REGISTER_TENSORRT_PLUGIN(PlusCreator);
}  // namespace plugins

namespace {

using namespace nvinfer1;
using Floats = std::vector<float>;
using Sizes = std::vector<std::int64_t>;
template <class T>
using Owned = std::unique_ptr<T>;

static_assert(sizeof(Dims().d[0]) == (NV_TENSORRT_MAJOR >= 10 ? 8 : 4));

Sizes sizes(const Dims& dims) { return {dims.d, dims.d + dims.nbDims}; }
Weights weights(const Floats& values) {
  return {DataType::kFLOAT, values.data(), static_cast<std::int64_t>(values.size())};
}

struct Logger final : ILogger {
  void log(Severity severity, const char* message) NOEXCEPT override {
    if (severity <= Severity::kERROR) errors += message;
  }
  std::string errors;
};

struct Nvinfer : testing::Test {
  static void SetUpTestSuite() { setenv("INGOT_DEVICE", "cpu", 1); }
  void TearDown() override { EXPECT_EQ(logger.errors, ""); }

  void expect_error(const char* words) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, words, std::exchange(logger.errors, ""));
  }

  ITensor& dynamic_input() {
    IOptimizationProfile* profile = builder->createOptimizationProfile();
    profile->setDimensions("x", OptProfileSelector::kMIN, Dims2(1, 2));
    profile->setDimensions("x", OptProfileSelector::kOPT, Dims2(2, 2));
    profile->setDimensions("x", OptProfileSelector::kMAX, Dims2(8, 2));
    config->addOptimizationProfile(profile);
    return *network->addInput("x", DataType::kFLOAT, Dims2(-1, 2));
  }

  // Through its bytes, as another process would get it.
  void build(ILayer* last) {
    last->getOutput(0)->setName("y");
    network->markOutput(*last->getOutput(0));
    const Owned<IHostMemory> plan(builder->buildSerializedNetwork(*network, *config));
    ASSERT_NE(plan, nullptr) << logger.errors;
    network.reset();
    engine.reset(runtime->deserializeCudaEngine(plan->data(), plan->size(), nullptr));
    context.reset(engine->createExecutionContext());
  }

  Floats run(Floats x) {
    EXPECT_TRUE(context->setInputShape("x", Dims2(static_cast<int>(x.size()) / 2, 2)));
    Floats y(plugins::volume(context->getTensorShape("y")));
    context->setTensorAddress("x", x.data());
    context->setTensorAddress("y", y.data());
    return context->enqueueV3(nullptr) ? y : Floats();
  }

  ILayer* dense_layer() {
    IConstantLayer* matrix = network->addConstant(Dims2(2, 2), weights(kMatrix));
    matrix->setName("matrix");
    ILayer* product = network->addMatrixMultiply(dynamic_input(), MatrixOperation::kNONE,
                                                 *matrix->getOutput(0), MatrixOperation::kTRANSPOSE);
    product->setName("product");
    return network->addActivation(*product->getOutput(0), ActivationType::kRELU);
  }

  const Floats kMatrix = {1, 2, -3, 4};
  Logger logger;
  Owned<IBuilder> builder{createInferBuilder(logger)};
  Owned<INetworkDefinition> network{
      builder->createNetworkV2(1U << static_cast<int>(NetworkDefinitionCreationFlag::kEXPLICIT_BATCH))};
  Owned<IBuilderConfig> config{builder->createBuilderConfig()};
  Owned<IRuntime> runtime{createInferRuntime(logger)};
  Owned<ICudaEngine> engine;
  Owned<IExecutionContext> context;
};

TEST_F(Nvinfer, NamedTensorsAndBindingsAgree) {
  config->setTacticSources(1U << static_cast<int>(TacticSource::kCUBLAS));
  config->setMaxWorkspaceSize(1 << 20);
  build(dense_layer());
  EXPECT_EQ(engine->getTensorIOMode("y"), TensorIOMode::kOUTPUT);
  EXPECT_EQ(sizes(engine->getBindingDimensions(engine->getBindingIndex("y"))), (Sizes{-1, 2}));
  EXPECT_EQ(sizes(engine->getProfileShape("x", 0, OptProfileSelector::kMAX)), (Sizes{8, 2}));
  EXPECT_EQ(engine->getBindingIndex("z"), -1);
  EXPECT_FALSE(context->allInputDimensionsSpecified());
  EXPECT_EQ(run({1, 1, 1, 0}), (Floats{3, 1, 1, 0}));

  Floats x = {0, 1};
  Floats y(2);
  void* bindings[] = {x.data(), y.data()};
  EXPECT_TRUE(context->setBindingDimensions(0, Dims2(1, 2)));
  EXPECT_TRUE(context->enqueueV2(bindings, nullptr, nullptr));
  EXPECT_EQ(y, (Floats{2, 4}));
  EXPECT_FALSE(context->setInputShape("x", Dims2(1, 3)));
  expect_error("is -1x2, and cannot be 1x3");
}

TEST_F(Nvinfer, FlagZeroIsAnImplicitBatchBeforeGenerationTen) {
  network.reset(builder->createNetwork());
  ASSERT_EQ(network->hasImplicitBatchDimension(), NV_TENSORRT_MAJOR < 10);
  if (NV_TENSORRT_MAJOR >= 10) return;
  const Floats kernel(4, 1);
  IConvolutionLayer* conv = network->addConvolution(*network->addInput("x", DataType::kFLOAT, Dims3(1, 4, 4)),
                                                    1, DimsHW(2, 2), weights(kernel), {});
  EXPECT_EQ(sizes(conv->getOutput(0)->getDimensions()), (Sizes{1, 3, 3}));
  conv->setStride(DimsHW(2, 2));
  EXPECT_EQ(sizes(conv->getOutput(0)->getDimensions()), (Sizes{1, 2, 2}));
  plugins::Times half;
  half.state.factor = 0.5F;
  ITensor* sums = network->addFullyConnected(*conv->getOutput(0), 1, weights(kernel), {})->getOutput(0);
  network->markOutput(*network->addPluginV2(&sums, 1, half)->getOutput(0));
  builder->setMaxBatchSize(3);
  engine.reset(builder->buildCudaEngine(*network));
  ASSERT_NE(engine, nullptr) << logger.errors;
  context.reset(engine->createExecutionContext());

  Floats x(32);
  std::iota(x.begin(), x.end(), 0.0F);
  Floats y(2);
  void* bindings[] = {x.data(), y.data()};
  EXPECT_EQ(sizes(engine->getBindingDimensions(1)), (Sizes{1, 1, 1}));
  EXPECT_TRUE(context->execute(2, bindings));
  EXPECT_EQ(y, (Floats{60, 188}));
  EXPECT_FALSE(context->execute(4, bindings));
  expect_error("built for at most 3");
}

TEST_F(Nvinfer, AShapeBeyondTheProfileIsRefused) {
  build(dense_layer());
  EXPECT_TRUE(context->setInputShape("x", Dims2(8, 2)));
  EXPECT_FALSE(context->setBindingDimensions(0, Dims2(9, 2)));
  expect_error("profile 0 takes 1x2 to 8x2");
}

TEST_F(Nvinfer, ARefusedEditFailsTheBuild) {
  ILayer* layer = dense_layer();
  network->markOutput(*layer->getOutput(0));
  EXPECT_FALSE(layer->setInput(40, *network->getInput(0)));
  EXPECT_EQ(builder->buildSerializedNetwork(*network, *config), nullptr);
  expect_error("lacks a change that was refused");
}

TEST_F(Nvinfer, SettingsReadBackAsTheyWereSet) {
  ITensor* x = &dynamic_input();
  IEinsumLayer* einsum = network->addEinsum(&x, 1, "ij->ij");
  EXPECT_TRUE(einsum->setEquation("ij->ji"));
  EXPECT_STREQ(einsum->getEquation(), "ij->ji");
  EXPECT_EQ(sizes(einsum->getOutput(0)->getDimensions()), (Sizes{2, -1}));
  config->setDeviceType(einsum, DeviceType::kDLA);
  EXPECT_EQ(config->getDeviceType(einsum), DeviceType::kDLA);
  config->resetDeviceType(einsum);
  config->setQuantizationFlag(QuantizationFlag::kCALIBRATE_BEFORE_FUSION);
  EXPECT_TRUE(config->getQuantizationFlag(QuantizationFlag::kCALIBRATE_BEFORE_FUSION));
  build(einsum);
  EXPECT_EQ(run({1, 2, 3, 4}), (Floats{1, 3, 2, 4}));
}

TEST_F(Nvinfer, TheParserKnowsItsOperators) {
  const Owned<nvonnxparser::IParser> parser(nvonnxparser::createParser(*network, logger));
  EXPECT_TRUE(parser->supportsOperator("Conv"));
  EXPECT_FALSE(parser->supportsOperator("Frobnicate"));
}

TEST_F(Nvinfer, ShapesAreInt32BeforeGenerationTen) {
  build(network->addShape(dynamic_input()));
  EXPECT_EQ(engine->getTensorDataType("y"), NV_TENSORRT_MAJOR < 10 ? DataType::kINT32 : DataType::kINT64);
}

TEST_F(Nvinfer, PluginsOfEachKindRunFromTheirSavedState) {
  const float factor = 3;
  const PluginField field("factor", &factor, PluginFieldType::kFLOAT32, 1);
  const PluginFieldCollection fields = {1, &field};
  ITensor* x = network->addCast(dynamic_input(), DataType::kHALF)->getOutput(0);
  for (const char* type : {"Times", "Twice"}) {
    IPluginV2* plugin = getPluginRegistry()->getPluginCreator(type, "1")->createPlugin("", &fields);
    x = network->addPluginV2(&x, 1, *plugin)->getOutput(0);
    plugin->destroy();
  }
  plugins::Plus plus(0.5F, TensorRTPhase::kBUILD);
  build(network->addPluginV3(&x, 1, nullptr, 0, plus));
  EXPECT_EQ(run({1, 2}), (Floats{3.5, 6.5, 9.5, 18.5}));
  EXPECT_EQ(run(Floats(16, 1)).back(), 9.5);
}

TEST_F(Nvinfer, APluginGetsTheValuesOfItsShapeInputs) {
  const int sizes[] = {1, 3};
  ITensor* x = &dynamic_input();
  ITensor* shape = network->addConstant(Dims{1, {2}}, {DataType::kINT32, sizes, 2})->getOutput(0);
  plugins::Plus plus(0.5F, TensorRTPhase::kBUILD);
  build(network->addPluginV3(&x, 1, &shape, 1, plus));
  EXPECT_EQ(run({1, 2, 3, 4}), (Floats{1.5, 2.5, 3.5}));
}

TEST_F(Nvinfer, APlainPluginV2GetsItsFormatAndWorkspace) {
  plugins::Sum sum;
  sum.state.factor = 10;
  ITensor* x = network->addCast(dynamic_input(), DataType::kHALF)->getOutput(0);
  build(network->addPluginV2(&x, 1, sum));
  EXPECT_EQ(sizes(engine->getTensorShape("y")), (Sizes{-1, 1}));
  EXPECT_EQ(run({1, 2}), (Floats{30}));
  EXPECT_EQ(run({1, 2, 3, 4, 5, 6}), (Floats{30, 70, 110}));
}

TEST_F(Nvinfer, APluginV2ExtChoosesItsOutputsType) {
  plugins::Round round;
  round.state.factor = 10;
  ITensor* x = &dynamic_input();
  ITensor* rounded = network->addPluginV2(&x, 1, round)->getOutput(0);
  EXPECT_EQ(rounded->getType(), DataType::kINT32);
  build(network->addCast(*rounded, DataType::kFLOAT));
  EXPECT_EQ(run({0.12F, -0.27F, 3, 4}), (Floats{1, -3, 30, 40}));
}

TEST_F(Nvinfer, APluginsFailureIsReported) {
  plugins::Times negative;
  negative.state.factor = -1;
  ITensor* x = &dynamic_input();
  build(network->addPluginV2(&x, 1, negative));
  EXPECT_EQ(run({1, 2}), Floats());
  expect_error("'Times': enqueue returned 5");
}

TEST_F(Nvinfer, AnOutputAllocatorGetsSizesThatDependOnData) {
  struct Allocator final : IOutputAllocator {
    void* reallocateOutput(const char*, void*, std::uint64_t size, std::uint64_t) NOEXCEPT override {
      memory.resize(size / 4);
      return memory.data();
    }
    void notifyShape(const char*, const Dims& dims) NOEXCEPT override { shape = sizes(dims); }
    std::vector<int> memory;
    Sizes shape;
  } allocator;
  build(network->addNonZero(dynamic_input()));
  context->setOutputAllocator("y", &allocator);
  context->setInputShape("x", Dims2(2, 2));
  EXPECT_EQ(sizes(context->getTensorShape("y")), (Sizes{2, -1}));
  for (Floats x : {Floats{0, 0, 0, 1}, Floats{1, 0, 1, 1}}) {
    context->setTensorAddress("x", x.data());
    EXPECT_TRUE(context->enqueueV3(nullptr));
  }
  EXPECT_EQ(allocator.shape, (Sizes{2, 3}));
  EXPECT_EQ(allocator.memory, (std::vector{0, 1, 1, 0, 0, 1}));
}

TEST_F(Nvinfer, MemoryComesFromTheProgramWhereItSaysSo) {
  struct Allocator final : IGpuAllocator {
    void* allocate(std::uint64_t size, std::uint64_t, AllocatorFlags) NOEXCEPT override {
      ++made;
      return std::aligned_alloc(256, (size + 255) / 256 * 256);
    }
    bool deallocate(void* memory) NOEXCEPT override {
      ++freed;
      std::free(memory);
      return true;
    }
    int made = 0;
    int freed = 0;
  } allocator;
  runtime->setGpuAllocator(&allocator);
  ITensor* x = dense_layer()->getOutput(0);
  build(network->addMatrixMultiply(*x, MatrixOperation::kTRANSPOSE, *x, MatrixOperation::kNONE));
  EXPECT_EQ(run({1, 1}), (Floats{9, 3, 3, 1}));
  EXPECT_GT(allocator.made, 0);

  alignas(256) float memory[1024] = {};
  ASSERT_LE(engine->getDeviceMemorySize(), sizeof memory);
  context.reset(engine->createExecutionContextWithoutDeviceMemory());
  context->setDeviceMemory(memory);
  EXPECT_EQ(run({0, 1}), (Floats{4, 8, 8, 16}));
  EXPECT_GT(std::count(memory, memory + 1024, 4.0F), 0);
  runtime.reset();
  engine.reset();
  context.reset();
  EXPECT_EQ(allocator.freed, allocator.made);
}

TEST_F(Nvinfer, ObjectsMayBeFreedInAnyOrder) {
  struct Recorder final : IErrorRecorder {
    int getNbErrors() const NOEXCEPT override { return count; }
    ErrorCode getErrorCode(int) const NOEXCEPT override { return code; }
    ErrorDesc getErrorDesc(int) const NOEXCEPT override { return ""; }
    bool hasOverflowed() const NOEXCEPT override { return false; }
    void clear() NOEXCEPT override {}
    bool reportError(ErrorCode given, ErrorDesc) NOEXCEPT override {
      code = given;
      return ++count > 0;
    }
    RefCount incRefCount() NOEXCEPT override { return 1; }
    RefCount decRefCount() NOEXCEPT override { return 1; }
    int count = 0;
    ErrorCode code = ErrorCode::kSUCCESS;
  } recorder;
  runtime->setErrorRecorder(&recorder);
  build(dense_layer());
  EXPECT_EQ(&context->getEngine(), engine.get());
  context->setTensorAddress("z", nullptr);
  EXPECT_EQ(recorder.code, ErrorCode::kINVALID_ARGUMENT);

  builder.release()->destroy();
  runtime.release()->destroy();
  engine.release()->destroy();
  context->setTensorAddress("z", nullptr);
  EXPECT_EQ(recorder.count, 1);
  expect_error("no tensor named 'z'");
  EXPECT_EQ(context->getEngine().getNbIOTensors(), 2);
  EXPECT_EQ(run({1, 1}), (Floats{3, 1}));
}

TEST_F(Nvinfer, TheProfilerAndTheInspectorNameLayers) {
  struct Profiler final : IProfiler {
    void reportLayerTime(const char* layer, float) NOEXCEPT override { layers += layer; }
    std::string layers;
  } profiler;
  build(dense_layer());
  context->setProfiler(&profiler);
  EXPECT_EQ(run({1, 1}), (Floats{3, 1}));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "product", profiler.layers);
  const Owned<IEngineInspector> inspector(engine->createEngineInspector());
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "product",
                      inspector->getEngineInformation(LayerInformationFormat::kJSON));
}

TEST_F(Nvinfer, AProgressMonitorCanCancel) {
  struct Monitor final : IProgressMonitor {
    void phaseStart(const char*, const char*, int) NOEXCEPT override { ++open; }
    bool stepComplete(const char*, int step) NOEXCEPT override { return step < 2; }
    void phaseFinish(const char*) NOEXCEPT override { --open; }
    int open = 0;
  } monitor;
  config->setProgressMonitor(&monitor);
  network->markOutput(*dense_layer()->getOutput(0));
  EXPECT_EQ(builder->buildEngineWithConfig(*network, *config), nullptr);
  EXPECT_EQ(monitor.open, 0);
  expect_error("cancelled");
}

TEST_F(Nvinfer, ForeignFilesAreNamedForWhatTheyAre) {
  EXPECT_EQ(runtime->deserializeCudaEngine("ptrt\0\0\0\0 and so on", 16), nullptr);
  expect_error("TensorRT engine, which only TensorRT can read; give Ingot the ONNX file");
  const Owned<nvonnxparser::IParser> parser(nvonnxparser::createParser(*network, logger));
  EXPECT_FALSE(parser->parse("<html>", 6));
  ASSERT_EQ(parser->getNbErrors(), 1);
  EXPECT_EQ(parser->getError(0)->code(), nvonnxparser::ErrorCode::kMODEL_DESERIALIZE_FAILED);
  expect_error("web page");
}

TEST_F(Nvinfer, RefitsByLayerAndRole) {
  config->setFlag(BuilderFlag::kREFIT);
  build(dense_layer());
  const Owned<IRefitter> refitter(createInferRefitter(*engine, logger));
  const Floats swap = {0, 1, 1, 0};
  EXPECT_TRUE(refitter->setWeights("matrix", WeightsRole::kCONSTANT, weights(swap)));
  EXPECT_TRUE(refitter->refitCudaEngine());
  EXPECT_EQ(run({5, 7}), (Floats{7, 5}));
}

TEST_F(Nvinfer, CalibratesOnceAndThenReadsItsCache) {
  if (NV_TENSORRT_MAJOR >= 11) GTEST_SKIP() << "this generation has no calibration";
  struct Calibrator final : IInt8EntropyCalibrator2 {
    int getBatchSize() const NOEXCEPT override { return 1; }
    bool getBatch(void* bindings[], const char*[], int) NOEXCEPT override {
      bindings[0] = batch.data();
      return ++calls <= 2;
    }
    const void* readCalibrationCache(std::size_t& length) NOEXCEPT override {
      length = cache.size();
      return cache.empty() ? nullptr : cache.data();
    }
    void writeCalibrationCache(const void* data, std::size_t length) NOEXCEPT override {
      cache.assign(static_cast<const char*>(data), length);
    }
    Floats batch = {1, -1, 0.5, 1};
    int calls = 0;
    std::string cache;
  } calibrator;
  config->setFlag(BuilderFlag::kINT8);
  config->setInt8Calibrator(&calibrator);
  ILayer* last = dense_layer();
  network->markOutput(*last->getOutput(0));
  delete builder->buildSerializedNetwork(*network, *config);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "-EntropyCalibration2\nx: ", calibrator.cache);
  build(last);
  EXPECT_EQ(calibrator.calls, 3);
  EXPECT_NEAR(run({1, 1}).at(0), 3, 0.1);
}

}  // namespace
