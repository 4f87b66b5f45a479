// The whole C++ interface.
#pragma once

#include "ingot/benchmark.h"
#include "ingot/build.h"
#include "ingot/caffe.h"
#include "ingot/check.h"
#include "ingot/context.h"
#include "ingot/engine.h"
#include "ingot/error.h"
#include "ingot/interrupt.h"
#include "ingot/memory.h"
#include "ingot/network.h"
#include "ingot/operator.h"
#include "ingot/partition.h"
#include "ingot/refit.h"
#include "ingot/version.h"
