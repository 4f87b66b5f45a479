# In a folder of its own, so that only a test that asks for it finds it.
add_library(ingot_stand_in_driver SHARED contexts.cpp controls.cpp kernels.cpp machine.cpp memory.cpp streams.cpp
                                         tensor_maps.cpp)
target_compile_options(ingot_stand_in_driver PRIVATE -O1)
target_link_libraries(ingot_stand_in_driver PRIVATE ingot_emulator)
set_target_properties(ingot_stand_in_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 UNITY_BUILD ON)

add_library(ingot_ptx_compiler SHARED ptx_compiler.cpp)
target_link_libraries(ingot_ptx_compiler PRIVATE ${CMAKE_DL_LIBS})

set_target_properties(ingot_stand_in_driver ingot_ptx_compiler ingot_emulator
                      PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/stand_in)
