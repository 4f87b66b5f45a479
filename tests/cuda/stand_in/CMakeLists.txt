# In a folder of its own, so that only a test that asks for it finds it.
add_library(ingot_stand_in_driver SHARED contexts.cpp controls.cpp kernels.cpp machine.cpp memory.cpp streams.cpp)
target_compile_options(ingot_stand_in_driver PRIVATE -O0)
set_target_properties(ingot_stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 UNITY_BUILD ON
                                                       LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/stand_in)
