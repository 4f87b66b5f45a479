add_executable(nvinfer_bench EXCLUDE_FROM_ALL integrations/nvinfer.cpp)
target_link_libraries(nvinfer_bench PRIVATE Ingot::ingot Ingot::nvinfer)

add_executable(cpu_peak EXCLUDE_FROM_ALL cpu/peak.cpp)
target_link_libraries(cpu_peak PRIVATE Ingot::ingot)
target_compile_options(cpu_peak PRIVATE -O2 -ffp-contract=fast)
