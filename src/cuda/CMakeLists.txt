ingot_layer(cuda_run FOLDER cuda/run USES ingot_runtime ${CMAKE_DL_LIBS})
ingot_layer(cuda_compile FOLDER cuda EXCEPT "(run|worker)" USES ingot_lower ingot_cuda_run)

# Builds on many cores start this program, which libingot looks for in its own folder.
add_executable(ingot_nvrtc_worker worker/main.cpp nvrtc/channel.cpp nvrtc/library.cpp)
target_link_libraries(ingot_nvrtc_worker PRIVATE ingot_base)
set_target_properties(ingot_nvrtc_worker PROPERTIES OUTPUT_NAME ingot-nvrtc-worker UNITY_BUILD ON
                                                    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# NVRTC compiles the kernels when an engine is built, so their text goes into the library.
file(GLOB kernels CONFIGURE_DEPENDS kernels/*)
set(embedded ${PROJECT_BINARY_DIR}/generated/cuda/kernel_headers.cpp)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/kernels -DOUTPUT=${embedded}
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedKernels.cmake
  DEPENDS ${kernels})
target_sources(ingot_cuda_compile PRIVATE ${embedded})
set_source_files_properties(${embedded} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# NVTX is only headers, from a toolkit or from NVIDIA's wheel. Without them there are no ranges for Nsight.
file(GLOB wheel_includes ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/*/include)
find_path(NVTX_INCLUDE nvtx3/nvToolsExt.h HINTS ${wheel_includes} ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
if(NVTX_INCLUDE)
  target_include_directories(ingot_cuda_run SYSTEM PRIVATE ${NVTX_INCLUDE})
endif()
