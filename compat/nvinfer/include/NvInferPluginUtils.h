// The parameters of TensorRT's detection plugins, which other plugins borrow.
#pragma once

#include "NvInferRuntimeCommon.h"

namespace nvinfer1 {
namespace plugin {

struct PriorBoxParameters {
  float *minSize, *maxSize, *aspectRatios;
  std::int32_t numMinSize, numMaxSize, numAspectRatios;
  bool flip, clip;
  float variance[4];
  std::int32_t imgH, imgW;
  float stepH, stepW, offset;
};

struct RPROIParams {
  std::int32_t poolingH, poolingW, featureStride, preNmsTop, nmsMaxOut, anchorsRatioCount, anchorsScaleCount;
  float iouThreshold, minBoxSize, spatialScale;
};

struct GridAnchorParameters {
  float minSize, maxSize;
  float* aspectRatios;
  std::int32_t numAspectRatios, H, W;
  float variance[4];
};

enum class CodeTypeSSD : std::int32_t { CORNER, CENTER_SIZE, CORNER_SIZE, TF_CENTER };

struct DetectionOutputParameters {
  bool shareLocation, varianceEncodedInTarget;
  std::int32_t backgroundLabelId, numClasses, topK, keepTopK;
  float confidenceThreshold, nmsThreshold;
  CodeTypeSSD codeType;
  std::int32_t inputOrder[3];
  bool confSigmoid, isNormalized;
  bool isBatchAgnostic{true};
};

struct softmaxTree {
  std::int32_t* leaf;
  std::int32_t n;
  std::int32_t *parent, *child, *group;
  char** name;
  std::int32_t groups;
  std::int32_t *groupSize, *groupOffset;
};

struct RegionParameters {
  std::int32_t num, coords, classes;
  softmaxTree* smTree;
};

struct NMSParameters {
  bool shareLocation;
  std::int32_t backgroundLabelId, numClasses, topK, keepTopK;
  float scoreThreshold, iouThreshold;
  bool isNormalized;
};

}  // namespace plugin
}  // namespace nvinfer1
