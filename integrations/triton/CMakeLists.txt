# The back end for Triton Inference Server. The server supplies the functions of api.h when it opens the library.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(ingot_triton MODULE ${sources})
target_link_libraries(ingot_triton PRIVATE ingot ingot_notation fmt::fmt nlohmann_json::nlohmann_json)
# Ingot's threads outlive a back end that the server unloads.
target_link_options(ingot_triton PRIVATE LINKER:-z,nodelete)
# The server wants a folder for each back end. This one lies two levels below libingot, wherever it is installed.
set_target_properties(ingot_triton PROPERTIES OUTPUT_NAME triton_ingot UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                      INSTALL_RPATH "$ORIGIN/../.."
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/triton-backends/ingot)
ingot_exports(ingot_triton TRITONBACKEND_*)
