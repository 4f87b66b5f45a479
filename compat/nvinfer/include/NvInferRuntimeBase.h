#pragma once

#include "nvinfer1/callbacks.h"
