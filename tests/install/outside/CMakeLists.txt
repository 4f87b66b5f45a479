# A project that knows Ingot only as it is installed.
cmake_minimum_required(VERSION 3.22)
project(Outside LANGUAGES C CXX)

find_package(Ingot ${WANTED_VERSION} REQUIRED)

add_executable(in_c from_c.c)
target_link_libraries(in_c PRIVATE Ingot::ingot_runtime)

add_executable(in_cpp deploy.cpp)
target_link_libraries(in_cpp PRIVATE Ingot::ingot)

add_executable(in_tensorrt in_tensorrt.cpp)
target_link_libraries(in_tensorrt PRIVATE Ingot::nvinfer)
