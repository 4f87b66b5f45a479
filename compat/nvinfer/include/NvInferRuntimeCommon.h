#pragma once

#include "nvinfer1/plugin_registry.h"
