# It is part of the `ingot` command, and sees only the public API.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_trtexec STATIC ${sources})
target_link_libraries(ingot_trtexec PUBLIC ingot_notation PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
set_target_properties(ingot_trtexec PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Nothing here is timed.
target_compile_options(ingot_trtexec PRIVATE -O0)
