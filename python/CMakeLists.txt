# The package is assembled in <build>/python, with links to its sources.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

set(package ${PROJECT_BINARY_DIR}/python/ingot)
nanobind_add_module(ingot_python NB_SUPPRESS_WARNINGS NOMINSIZE native/addresses.cpp native/convert.cpp
                    native/generator.cpp native/gil.cpp native/module.cpp
                    native/network.cpp native/partition.cpp)
target_link_libraries(ingot_python PRIVATE ingot)
set_target_properties(ingot_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
ingot_exports(ingot_python PyInit__native)

nanobind_add_module(ingot_python_tensorrt NB_SUPPRESS_WARNINGS NOMINSIZE native/gil.cpp native/tensorrt.cpp
                    native/tensorrt_plugins.cpp)
# Its calls are few and short, and this halves the time to compile them.
target_compile_options(ingot_python_tensorrt PRIVATE -O0)
target_link_libraries(ingot_python_tensorrt PRIVATE ingot_nvinfer)
set_target_properties(ingot_python_tensorrt PROPERTIES OUTPUT_NAME _tensorrt LIBRARY_OUTPUT_DIRECTORY ${package})
ingot_exports(ingot_python_tensorrt PyInit__tensorrt)
add_dependencies(ingot_python ingot_python_tensorrt)

file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ingot ingot/*)
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ingot/${source} ${package}/${source} SYMBOLIC)
endforeach()

# An installed package has this from pyproject.toml. PyTorch finds its backends there.
set(dist_info ${PROJECT_BINARY_DIR}/python/ingot_runtime-${PROJECT_VERSION}.dist-info)
file(WRITE ${dist_info}/METADATA "Metadata-Version: 2.1\nName: ingot-runtime\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${dist_info}/entry_points.txt "[torch_dynamo_backends]\ningot = ingot.torch:backend\n")
