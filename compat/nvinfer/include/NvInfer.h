#pragma once

#include "NvInferRuntime.h"
#include "nvinfer1/builder.h"
