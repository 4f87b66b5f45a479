#pragma once

#include "nvinfer1/plugins.h"
