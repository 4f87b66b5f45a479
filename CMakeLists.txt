cmake_minimum_required(VERSION 3.22)
include(cmake/Version.cmake)
project(Ingot VERSION ${INGOT_VERSION} LANGUAGES CXX)

option(INGOT_TESTS "Build the tests and the examples" ${PROJECT_IS_TOP_LEVEL})
option(INGOT_PYTHON "Build the Python package; needs nanobind" OFF)
option(INGOT_WERROR "Treat warnings as errors" $ENV{INGOT_WERROR})

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

# Each layer is a folder of src/, and names the layers that it may use.
ingot_layer(base USES fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
ingot_layer(shape USES ingot_base)
ingot_layer(runtime USES ingot_shape)
ingot_layer(ir USES ingot_shape)
ingot_layer(passes USES ingot_ir)
# Weights pass through these, and the reference evaluator judges whole models.
# GCC 12 then sees overlaps in std::string that are not there.
set_source_files_properties(src/base/copy_elements.cpp src/ir/ops/products.cpp src/ir/ops/weight_codes.cpp
                            src/base/codes.cpp src/passes/quantize/filter_table.cpp
                            src/passes/precision/weight_sizes.cpp src/ir/ops/error_feedback.cpp
                            src/builder/weights/block_rounding.cpp src/builder/calibration/covariance_sketch.cpp
                            PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math;$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>")
ingot_layer(lower USES ingot_passes)
add_subdirectory(src/engine)
add_subdirectory(src/frontend)
add_subdirectory(src/cpu)
add_subdirectory(src/cuda)
ingot_layer(api USES ingot_engine ingot_cpu_run ingot_cuda_run)
ingot_layer(deploy USES ingot_api)
ingot_layer(builder USES ingot_api ingot_frontend ingot_cpu_compile ingot_cuda_compile)
ingot_layer(generate USES fmt::fmt Threads::Threads)
ingot_layer(c_api USES ingot_base)

# A program links one of these two. libingot has all that libingot_runtime has, and the compiler.
ingot_library(ingot_runtime_shared NAME ingot_runtime OF deploy)
ingot_library(ingot NAME ingot OF builder frontend generate)
add_dependencies(ingot ingot_nvrtc_worker)
add_subdirectory(compat/nvinfer)
add_subdirectory(compat/notation)
add_subdirectory(compat/trtexec)
add_subdirectory(tools)
add_subdirectory(integrations/onnxruntime)
add_subdirectory(integrations/triton)

if(INGOT_PYTHON)
  add_subdirectory(python)
endif()

if(SKBUILD)
  include(cmake/Wheel.cmake)
else()
  include(cmake/Install.cmake)
endif()

if(INGOT_TESTS)
  enable_language(C)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
