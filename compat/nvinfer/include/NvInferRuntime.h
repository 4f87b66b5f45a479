#pragma once

#include "NvInferRuntimeCommon.h"
#include "nvinfer1/refitter.h"
#include "nvinfer1/runtime.h"
