option(INGOT_FUZZ "Build the fuzzers, as the preset `fuzz` does" OFF)

# ingot_fuzzer(name [SOURCES files...] [USES targets...]): the program <name>_fuzzer. Other builds know its
# sources, so that they are linted, but do not compile them.
function(ingot_fuzzer name)
  cmake_parse_arguments(FUZZER "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE ingot_fuzz_support ${FUZZER_USES})
  if(INGOT_FUZZ)
    target_sources(${name}_fuzzer PRIVATE ${FUZZER_SOURCES})
    target_compile_options(${name}_fuzzer PRIVATE -O0 -fsanitize=fuzzer-no-link)
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  endif()
endfunction()

add_library(ingot_fuzz_support STATIC EXCLUDE_FROM_ALL fuzzing.cpp protobuf_mutator.cpp)
target_include_directories(ingot_fuzz_support PUBLIC .. ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(ingot_fuzz_support PUBLIC ingot_builder)
set_target_properties(ingot_fuzz_support PROPERTIES UNITY_BUILD ON)

set(tools ${PROJECT_SOURCE_DIR}/tools)
ingot_fuzzer(onnx)
ingot_fuzzer(state USES ingot_generate)
ingot_fuzzer(engine)
ingot_fuzzer(caffe)
ingot_fuzzer(cache USES ingot_notation)
ingot_fuzzer(numpy SOURCES ${tools}/files/elements.cpp ${tools}/files/numpy.cpp ${tools}/files/safetensors.cpp
             ${tools}/files/zip.cpp USES ${ZIP_LIBRARY} ingot_notation)
ingot_fuzzer(flags SOURCES ${tools}/cli/flags.cpp USES ingot_notation)

if(INGOT_FUZZ)
  # Coverage steers the fuzzers, so it is taken in the layers that decide something on what a file holds.
  foreach(layer base shape runtime ir passes lower engine frontend cpu_compile api builder generate notation)
    target_compile_options(ingot_${layer} PRIVATE -fsanitize=fuzzer-no-link)
    target_compile_definitions(ingot_${layer} PRIVATE FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
  endforeach()
  # These see only tiny tensors, or nothing, and take minutes to optimise.
  foreach(layer cpu_kernels cpu_run cuda_compile cuda_run)
    target_compile_options(ingot_${layer} PRIVATE -O0)
  endforeach()
endif()
