# Stands in for the parts of the CUDA back end that have no sources.
if(EXISTS ${PROJECT_SOURCE_DIR}/src/cuda/CMakeLists.txt)
  add_subdirectory(src/cuda)
endif()
set(no_run [[
int device_count(std::string* reason) { if (reason) *reason = "this build has no CUDA back end"; return 0; }
Device& device(int) { throw Error(Code::no_device, "this build has no CUDA back end"); }]])
set(no_compile [[
bool compiler_available(std::string* reason) { if (reason) *reason = "this build has no CUDA back end"; return false; }
std::unique_ptr<Backend> make_backend(BackendOptions) { return nullptr; }]])
foreach(part run compile)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cuda/${part}/*.cpp)
  if(NOT sources)
    file(CONFIGURE OUTPUT no_${part}.cpp CONTENT "#include \"cuda/compile/backend.h\"\n#include \"cuda/run/device.h\"\n#include \"ingot/error.h\"\nnamespace ingot::cuda {\n${no_${part}}\n}\n")
    add_library(no_${part} STATIC ${PROJECT_BINARY_DIR}/no_${part}.cpp)
    target_link_libraries(no_${part} ingot_base)
    if(NOT TARGET ingot_cuda_${part})
      add_library(ingot_cuda_${part} INTERFACE)
    endif()
    target_link_libraries(ingot_cuda_${part} INTERFACE no_${part})
  endif()
endforeach()
