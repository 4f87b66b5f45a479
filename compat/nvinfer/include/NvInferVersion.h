// Ingot's stand-in for TensorRT's interface. Ingot is not NVIDIA's; see docs/from-tensorrt.md.
#pragma once

// The generation of TensorRT that a program was written for: 7, 8 or 10. All of a program must agree on it.
#ifndef INGOT_TENSORRT_MAJOR
#define INGOT_TENSORRT_MAJOR 10
#endif

#define NV_TENSORRT_MAJOR INGOT_TENSORRT_MAJOR
#if NV_TENSORRT_MAJOR == 7
#define NV_TENSORRT_MINOR 2
#define NV_TENSORRT_PATCH 3
#elif NV_TENSORRT_MAJOR == 8
#define NV_TENSORRT_MINOR 6
#define NV_TENSORRT_PATCH 1
#elif NV_TENSORRT_MAJOR == 10
#define NV_TENSORRT_MINOR 16
#define NV_TENSORRT_PATCH 0
#else
#error "INGOT_TENSORRT_MAJOR must be 7, 8 or 10"
#endif
#define NV_TENSORRT_BUILD 0

#define NV_TENSORRT_SONAME_MAJOR NV_TENSORRT_MAJOR
#define NV_TENSORRT_SONAME_MINOR NV_TENSORRT_MINOR
#define NV_TENSORRT_SONAME_PATCH NV_TENSORRT_PATCH

#if NV_TENSORRT_MAJOR >= 10
#define NV_TENSORRT_VERSION_INT(major, minor, patch) ((major) * 10000L + (minor) * 100L + (patch))
#else
#define NV_TENSORRT_VERSION_INT(major, minor, patch) ((major) * 1000L + (minor) * 100L + (patch))
#endif
#define NV_TENSORRT_VERSION NV_TENSORRT_VERSION_INT(NV_TENSORRT_MAJOR, NV_TENSORRT_MINOR, NV_TENSORRT_PATCH)
