#pragma once

#include <array>

#include "ingot/tensorrt/definition.h"
#include "ingot/tensorrt/engine.h"

namespace ingot {
namespace trt {

// By input: its min, opt and max.
struct ProfileSettings {
  std::map<Text, std::array<Shape, 3>> shapes;
  std::map<Text, std::array<Shape, 3>> values;
};

struct Calibrator {
  nvinfer1::CalibrationAlgoType algorithm;
  int batch_size;
  // The device's addresses of one batch of these inputs; none when there are no more.
  std::function<std::vector<void*>(const std::vector<Text>& names)> next_batch;
  // Empty text is no cache.
  std::function<Text()> read_cache;
  std::function<void(const Text&)> write_cache;
};

struct ProgressMonitor {
  std::function<void(const Text& phase, int steps)> start;
  std::function<bool(const Text& phase, int step)> step;  // False cancels the build.
  std::function<void(const Text& phase)> finish;
};

struct BuildSettings {
  bool has(nvinfer1::BuilderFlag flag) const { return (flags >> static_cast<int>(flag) & 1) != 0; }

  std::uint32_t flags = 1U << static_cast<int>(nvinfer1::BuilderFlag::kTF32);
  std::size_t workspace = 0;  // Zero is no bound.
  int optimization_level = 3;
  int max_batch_size = 1;
  bool wants_dla = false;
  nvinfer1::EngineCapability capability = nvinfer1::EngineCapability::kSTANDARD;
  nvinfer1::RuntimePlatform platform = nvinfer1::RuntimePlatform::kSAME_AS_BUILD;
  bool has_algorithm_selector = false;
  std::vector<Text> plugin_libraries;  // Those to store in the engine.
  bool is_detailed = false;
  std::vector<ProfileSettings> profiles;
  ProfileSettings calibration_profile;
  std::shared_ptr<Calibrator> calibrator;
  std::shared_ptr<ProgressMonitor> monitor;
  std::shared_ptr<void> allocator;  // From use_allocator.
};

INGOT_TRT_API std::shared_ptr<LoadedEngine> build_engine(Definition& definition,
                                                         const BuildSettings& settings, const Log& log);

// What a timing cache serialises to. Ingot keeps its timings in its own cache folder, unasked.
constexpr char kTimingCacheNote[] =
    "Ingot keeps its kernel timings in its cache folder; see `ingot cache`.\n";

}  // namespace trt
}  // namespace ingot
