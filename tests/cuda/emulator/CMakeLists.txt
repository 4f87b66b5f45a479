file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_emulator SHARED ${sources})
# PTX says how each result is rounded, and what is fused.
target_compile_options(ingot_emulator PRIVATE -O3 -frounding-math -ffp-contract=off -fno-math-errno -fno-strict-aliasing)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  target_compile_options(ingot_emulator PRIVATE -march=x86-64-v3)
endif()
