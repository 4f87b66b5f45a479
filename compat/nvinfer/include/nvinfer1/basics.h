// Dimensions, versions, and the other names of enums.
#pragma once

#include <type_traits>

#include "NvInferVersion.h"
#include "ingot/tensorrt/types.h"

// Programs count on getting CUDA's declarations from here, but Ingot needs none.
#if defined(__has_include)
#if __has_include(<cuda_runtime_api.h>)
#include <cuda_runtime_api.h>
#endif
#endif
typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
struct cublasContext;
struct cudnnContext;

#define TENSORRTAPI __attribute__((visibility("default")))
#define TRTNOEXCEPT
#define TRT_DEPRECATED
#define TRT_DEPRECATED_API TENSORRTAPI
#define TRT_DEPRECATED_ENUM
#define TRT_NODISCARD

inline std::int32_t getInferLibVersion() noexcept { return NV_TENSORRT_VERSION; }
inline std::int32_t getInferLibMajorVersion() noexcept { return NV_TENSORRT_MAJOR; }
inline std::int32_t getInferLibMinorVersion() noexcept { return NV_TENSORRT_MINOR; }
inline std::int32_t getInferLibPatchVersion() noexcept { return NV_TENSORRT_PATCH; }
inline std::int32_t getInferLibBuildVersion() noexcept { return NV_TENSORRT_BUILD; }

namespace nvinfer1 {

using char_t = char;
using AsciiChar = char;
constexpr std::int32_t kNV_TENSORRT_VERSION_IMPL = NV_TENSORRT_VERSION;

using PluginFormat = TensorFormat;
using ResizeMode = InterpolationMode;
using SliceMode = SampleMode;
using AllocatorFlags = std::uint32_t;
using BuilderFlags = std::uint32_t;
using NetworkDefinitionCreationFlags = std::uint32_t;
using QuantizationFlags = std::uint32_t;
using SerializationFlags = std::uint32_t;
using TacticSources = std::uint32_t;
using TempfileControlFlags = std::uint32_t;
using TensorFormats = std::uint32_t;

#if NV_TENSORRT_MAJOR >= 10
#define INGOT_DIMS Dims64
using DimensionSize = std::int64_t;
#elif NV_TENSORRT_MAJOR == 8
#define INGOT_DIMS Dims32
using DimensionSize = std::int32_t;
#else
#define INGOT_DIMS Dims
using DimensionSize = std::int32_t;
#endif

// Its name depends on the generation, since programs declare it ahead.
class INGOT_DIMS {
 public:
  enum : std::int32_t { MAX_DIMS = 8 };
  std::int32_t nbDims;
  DimensionSize d[MAX_DIMS];
#if NV_TENSORRT_MAJOR == 7
  DimensionType type[MAX_DIMS];
#endif
};
#if NV_TENSORRT_MAJOR > 7
using Dims = INGOT_DIMS;
#endif
#undef INGOT_DIMS

class Dims2 : public Dims {
 public:
  Dims2() : Dims2(0, 0) {}
  Dims2(DimensionSize d0, DimensionSize d1) : Dims{2, {d0, d1}} {}
};

class DimsHW : public Dims2 {
 public:
  DimsHW() = default;
  DimsHW(DimensionSize height, DimensionSize width) : Dims2(height, width) {}
  DimensionSize& h() { return d[0]; }
  DimensionSize& w() { return d[1]; }
  DimensionSize h() const { return d[0]; }
  DimensionSize w() const { return d[1]; }
};

class Dims3 : public Dims {
 public:
  Dims3() : Dims3(0, 0, 0) {}
  Dims3(DimensionSize d0, DimensionSize d1, DimensionSize d2) : Dims{3, {d0, d1, d2}} {}
};

class Dims4 : public Dims {
 public:
  Dims4() : Dims4(0, 0, 0, 0) {}
  Dims4(DimensionSize d0, DimensionSize d1, DimensionSize d2, DimensionSize d3) : Dims{4, {d0, d1, d2, d3}} {}
};

// Later programs define these two themselves.
#if NV_TENSORRT_MAJOR == 7
class DimsCHW : public Dims3 {
 public:
  using Dims3::Dims3;
  DimensionSize& c() { return d[0]; }
  DimensionSize& h() { return d[1]; }
  DimensionSize& w() { return d[2]; }
  DimensionSize c() const { return d[0]; }
  DimensionSize h() const { return d[1]; }
  DimensionSize w() const { return d[2]; }
};

class DimsNCHW : public Dims4 {
 public:
  using Dims4::Dims4;
  DimensionSize& n() { return d[0]; }
  DimensionSize& c() { return d[1]; }
  DimensionSize& h() { return d[2]; }
  DimensionSize& w() { return d[3]; }
  DimensionSize n() const { return d[0]; }
  DimensionSize c() const { return d[1]; }
  DimensionSize h() const { return d[2]; }
  DimensionSize w() const { return d[3]; }
};
#endif

struct Permutation {
  std::int32_t order[Dims::MAX_DIMS];
};

namespace plugin {}

}  // namespace nvinfer1
