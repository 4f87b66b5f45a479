// What an engine says about itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "ingot/tensor.h"

namespace ingot {

struct TensorInfo {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;                    // -1 where the size is dynamic.
  std::vector<std::string> axes;  // The same for people: "batch", "224", "2 * width".
  Shape typical_shape;            // What the engine was tuned for.
  bool is_sequence = false;       // The rest then describes its elements; see element_name.
  bool is_optional = false;       // It is left out where it is empty.
};

// The sizes to tune for and to report memory at. They are hints: any shape that the model takes runs.
struct ShapeRange {
  ShapeRange() = default;
  ShapeRange(const Shape& shape) : min(shape), opt(shape), max(shape) {}
  ShapeRange(Shape min, Shape opt, Shape max)
      : min(std::move(min)), opt(std::move(opt)), max(std::move(max)) {}

  Shape min;
  Shape opt;
  Shape max;
};

// By the name of an input, or by that of a dynamic dimension, with shapes of one element.
using Profile = std::map<std::string, ShapeRange>;

// A dynamic dimension, with one hint for each profile.
struct DimensionInfo {
  std::string name;
  Shape min;
  Shape opt;
  Shape max;
};

// Bytes on the device. The caller's inputs and outputs are not counted.
struct MemoryNeed {
  std::size_t weights = 0;
  std::size_t code = 0;
  std::size_t activations = 0;
  std::size_t scratch = 0;  // What the kernels' working space adds to the activations.

  std::size_t total() const { return weights + code + activations + scratch; }
};

// The values that calibration gives codes to. If there are scales, it is of the tensor with each channel
// divided by its own.
struct TensorRange {
  float low = 0;
  float high = 0;
  std::vector<float> channel_scales;
  // How its channels vary together, in Ingot's own encoding. With it, the weights that read the tensor are
  // rounded with less error. It may be empty.
  std::vector<std::int8_t> covariance;
};

// One kernel launch.
struct StepInfo {
  std::string name;
  std::string kernel;
  std::vector<std::string> nodes;  // The model's nodes that it computes.
  std::int64_t flops = 0;
  std::int64_t bytes_moved = 0;
  // For a product: what it multiplies in, as "int8", "fp16" or "fp32, int4 weights"; and, in a quantised
  // engine, why.
  std::string precision;
  std::string reason;
  // Only in a profile. The peaks are the device's for this kernel, in operations and bytes a second; 0 if
  // unknown.
  double seconds = 0;
  double peak_flops = 0;
  double peak_bandwidth = 0;
};

struct PlanInfo {
  std::string target;  // "cpu", "sm_90"
  // Whether this release made it. If not, it will be rebuilt, and nothing more is known.
  bool is_current = false;
  std::vector<StepInfo> steps;  // At the typical shapes.
  MemoryNeed typical_memory;
  MemoryNeed largest_memory;  // At the largest shapes of any profile.
  // Why the model does not take inputs of the typical shapes. Empty if it does.
  std::string refusal;
};

struct EngineInfo {
  std::string producer;  // The release that built it.
  std::string precision;
  std::size_t file_bytes = 0;
  std::map<std::string, std::string> metadata;
  std::map<std::string, TensorRange> ranges;  // From calibration, by the name of the model's tensor.
  // These three are empty if no plan is current.
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::vector<DimensionInfo> dimensions;
  std::vector<PlanInfo> plans;
  // As they were given in Options.
  std::vector<Profile> profiles;
  std::map<std::string, std::string> input_formats;
  std::map<std::string, std::string> output_formats;
  std::map<std::string, std::string> state;  // With "auto" spelled out.
  std::string weight_precision;
};

// Where the seconds of a load went.
struct LoadReport {
  double driver = 0;
  double map = 0;
  double build = 0;  // Finding the model in the cache, or compiling it.
  double verify = 0;
  double upload = 0;
  double code = 0;
  // Why a model or a foreign plan had to be compiled. Empty if nothing was.
  std::string cache_miss;

  double total() const { return driver + map + build + verify + upload + code; }
};

}  // namespace ingot
