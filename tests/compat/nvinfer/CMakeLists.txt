# These see only what a user's program does.
foreach(generation 7 8 10 11)
  add_executable(nvinfer${generation}_test nvinfer_test.cpp)
  target_compile_definitions(nvinfer${generation}_test PRIVATE INGOT_TENSORRT_MAJOR=${generation})
  target_compile_options(nvinfer${generation}_test PRIVATE -O0)
  target_link_libraries(nvinfer${generation}_test PRIVATE Ingot::nvinfer GTest::gtest_main)
  set_target_properties(nvinfer${generation}_test PROPERTIES CXX_STANDARD 17)
  add_test(NAME nvinfer${generation} COMMAND nvinfer${generation}_test)
endforeach()
# clang-tidy would read one file four times.
set_target_properties(nvinfer7_test nvinfer8_test nvinfer11_test PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(test_plugins MODULE plugin_library.cpp)
target_link_libraries(test_plugins PRIVATE Ingot::nvinfer)
target_compile_options(test_plugins PRIVATE -O0 -Wpedantic -fno-exceptions -fno-rtti)
target_compile_definitions(test_plugins PRIVATE _GLIBCXX_USE_CXX11_ABI=0)
set_target_properties(test_plugins PROPERTIES CXX_STANDARD 11 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_library(test_operators MODULE operator_library.cpp)
target_include_directories(test_operators PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(test_operators PRIVATE -O0)
set_target_properties(test_operators PROPERTIES CXX_STANDARD 17 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_executable(caffe_program caffe_program.cpp)
target_compile_definitions(caffe_program PRIVATE INGOT_TENSORRT_MAJOR=7 _GLIBCXX_USE_CXX11_ABI=0)
target_compile_options(caffe_program PRIVATE -O0 -fno-exceptions -fno-rtti)
target_link_libraries(caffe_program PRIVATE Ingot::nvinfer)
set_target_properties(caffe_program PROPERTIES CXX_STANDARD 11)
