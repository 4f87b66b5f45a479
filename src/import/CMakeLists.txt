find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

ingot_layer(import USES ingot_ir)
target_include_directories(ingot_import SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
