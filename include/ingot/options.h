#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ingot/calibration.h"
#include "ingot/info.h"
#include "ingot/tensor.h"

namespace ingot {

enum class Verbosity : std::uint8_t {
  note,    // What a user should hear once: a fall back to the CPU, a rebuilt plan.
  detail,  // Where time went, why the cache missed.
};

struct Options {
  // "auto", "cpu" or "cuda[:N]". A build also takes "sm_90", and lists: "sm_75,sm_86,cpu".
  std::string device = "auto";
  // The most that the engine and its runs may hold on the device: "512MiB", "2G", "25%". Empty is no bound.
  std::string memory_limit;

  // ---- For a model. An engine remembers those that it was built with.

  // "fp32", "tf32", "fp16", "bf16", "int8" or "fp8". Empty keeps the model's own types.
  std::string precision;
  Calibration calibration;
  std::vector<Profile> profiles;
  // By name, as in "fp16" or "uint8:nhwc:bgr:scale1/255:mean0.5:std0.25". The empty name stands for all that
  // hold floats.
  std::map<std::string, std::string> input_formats;
  std::map<std::string, std::string> output_formats;
  // The model's nodes that stay in FP32 whatever the precision.
  std::vector<std::string> keep_fp32;
  // How long to search for the fastest kernels: 0 times nothing, 3 tries every candidate.
  int effort = 1;
  // The .caffemodel, for a model that is a Caffe prototxt.
  std::filesystem::path weights;
  // Stored in the engine, beside the model's own.
  std::map<std::string, std::string> metadata;
  // Bytes. A kernel that needs more working space than this gives way to one that needs less, where there is
  // one. It does not bound weights or activations, and never fails a build. Zero is no bound.
  std::size_t scratch_limit = 0;

  // ---- Both are called from the thread that builds or loads.

  // It may throw, to cancel.
  std::function<void(std::string_view phase, std::size_t done, std::size_t total)> progress;
  std::function<void(Verbosity, std::string_view message)> log;

  // Maps the files of an engine or a model in place of copying them. A load is then faster, and processes
  // share the weights. The caller promises that nothing writes to those files while they are in use.
  bool map_files = false;

  // For a model: outputs, each with the input that it comes back as in a context's next run. The empty name
  // with "auto" stands for all that exporters name as such pairs: "present.0.key" and
  // "past_key_values.0.key".
  std::map<std::string, std::string> state;

  // For a model: "int4" or "int8" packs the weights of its matrix products, which then still compute in
  // `precision`. Empty packs none.
  std::string weight_precision;

  // With `map_files`: the engines that have this option hold equal weights once on their device. Such an
  // engine cannot be refitted. One with a memory limit shares nothing.
  bool share_weights = false;
};

// A model or an engine in memory. The caller may free it once the call has returned.
struct Bytes {
  Bytes(const void* data, std::size_t size) : data(data), size(size) {}
  template <class T>
  Bytes(const std::vector<T>& bytes) : Bytes(bytes.data(), bytes.size() * sizeof(T)) {}

  const void* data;
  std::size_t size;
  // If set, it keeps the bytes alive and unchanged, which can save a copy.
  std::shared_ptr<const void> owner;
  // For a model with weights in separate files: the file that it stands for, beside which they lie.
  std::filesystem::path path;
};

}  // namespace ingot
