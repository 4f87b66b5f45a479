ingot_layer(engine USES ingot_runtime)
set(generated ${PROJECT_BINARY_DIR}/generated)
target_include_directories(ingot_engine SYSTEM PRIVATE ${generated} ${FLATBUFFERS_INCLUDE} ${XXHASH_INCLUDE})

foreach(schema manifest plan)
  add_custom_command(
    OUTPUT ${generated}/engine/${schema}_generated.h
    COMMAND ${FLATC} --cpp -o ${generated}/engine ${CMAKE_CURRENT_SOURCE_DIR}/${schema}.fbs
    DEPENDS ${schema}.fbs)
  target_sources(ingot_engine PRIVATE ${generated}/engine/${schema}_generated.h)
endforeach()

file(GLOB_RECURSE every_source CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*)
add_custom_command(
  OUTPUT ${generated}/engine/compiler_id.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${generated}/engine/compiler_id.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/CompilerId.cmake
  DEPENDS ${every_source})
target_sources(ingot_engine PRIVATE ${generated}/engine/compiler_id.cpp)
set_source_files_properties(${generated}/engine/compiler_id.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

set_property(SOURCE checksum.cpp checksum_avx2.cpp APPEND PROPERTY COMPILE_OPTIONS -O2)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set_property(SOURCE checksum_avx2.cpp APPEND PROPERTY COMPILE_OPTIONS -mavx2)
endif()
# Every weight passes through it in a refit.
set_source_files_properties(recipe.cpp PROPERTIES COMPILE_OPTIONS "-O3;$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>")
