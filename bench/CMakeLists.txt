add_executable(nvinfer_bench EXCLUDE_FROM_ALL nvinfer.cpp)
target_link_libraries(nvinfer_bench PRIVATE Ingot::ingot Ingot::nvinfer)
