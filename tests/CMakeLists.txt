find_package(GTest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(ingot_test_support STATIC ${support_sources})
target_include_directories(ingot_test_support PUBLIC .)
target_link_libraries(ingot_test_support PUBLIC ingot_lower ingot_runtime GTest::gtest GTest::gtest_main)

# ingot_test(folder [USES targets...]): one program, <folder>_test, of every source in tests/<folder>.
function(ingot_test folder)
  cmake_parse_arguments(TEST "" "" "USES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_test ${sources})
  target_compile_options(${folder}_test PRIVATE -O0)
  target_link_libraries(${folder}_test PRIVATE ingot_test_support ${TEST_USES})
  add_test(NAME ${folder} COMMAND ${folder}_test)
endfunction()

ingot_test(base)
ingot_test(shape)
ingot_test(runtime)
ingot_test(ir)
ingot_test(passes)
ingot_test(lower)
ingot_test(import USES ingot_import ingot_cpu_compile ingot_cpu_run)
target_compile_definitions(import_test PRIVATE INGOT_OPERATORS_PAGE="${PROJECT_SOURCE_DIR}/docs/operators.md")
ingot_test(kernels USES ingot_cpu_compile ingot_cpu_run ingot_cuda_compile)
ingot_test(cuda USES ingot_cuda_compile)
ingot_test(cpu USES ingot_cpu_run)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  # qemu-user 7.2 itself aborts when the child of a threaded process starts a thread.
  set_tests_properties(cpu PROPERTIES ENVIRONMENT GTEST_FILTER=-Team.WorksInTheChildOfAFork)
endif()

# This one sees only what a user's program does.
add_executable(api_test api/api_test.cpp api/network_test.cpp)
target_compile_definitions(api_test PRIVATE INGOT_FIXTURE="${CMAKE_CURRENT_SOURCE_DIR}/engine/fixtures/format1.engine")
target_link_libraries(api_test PRIVATE Ingot::ingot GTest::gtest_main)
add_test(NAME api COMMAND api_test)

add_subdirectory(compat)
