// The release of these headers. The build and the Python package read it here.
#pragma once

#define INGOT_VERSION_MAJOR 0
#define INGOT_VERSION_MINOR 2
#define INGOT_VERSION_PATCH 0
