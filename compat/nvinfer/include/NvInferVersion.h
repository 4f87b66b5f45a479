// Ingot's stand-in for TensorRT's interface. Ingot is not NVIDIA's; see docs/guides/from-tensorrt.md.
#pragma once

// The generation of TensorRT that a program was written for: 7, 8, 10 or 11. All of a program must agree on
// it.
#ifndef INGOT_TENSORRT_MAJOR
#define INGOT_TENSORRT_MAJOR 10
#endif

// Build scripts read this file as text, so each number stands in it once, as digits.
#if INGOT_TENSORRT_MAJOR == 10
#define NV_TENSORRT_MAJOR 10
#define NV_TENSORRT_MINOR 16
#define NV_TENSORRT_PATCH 0
#define TRT_MAJOR_ENTERPRISE 10
#define TRT_MINOR_ENTERPRISE 16
#define TRT_PATCH_ENTERPRISE 0
#else
#include "nvinfer1/other_versions.h"
#endif
#define NV_TENSORRT_BUILD 0
#define TRT_BUILD_ENTERPRISE 0

#define NV_TENSORRT_SONAME_MAJOR NV_TENSORRT_MAJOR
#define NV_TENSORRT_SONAME_MINOR NV_TENSORRT_MINOR
#define NV_TENSORRT_SONAME_PATCH NV_TENSORRT_PATCH

#if NV_TENSORRT_MAJOR >= 10
#define NV_TENSORRT_VERSION_INT(major, minor, patch) ((major) * 10000L + (minor) * 100L + (patch))
#else
#define NV_TENSORRT_VERSION_INT(major, minor, patch) ((major) * 1000L + (minor) * 100L + (patch))
#endif
#define NV_TENSORRT_VERSION NV_TENSORRT_VERSION_INT(NV_TENSORRT_MAJOR, NV_TENSORRT_MINOR, NV_TENSORRT_PATCH)
