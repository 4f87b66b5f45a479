# The provider needs ONNX Runtime's headers, but links nothing of it. scripts/setup puts them into .venv.
find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h HINTS ${PROJECT_SOURCE_DIR}/.venv/onnxruntime/include
          PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT ONNXRUNTIME_INCLUDE_DIR)
  message(STATUS "The ONNX Runtime provider is skipped: set ONNXRUNTIME_INCLUDE_DIR to the headers of 1.24 or later")
  add_custom_target(ingot_onnxruntime)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_onnxruntime MODULE ${sources})
target_include_directories(ingot_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_link_libraries(ingot_onnxruntime PRIVATE ingot ingot_notation ingot_onnx_writer)
# Ingot's threads outlive the environment that unloads a provider.
target_link_options(ingot_onnxruntime PRIVATE LINKER:--no-undefined LINKER:-z,nodelete)
set_target_properties(ingot_onnxruntime PROPERTIES UNITY_BUILD ON INSTALL_RPATH "$ORIGIN"
                                                   LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
ingot_exports(ingot_onnxruntime CreateEpFactories ReleaseEpFactory)
