cmake_minimum_required(VERSION 3.22)
project(Ingot VERSION 0.1.0 LANGUAGES CXX)

option(INGOT_TESTS "Build the tests" ON)
option(INGOT_WERROR "Treat warnings as errors" OFF)

include(cmake/Layers.cmake)

find_package(fmt REQUIRED)
find_package(Threads REQUIRED)

# Each layer is a folder of src/, and names the layers that it may use.
ingot_layer(base USES fmt::fmt Threads::Threads)
ingot_layer(shape USES ingot_base)
ingot_layer(runtime USES ingot_shape)
ingot_layer(ir USES ingot_shape)
ingot_layer(passes USES ingot_ir)
ingot_layer(lower USES ingot_passes)

foreach(folder import engine cpu cuda)
  if(EXISTS ${PROJECT_SOURCE_DIR}/src/${folder}/CMakeLists.txt)
    add_subdirectory(src/${folder})
  endif()
endforeach()

if(INGOT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
