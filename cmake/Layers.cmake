set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

find_program(CCACHE ccache)
if(CCACHE)
  # Relative paths let several checkouts share their results.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

find_program(MOLD mold)
if(MOLD AND NOT CMAKE_CROSSCOMPILING
   AND NOT (CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12.1))
  add_link_options(-fuse-ld=mold)
endif()

# Most of the compiler runs for milliseconds, so it is built for compile time. Kernels ask for more.
# The runtime does not: at -O2, a call of a one-node model takes 0.45 us in place of 0.50.
add_compile_options(-O1 -Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers
                    $<$<BOOL:${INGOT_WERROR}>:-Werror>)
# Clang finds a deprecated call within libstdc++ 12's own stable_sort.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
# GCC 13 takes every reference that a temporary handle gives, such as a value's shape, to dangle.
if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-dangling-reference>)
endif()

# A layer's sources are compiled several at a time, which more than halves a cold build. So the names in their
# anonymous namespaces must differ.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 8)

# A sanitizer's checks take the optimiser several times as long as the tests then take to run.
option(INGOT_UNOPTIMIZED "Optimise nothing, and compile each layer as one unit" OFF)
if(INGOT_UNOPTIMIZED)
  string(APPEND CMAKE_CXX_COMPILE_OBJECT " -O0") # Last, after what a target or a file asks for.
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
endif()

# Clang links a sanitizer's runtime into the program alone.
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize=)
  set(INGOT_NO_UNDEFINED LINKER:--no-undefined)
endif()

# ingot_layer(name [FOLDER path] [EXCEPT subfolder] [USES targets...]): the static library ingot_<name>, of
# every source in src/<path>.
function(ingot_layer name)
  cmake_parse_arguments(LAYER "" "FOLDER;EXCEPT" "USES" ${ARGN})
  if(NOT LAYER_FOLDER)
    set(LAYER_FOLDER ${name})
  endif()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${LAYER_FOLDER}/*.cpp)
  if(LAYER_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "/src/${LAYER_FOLDER}/${LAYER_EXCEPT}/")
  endif()
  add_library(ingot_${name} STATIC ${sources})
  target_include_directories(ingot_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(ingot_${name} PUBLIC ${LAYER_USES})
  set_target_properties(ingot_${name} PROPERTIES UNITY_BUILD ON)
endfunction()

# ingot_exports(target patterns...): hidden visibility leaves the standard library's templates exported, and
# this does not.
function(ingot_exports target)
  set(script ${PROJECT_BINARY_DIR}/generated/${target}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${ARGN}; local: *; };\n")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

# A library that programs link. A minor release may change the layout of the C++ structs, and so the soname.
function(ingot_public_library target)
  set_target_properties(${target} PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                                             LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
  target_link_options(${target} PRIVATE ${INGOT_NO_UNDEFINED})
  ingot_exports(${target} ingot_* _ZN5ingot* _ZNK5ingot* _ZT?N5ingot*)
endfunction()

# ingot_library(target NAME name OF layers...): the shared library lib<name>, which exports the public API and
# holds what that needs of the layers and of those below them.
function(ingot_library target)
  cmake_parse_arguments(LIBRARY "" "NAME" "OF" ${ARGN})
  add_library(${target} SHARED)
  foreach(layer ${LIBRARY_OF} api c_api base)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:ingot_${layer}>)
  endforeach()
  list(TRANSFORM LIBRARY_OF PREPEND ingot_)
  add_library(Ingot::${LIBRARY_NAME} ALIAS ${target})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${LIBRARY_NAME} EXPORT_NAME ${LIBRARY_NAME})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${target} PRIVATE ${LIBRARY_OF})
  target_compile_features(${target} INTERFACE cxx_std_17)
  ingot_public_library(${target})
endfunction()
